"""The controls that make one contour. The panel and the Segment Editor effect each have a set."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from ..lesion.prompts import Spheres
from ..lesion.settings import METHODS
from ..scene.preview import Preview
from ..scene.session import Session
from ..scene.tools import Tool, Tools
from .options import method_title
from .progress import ProgressRow
from .views import SlicePointers
from .widgets import Shortcuts, enable_unless, load_ui, quiet, with_consent


class ContourControls:
    def __init__(self, session: Session, layout: Any, more_keys: dict[str, Callable[[], None]]) -> None:
        self._session = session
        self.tools = Tools(session)
        self.preview = Preview(session)
        self.ui = ui = load_ui("Controls", layout)
        self.progress = ProgressRow(session.runner, layout, is_live=lambda: session.dragging)
        self._pointers = SlicePointers(self.tools)
        self._shortcuts = Shortcuts({"Return": self._accept, "Enter": self._accept, **more_keys})
        self._tool_buttons = {tool: getattr(ui, f"{tool.value}_button") for tool in Tool}
        for tool, button in self._tool_buttons.items():
            button.connect("clicked()", lambda tool=tool: self.tools.choose(tool))
        ui.inner_box.connect("valueChanged(double)", partial(self.tools.resize, "inner_mm"))
        ui.outer_box.connect("valueChanged(double)", partial(self.tools.resize, "outer_mm"))
        ui.looseness_slider.connect("valueChanged(int)", self._loosen)
        ui.split_box.connect("toggled(bool)", lambda split: self._set(split=split))
        ui.uncertainty_box.connect("toggled(bool)", self.preview.show_uncertainty)
        ui.accept_button.connect("clicked()", self._accept)
        ui.cancel_button.connect("clicked()", session.cancel)
        ui.undo_button.connect("clicked()", session.undo)
        session.changed.connect(self._update)
        session.dragged.connect(self._update_radii)
        self._update()

    def enable(self, wanted: bool) -> None:
        """Take the mouse and the keys, or give them back."""
        self._pointers.enable(wanted)
        self._shortcuts.enable(wanted)

    def _accept(self) -> None:
        with_consent(self._session.accept)

    def _loosen(self, step: int) -> None:
        self._set(looseness=step / self.ui.looseness_slider.maximum)

    def _set(self, **changes: Any) -> None:
        self._session.adjust(settings=replace(self._session.recipe.settings, **changes))

    def _update(self) -> None:
        session, ui = self._session, self.ui
        recipe = session.recipe
        for tool, button in self._tool_buttons.items():
            seeds = tool in (Tool.CLICK, Tool.SPHERES)
            enable_unless(button, session.why_not_seed() if seeds else session.why_not_correct())
            button.checked = tool is self.tools.tool
        for widget in (ui.looseness_slider, ui.split_box, ui.cancel_button):
            enable_unless(widget, session.why_not_correct())
        ui.tighter_label.enabled = ui.looser_label.enabled = ui.looseness_slider.enabled
        ui.accept_button.text = _("Replace") if session.draft.replaces else _("Accept")
        enable_unless(ui.accept_button, session.why_not_accept())
        enable_unless(ui.undo_button, session.why_not_undo())
        if not ui.looseness_slider.sliderDown:
            with quiet(ui.looseness_slider) as slider:
                slider.value = round(recipe.settings.looseness * slider.maximum)
        with quiet(ui.split_box) as box:
            box.checked = recipe.settings.split
        ui.uncertainty_box.visible = recipe.method == "randomwalk"
        self._update_radii()
        # The method is chosen in a folded section, so any but the default is named here.
        method = "" if recipe.method == METHODS[0] else method_title(recipe.method)
        legend = [
            f'<font color="{qt.QColor.fromRgbF(*color).name()}">■</font> {text}'
            for color, text in self.preview.legend()
        ]
        summary = " ".join([_("Preview:"), *legend]) if legend else _("Contouring…") if session.busy else ""
        ui.summary_label.text = " · ".join(filter(None, (summary, method)))
        ui.hint_label.text = "\n".join(filter(None, (session.news, self.tools.hint())))
        warnings = (session.problem, *(session.latest.warnings if session.latest else ()))
        ui.warning_label.text = "\n".join(filter(None, warnings))
        ui.warning_label.visible = any(warnings)

    def _update_radii(self) -> None:
        spheres = self.tools.prompt
        self.ui.radii_row.visible = isinstance(spheres, Spheres)
        if isinstance(spheres, Spheres):
            for box, radius_mm in ((self.ui.inner_box, spheres.inner_mm), (self.ui.outer_box, spheres.outer_mm)):
                with quiet(box):
                    box.value = radius_mm
