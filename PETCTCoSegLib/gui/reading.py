"""The reading layout's button and window controls, and the mouse on its MIP."""

from collections.abc import Callable
from typing import Any

import slicer
from slicer.i18n import tr as _

from ..scene import contours, display, mip, pairing, suv_record
from ..scene.layout import LAYOUT_ID, MIP
from ..scene.nodes import Node
from ..scene.pointer import Gesture, Pointer
from ..scene.reading import LUNG_HU, SOFT_TISSUE_HU, Reading
from ..scene.session import Session
from .widgets import Deferred, enable_unless, load_ui, quiet


class ReadingControls:
    def __init__(self, session: Session, layout: Any) -> None:
        self._session = session
        self.reading = Reading(slicer.mrmlScene, slicer.app.applicationLogic())
        self.more_outlines: list[Callable[[], Node | None]] = []
        """Each gives a further segmentation to outline on the MIP, or None."""
        self._mip_view: Any = None
        self._mip_is_held = False
        self._pointer: Pointer | None = None
        self._outlines: mip.Outlines | None = None
        self.ui = ui = load_ui("Reading", layout)
        ui.layout_button.connect("clicked()", self.show_layout)
        ui.rotate_button.connect("clicked(bool)", self._rotate)
        ui.top_box.connect("valueChanged(double)", lambda top: display.set_window(session.pet, 0, top))
        ui.lung_box.connect("clicked(bool)", self._lung_window)
        self._update_soon = Deferred(self._update, ui.form)
        watcher = session.workspace.watcher
        for signal in (session.changed, watcher.segments_changed, watcher.volume_edited, self.reading.changed):
            signal.connect(self._update_soon)
        watcher.imported.connect(self._update_soon)
        watcher.closing.connect(self.reading.clear)
        # Drawing would slow the work down, and the reader is now looking at the slices.
        session.runner.started.connect(lambda: self._rotate(False))
        session.changed.connect(self._hold_mip)
        slicer.app.layoutManager().connect("layoutChanged(int)", self._update_soon)
        self._update_soon()

    def stop(self) -> None:
        self._rotate(False)

    @property
    def _is_shown(self) -> bool:
        return slicer.app.layoutManager().layout == LAYOUT_ID

    def show_layout(self, rotating: bool = True) -> None:
        slicer.app.layoutManager().setLayout(LAYOUT_ID)
        self._fill(reset=True)
        self._rotate(rotating)

    def _fill(self, reset: bool) -> None:
        manager = slicer.app.layoutManager()
        self.reading.show(self._session.pet, self._session.anatomy, keep_windows=not reset)
        view = manager.viewWidget(slicer.mrmlScene.GetSingletonNode(MIP, "vtkMRMLViewNode")).threeDView()
        if view is not self._mip_view:
            self._mip_view = view
            self._pointer = Pointer(slicer.mrmlScene, view.interactor(), self._on_mip)
            self._outlines = mip.Outlines(self._renderer())
        if reset:
            slicer.app.processEvents()  # the views take their sizes
            self.reading.fit(view.width / view.height)
        self._update_soon()

    def _renderer(self) -> Any:
        return self._mip_view.renderWindow().GetRenderers().GetFirstRenderer()

    def _rotate(self, wanted: bool) -> None:
        self.reading.rotate(wanted)
        self.ui.rotate_button.checked = self.reading.rotating

    def _hold_mip(self) -> None:
        """Each move of a sphere would have the whole scan projected again."""
        if self._mip_view is not None and self._session.dragging != self._mip_is_held:
            self._mip_is_held = self._session.dragging
            self._mip_view.setRenderPaused(self._mip_is_held)

    def _lung_window(self, wanted: bool) -> None:
        display.set_window(self._session.anatomy, *(LUNG_HU if wanted else SOFT_TISSUE_HU))

    def _on_mip(self, gesture: Gesture) -> None:
        self._rotate(False)
        if gesture.finished and not gesture.dragged:
            point = self.reading.hottest_under(self._renderer(), gesture.xy)
            if point is None:
                self._session.tell(problem=_("There is no uptake behind that point of the MIP."))
            else:
                display.jump(slicer.mrmlScene, point, pan=True)
                self._session.tell()

    def _update(self) -> None:
        session, ui = self._session, self.ui
        if slicer.mrmlScene.IsBatchProcessing():
            self._update_soon()
            return
        if session.pet is None:
            self.reading.clear()
        elif self._is_shown and not self.reading.shows(session.pet, session.anatomy):
            # A reopened scene, or another anatomy for the same PET, keeps the reader's place.
            self._fill(reset=not self.reading.was_set_up_for(session.pet))
        active = self._is_shown and session.pet is not None
        enable_unless(ui.layout_button, session.why_not_seed())
        enable_unless(ui.rotate_button, "" if active else _("Show the reading layout first."))
        self._rotate(active and self.reading.rotating)
        ui.window_row.visible = active
        if active:
            with quiet(ui.top_box) as box:
                box.value = display.window_of(session.pet)[1]
                units = suv_record.units_of(session.pet)
                box.suffix = " " + (_("(no units)") if units == "unknown" else units)
            is_ct = session.anatomy is not None and pairing.modality(session.anatomy) == "CT"
            ui.lung_box.visible = is_ct
            ui.lung_box.checked = is_ct and display.window_of(session.anatomy) == LUNG_HU
        if self._outlines is not None:
            accepted = contours.find_node(session.pet, session.pet) if active else None
            if self._outlines.show(filter(None, (accepted, *(give() for give in self.more_outlines)))):
                self._mip_view.scheduleRender()
