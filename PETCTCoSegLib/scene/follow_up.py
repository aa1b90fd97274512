"""Two PETs of the scene compared, and whether that comparison still holds."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..followup.aligning import REGISTRATIONS
from ..followup.changes import Change
from ..followup.comparison import Comparison, compare
from ..image.grid import Grid, lps_to_ras, ras_to_lps
from ..image.study import Registration
from ..image.transforms import move_points, move_points_back
from . import frames, pairing, studies, volumes
from .events import Signal
from .i18n import tr as _
from .jobs import Progress, Runner, Task
from .masks import Place
from .measuring import Measuring, Scan
from .nodes import Node, nodes_of, present
from .sources import Sources, dicom_attribute

BASELINE, FOLLOW_UP = 0, 1


@dataclass(frozen=True)
class Request:
    baseline: Node | None = None
    follow_up: Node | None = None
    register: str = REGISTRATIONS[0]
    tracers: tuple[str | None, str | None] = (None, None)

    @property
    def pets(self) -> tuple[Node, Node]:
        return self.baseline, self.follow_up


@dataclass(frozen=True, eq=False)
class Compared:
    request: Request
    scans: tuple[Scan, Scan]
    comparison: Comparison
    """In each scan's own frame."""
    images: tuple
    """The state of the voxels that were registered."""

    def in_world(self) -> Comparison:
        found, (first, second) = self.comparison, self.scans
        return replace(found, baseline=first.in_world(found.baseline), follow_up=second.in_world(found.follow_up))

    def across(self, world_ras: np.ndarray, source: int) -> np.ndarray:
        """The same tissue in the other scan. Points are as Slicer shows each scan."""
        own = ras_to_lps(frames.move(world_ras, None, self.scans[source].frame))
        moved = (move_points if source == BASELINE else move_points_back)(self.comparison.registration.transform, own)
        return frames.move(lps_to_ras(moved), self.scans[1 - source].frame, None)

    def places(self, change: Change | None) -> list[np.ndarray]:
        """A world point for each scan: in the lesion, or at its site, or else in the baseline's middle."""
        found, points = self.comparison, {}
        if change is None:
            corners = Grid.of(found.baseline.study.pet).corners()
            middle = frames.move(lps_to_ras(corners.mean(axis=0)), self.scans[BASELINE].frame, None)
            return [middle, self.across(middle, BASELINE)]
        for side, (scan, indices) in enumerate(
            ((found.baseline, change.baseline), (found.follow_up, change.follow_up))
        ):
            if masks := [mask for index in indices if (mask := scan.masks[index]).array.any()]:
                largest = max(masks, key=lambda mask: np.count_nonzero(mask.array))
                points[side] = Place.of(largest, self.scans[side].frame).world_ras
        return [points[side] if side in points else self.across(points[1 - side], 1 - side) for side in (0, 1)]

    def hottest(self) -> Change | None:
        changes = self.comparison.changes
        return max(changes, key=lambda one: max(one.before["pet_max"] or 0, one.after["pet_max"] or 0), default=None)


def why_not_compare(measuring: Measuring, request: Request) -> str:
    if not all(present(pet) and volumes.is_scan(pet) for pet in request.pets):
        return _("Choose the baseline PET and the follow-up PET.")
    if request.baseline is request.follow_up:
        return _("The baseline and the follow-up are the same volume. Choose another.")
    if measuring.workspace.sources.differ_in_patient(*request.pets):
        return _("The two PETs are of different patients. Choose one patient's scans.")
    return ""


def compare_task(measuring: Measuring, request: Request, earlier: Compared | None = None) -> Task:
    """Its result is a :class:`Compared`. The registration of ``earlier`` is kept if it was of the same voxels."""
    if reason := why_not_compare(measuring, request):
        raise InputError(reason)
    measuring.workspace.require_engine()
    for pet in request.pets:
        measuring.workspace.suv.settle(pet)
    scans, images = (measuring.scan(request.baseline), measuring.scan(request.follow_up)), _images(request)
    kept: Registration | None = None
    if earlier and (earlier.images, earlier.request.register) == (images, request.register):
        kept = earlier.comparison.registration

    def work(progress: Progress) -> Compared:
        found = compare(
            *(scan.found for scan in scans),
            register=kept.transform if kept else request.register,
            tracers=request.tracers,
            progress=progress.report,
        )
        return Compared(request, scans, replace(found, registration=kept or found.registration), images)

    return Task(_("Comparing"), work, lambda compared: compared)


def guess(measuring: Measuring, chosen: Node | None) -> tuple[Node | None, Node | None]:
    """The chosen PET and another of its patient, by their dates. Without dates, in the order of loading."""
    sources, scans = measuring.workspace.sources, nodes_of(measuring.workspace.scene, "vtkMRMLScalarVolumeNode")
    others = [
        node
        for node in (scans if chosen else ())
        if node is not chosen and volumes.is_scan(node) and pairing.modality(node) == "PET"
        if not sources.differ_in_patient(node, chosen) and not sources.is_uncorrected(node)
    ]
    if not others:
        return None, None
    pair = sorted((chosen, others[-1]), key=scans.index)
    first, second = (_date(node, sources) for node in pair)
    return (pair[1], pair[0]) if first > second > "" else (pair[0], pair[1])


class FollowUp:
    """The page's comparison. Bad input never raises here: it ends in ``problem``."""

    def __init__(self, measuring: Measuring) -> None:
        self.runner = Runner()
        self.changed = Signal()
        self.request = Request()
        self.problem = ""
        self._measuring = measuring
        self._last: Compared | None = None
        measuring.workspace.watcher.volume_removed.connect(self._volume_removed)
        measuring.workspace.watcher.closing.connect(lambda: self.choose(Request()))

    def choose(self, request: Request) -> None:
        if request != self.request:
            self.runner.drop()
            self._last = self._last if request.pets == self.request.pets else None
            self.request, self.problem = request, ""
            self.changed.emit()

    def choose_pet(self, side: int, pet: Node | None) -> None:
        """A stated tracer belongs to one scan."""
        pets, tracers = list(self.request.pets), list(self.request.tracers)
        if pets[side] is not pet:
            pets[side], tracers[side] = pet, None
            self.choose(Request(pets[0], pets[1], self.request.register, (tracers[0], tracers[1])))

    def why_not_start(self) -> str:
        running = _("The comparison is running.") if self.runner.progress else ""
        return running or why_not_compare(self._measuring, self.request)

    def start(self) -> None:
        self.problem = ""
        self.runner.start_task(lambda: compare_task(self._measuring, self.request, self._last), self._done, self._fail)
        self.changed.emit()

    @property
    def was_compared(self) -> bool:
        return self._last is not None

    def aligned(self) -> Compared | None:
        """The last comparison while its registration holds, which an edit of the lesions does not change."""
        last = self._last
        return last if last and last.images == _images(last.request) else None

    def current(self) -> Compared | None:
        """The last comparison, unless anything that it rests on has changed since."""
        last = self._last
        try:
            holds = last and last.request == self.request and tuple(map(self._measuring.scan, last.request.pets))
        except InputError:
            return None
        return last if last and holds == last.scans else None

    def _done(self, compared: Compared) -> None:
        self._last = compared
        self.changed.emit()

    def _fail(self, reason: str) -> None:
        self.problem = reason
        self.changed.emit()

    def _volume_removed(self, volume: Node) -> None:
        for side, pet in enumerate(self.request.pets):
            if pet is volume:
                self.choose_pet(side, None)


def _date(pet: Node, sources: Sources) -> str:
    series = sources.first_file(pet)
    return series.frames[0].text("StudyDate") if series else dicom_attribute(pet, "StudyDate", "Study")


def _images(request: Request) -> tuple:
    return tuple(studies.state_of(pet, None) for pet in request.pets)
