"""The controls of the Segment Editor effect."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from ..scene.editor import EditorDestination
from ..scene.session import Session
from .application import workspace
from .controls import ContourControls
from .images import ImageSelectors
from .options import Options
from .preparation import PreparationControls
from .widgets import load_ui


class EffectPage:
    def __init__(self, effect: Any) -> None:
        self._effect = effect
        add = slicer.qSlicerSegmentEditorAbstractEffect.ModificationModeAdd
        self._destination = EditorDestination(
            effect.parameterSetNode,
            effect.defaultModifierLabelmap,
            effect.saveStateForUndo,
            lambda labelmap, extent: effect.modifySelectedSegmentByLabelmap(labelmap, add, extent),
        )
        self.session = Session(workspace(), self._destination)
        self.widget = qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        self.images = ImageSelectors(self.session, layout)
        self.preparing = PreparationControls(self.session, layout)
        self.ui = load_ui("Effect", layout)
        self.ui.contour_box.addItems([_("Contour on CT or MR"), _("Contour on PET")])
        self.ui.contour_box.connect("currentIndexChanged(int)", self._choose_contour)
        # Esc and Ctrl+Z are the editor's own.
        self.controls = ContourControls(self.session, layout, {})
        self.controls.ui.undo_button.toolTip = _("Take back the last step of the preview.")
        self.options = Options(self.session, layout)
        effect.addOptionsWidget(self.widget)
        self.session.changed.connect(lambda: self.ui.form.setVisible(self.session.anatomy is not None))

    def set_active(self, active: bool) -> None:
        self.controls.enable(active)
        self.preparing.set_active(active)
        if active:
            self.follow_source_volume()
        else:
            self.session.cancel()

    def follow_source_volume(self) -> None:
        source = self._effect.parameterSetNode().GetSourceVolumeNode()
        self.images.choice.start_from(source)
        self.ui.contour_box.currentIndex = int(source is self.session.pet)

    def _choose_contour(self, index: int) -> None:
        self._destination.use_pet_contour = index == 1
