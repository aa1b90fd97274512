"""With two scans in the scene, the reading layout shows only the chosen one's contours and references."""

from typing import Any

import slicer

from ..scene import confining, contours, layout, side_by_side_layout
from ..scene.nodes import nodes_of
from ..scene.references import References
from ..scene.session import Session
from .widgets import Deferred

_READING_VIEWS = {*layout.SLICES, layout.MIP, layout.SURFACES}


class OwnMarks:
    def __init__(self, session: Session, references: References, owner: Any) -> None:
        self._session, self._references, self._active = session, references, False
        self._state: tuple = ()
        self._update_soon = Deferred(self._update, owner)
        watcher = session.workspace.watcher
        for signal in (session.changed, watcher.segments_changed, references.changed):
            signal.connect(self._update_soon)
        watcher.imported.connect(self._start_afresh)
        slicer.app.layoutManager().connect("layoutChanged(int)", self._start_afresh)

    def set_active(self, active: bool) -> None:
        self._active = active
        self._update()

    def _start_afresh(self, *_arguments: object) -> None:
        self._state = ()
        self._update_soon()

    def _update(self) -> None:
        scene, pet, shown = self._session.workspace.scene, self._session.pet, slicer.app.layoutManager().layout
        if shown == side_by_side_layout.LAYOUT_ID or scene.IsBatchProcessing():
            return
        foreign = set()
        if self._active and pet is not None and shown == layout.LAYOUT_ID:
            for other in set(nodes_of(scene, "vtkMRMLScalarVolumeNode")) - {pet}:
                foreign |= {*contours.contour_nodes(other), *self._references.marks_of(other)}
        if (foreign,) != self._state:
            self._state = (foreign,)
            confining.confine(scene, lambda node: _READING_VIEWS if node in foreign else set())
