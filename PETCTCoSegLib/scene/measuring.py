"""The figures of a PET's lesions as the scene now holds them. Only what has changed is measured again."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..lesion.prompts import Point, as_point
from ..measure.patient import Measurements, quantify
from . import frames, lesions, measured_study, references, volumes
from .contouring import Workspace
from .events import Signal
from .i18n import tr as _
from .lesions import StoredLesion
from .measured_lesions import MeasuredLesions
from .measured_study import MeasuredStudy
from .nodes import Node
from .references import References

_CENTER = ("center_r_mm", "center_a_mm", "center_s_mm")


@dataclass(frozen=True, eq=False)
class Scan:
    """One state of a PET and its lesions: the same object for as long as its figures hold."""

    pet: Node
    frame: Node
    """The node in whose own frame ``found`` lies."""
    lesions: tuple[StoredLesion, ...]
    found: Measurements

    def in_world(self, found: Measurements | None = None) -> Measurements:
        """With the lesions' centres as Slicer shows them."""
        found = found or self.found
        if frames.same_frame(self.frame, None):
            return found
        figures = [dict(one) for one in found.figures]
        placed = [one for one in figures if one[_CENTER[0]] is not None]
        centers = np.reshape(np.array([[one[key] for key in _CENTER] for one in placed], float), (-1, 3))
        for one, center in zip(placed, frames.move(centers, self.frame, None).tolist() if placed else (), strict=True):
            one.update(zip(_CENTER, center, strict=True))
        return replace(found, figures=tuple(figures))


@dataclass
class _Known:
    state: tuple
    measured: MeasuredStudy
    lesions: MeasuredLesions
    inputs: tuple = ()
    scan: Scan | None = None


class Measuring:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.references = References(workspace)
        self.due = Signal()
        """Some figure may have changed. It comes in bursts, and amid the change: measure later."""
        self._known: dict[Node, _Known] = {}
        watcher = workspace.watcher
        watcher.volume_removed.connect(self._forget)
        watcher.closing.connect(self._known.clear)
        for signal in (
            watcher.segments_changed,
            watcher.volume_moved,
            watcher.volume_edited,
            watcher.volume_removed,
            watcher.imported,
            workspace.pet_changed,
            self.references.changed,
        ):
            signal.connect(lambda *_arguments: self.due.emit())

    def close(self) -> None:
        self.references.close()
        self._known.clear()

    def study_of(self, pet: Node) -> MeasuredStudy:
        return self._known_of(pet).measured

    def scan(self, pet: Node) -> Scan:
        known, stored = self._known_of(pet), lesions.lesions_of(pet)
        frame, study = known.measured.pet.frame, known.measured.study
        each, names = known.lesions.of(stored), [lesion.name for lesion in stored]
        # Rounded, since moving the PET with its points leaves them where they were but for the last digits.
        points = {kind: _rounded(point) for kind, point in references.points_in(pet, frame).items()}
        if known.scan is None or known.inputs != (each, names, points):
            try:
                found = quantify(study, each, names=names, **_arguments(points))
            except InputError:
                problems = {kind: why for kind in points if (why := self._why_not(pet, kind, points[kind]))}
                usable = {kind: point for kind, point in points.items() if kind not in problems}
                found = quantify(study, each, names=names, **_arguments(usable))
                found = replace(found, notes=(*found.notes, *problems.values()))
            known.inputs, known.scan = (each, names, points), Scan(pet, frame, tuple(stored), found)
        return known.scan

    def place_reference(self, pet: Node, kind: str, world_ras: ArrayLike) -> Node:
        """A point that gives no reference is refused, and the earlier one stays."""
        references.require_kind(kind)
        world_ras = as_point(world_ras, references.title_of(kind))  # type: ignore[arg-type]
        if reason := self._why_not(pet, kind, frames.point_on(self.study_of(pet).pet.frame, world_ras)):
            raise InputError(reason)
        return self.references.place(pet, kind, world_ras)

    def _why_not(self, pet: Node, kind: str, point: Point) -> str:
        try:
            quantify(self.study_of(pet).study, (), **_arguments({kind: point}))
        except InputError as error:
            return str(error).removesuffix(" Points are RAS, not LPS.")  # no help after a click
        return ""

    def _known_of(self, pet: Node) -> _Known:
        volumes.require_scan(pet, _("PET"))
        anatomy = measured_study.anatomy_of(self.workspace, pet)
        state = measured_study.state_of(self.workspace, pet, anatomy)
        if pet not in self._known or self._known[pet].state != state:
            measured = measured_study.read(self.workspace, pet, anatomy)
            self._known[pet] = _Known(state, measured, MeasuredLesions(measured, self.workspace.masks))
        return self._known[pet]

    def _forget(self, volume: Node) -> None:
        """Lets go of its voxels."""
        for pet, known in list(self._known.items()):
            if volume is pet or (known.measured.anatomy and known.measured.anatomy.node is volume):
                del self._known[pet]


def _arguments(points: dict[str, Point]) -> dict:
    return {f"{kind}_ras": point for kind, point in points.items()}


def _rounded(point: Point) -> Point:
    return round(point[0], 3), round(point[1], 3), round(point[2], 3)
