"""The page on which lesions are contoured one by one."""

from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from ..scene import display
from ..scene.lesions import StoredLesion
from .controls import ContourControls
from .export import ExportControls
from .lesion_table import LesionTable
from .options import Options

if TYPE_CHECKING:
    from .panel import Panel


class ContourPage:
    def __init__(self, panel: "Panel") -> None:
        self.title = _("Contour")
        self.widget = qt.QWidget()
        self._panel = panel
        layout, session = qt.QVBoxLayout(self.widget), panel.session
        self.controls = ContourControls(session, layout, {"Esc": session.cancel, "Ctrl+Z": session.undo})
        self.table = LesionTable(panel.lesions, layout, self._go_to)
        self.export = ExportControls(session, layout)
        self.options = Options(session, layout)
        layout.addStretch(1)
        panel.views.more_outlines.append(lambda: self.controls.preview.pet_segmentation)
        self.controls.preview.drawn.connect(panel.views.reading.look_at)

    def set_active(self, active: bool) -> None:
        self.controls.enable(active)

    def _go_to(self, lesion: StoredLesion) -> None:
        if place := self._panel.lesions.locate(lesion):
            display.jump(self._panel.workspace.scene, place.world_ras, pan=True)
            self._panel.views.reading.look_at(place)
