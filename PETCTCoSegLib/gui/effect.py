"""The Segment Editor effect. Slicer makes one at start-up, so its controls are built only when it is first chosen."""

from typing import Any

import qt
from SegmentEditorEffects import AbstractScriptedSegmentEditorEffect
from slicer.i18n import tr as _

from .resources import module_file, resource


class Effect(AbstractScriptedSegmentEditorEffect):
    def __init__(self, scriptedEffect: Any) -> None:
        scriptedEffect.name = "PETCTCoSeg"
        scriptedEffect.title = _("PET/CT co-segmentation")
        super().__init__(scriptedEffect)
        self.page: Any = None

    def clone(self) -> Any:
        return new_effect()

    def icon(self) -> Any:
        return qt.QIcon(resource("Icons", "PETCTCoSeg.png"))

    def helpText(self) -> str:
        return "<html>" + _(
            "Click a lesion to contour it on PET with CT or MR<br>. Shift+click includes tissue and Ctrl+click "
            "excludes it. Accept adds the contour to the selected segment, under the masking settings."
        )

    def activate(self) -> None:
        if self.page is None:
            from .effect_page import EffectPage

            self.page = EffectPage(self.scriptedEffect)
        self.page.set_active(True)

    def deactivate(self) -> None:
        if self.page is not None:
            self.page.set_active(False)

    def sourceVolumeNodeChanged(self) -> None:
        if self.page is not None and self.scriptedEffect.active():
            self.page.follow_source_volume()

    def cleanup(self) -> None:
        self.deactivate()


def new_effect() -> Any:
    import qSlicerSegmentationsEditorEffectsPythonQt as effects

    effect = effects.qSlicerSegmentEditorScriptedEffect(None)
    effect.setPythonSource(module_file("PETCTCoSegEffect", "SegmentEditorEffect.py"))
    return effect
