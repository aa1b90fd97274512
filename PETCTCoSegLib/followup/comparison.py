"""Two time points, or two tracers, side by side."""

from collections.abc import Callable
from dataclasses import dataclass

import SimpleITK as sitk

from ..errors import InputError
from ..image.filters import single_threaded
from ..image.grid import Volume, lps_to_ras, ras_to_lps
from ..image.study import Registration
from ..image.transforms import move_points
from ..lesion.settings import require_choice
from ..measure.acquisition import Acquisition
from ..measure.figures import Figure
from ..measure.patient import Measurements, quantify
from ..wholebody.body import tissue_level
from ..wholebody.tracer import tracer_from
from .aligning import WEAK_MATCH, align, reduced, similarity
from .changes import Change, changes_between, percent_change
from .comparability import checks_of
from .percist import Percist, percist

_IN_PET_UNITS = ("pet_max", "pet_peak", "tlg", "total_tlg", "highest_max", "highest_peak")
# Anonymised scans often share a made-up date, so the time of day cannot tell their order.
_SAME_DATE = "Both scans have the same date. Check that the baseline is the earlier one."


@dataclass(frozen=True, eq=False)
class Comparison:
    baseline: Measurements
    follow_up: Measurements
    registration: Registration
    """Its transform takes a point of the baseline PET to the follow-up PET, in LPS."""
    changes: tuple[Change, ...]
    percist: Percist
    cw_ssim: float
    tracers: tuple[str, str]
    """Empty where not known."""
    notes: tuple[str, ...]

    @property
    def two_tracers(self) -> bool:
        return _differ(self.tracers)

    @property
    def uptake_compares(self) -> bool:
        return _uptake_compares(self.baseline, self.follow_up)

    def describe(self, key: str) -> Figure:
        """The label and the unit of a figure: those of both scans, if they differ."""
        first, second = self.baseline.describe(key), self.follow_up.describe(key)
        return first if first == second else Figure(f"{first.label} / {second.label}", f"{first.unit} / {second.unit}")

    def percent(self, key: str, change: Change | None = None) -> float | None:
        """By how much a figure of one lesion, or else of the patient, changed. None where the units do not compare."""
        if key in _IN_PET_UNITS and not self.uptake_compares:
            return None
        before, after = (change.before, change.after) if change else (self.baseline.totals, self.follow_up.totals)
        require_choice("key", key, tuple(before))
        return percent_change(before[key], after[key])

    def finding(self, change: Change) -> str:
        """Its status, in words that suit two tracers too."""
        alone = {"gone": f"only on {self.tracers[0]}", "new": f"only on {self.tracers[1]}"}
        return alone.get(change.status, change.status) if self.two_tracers else change.status

    def names(self, change: Change) -> tuple[str, str]:
        """Of its lesions at baseline, and at follow-up."""
        return (
            " + ".join(self.baseline.names[index] for index in change.baseline),
            " + ".join(self.follow_up.names[index] for index in change.follow_up),
        )


@single_threaded
def compare(
    baseline: Measurements,
    follow_up: Measurements,
    *,
    register: str | sitk.Transform = "locally-affine",
    tracers: tuple[str | None, str | None] = (None, None),
    progress: Callable[[float], None] = lambda _done: None,
) -> Comparison:
    """Both are what :func:`quantify` returns. Reference regions that the follow-up lacks are carried over to it.

    :param register: "locally-affine", "rigid", "none", or a transform from the baseline PET to the follow-up PET.
    :param tracers: For scans whose headers do not name them.
    :param progress: Is given the share of the work that is done, and may raise to end it.
    """
    if not isinstance(baseline, Measurements) or not isinstance(follow_up, Measurements):
        raise InputError("Give the two scans as quantify() returns them.")
    if not isinstance(tracers, tuple | list) or [isinstance(one, str | None) for one in tracers] != [True, True]:
        raise InputError(f'tracers must be one name for each scan, such as ("FDG", "FDG"), but is {tracers!r}.')
    facts = Acquisition.of(baseline.study), Acquisition.of(follow_up.study)
    names = tracer_from(tracers[0] or "") or facts[0].tracer, tracer_from(tracers[1] or "") or facts[1].tracer
    _require_one_patient(baseline, follow_up)
    if not _differ(names) and facts[0].date > facts[1].date > "":
        raise InputError("The baseline was scanned after the follow-up. Swap the two.")
    first, second = (reduced(Volume.of(scan.study.pet)) for scan in (baseline, follow_up))
    registration = align(first, second, register, lambda done: progress(0.8 * done))
    score = similarity(first, second, registration.transform)
    progress(0.9)
    follow_up, notes = _with_references(baseline, follow_up, registration.transform)
    notes += (WEAK_MATCH,) if WEAK_MATCH in registration.summary else ()
    notes += (_SAME_DATE,) if facts[0].date == facts[1].date != "" and not _differ(names) else ()
    gain = 1.0 if _uptake_compares(baseline, follow_up) else tissue_level(second.array) / tissue_level(first.array)
    changes = changes_between(baseline, follow_up, registration.transform, None if _differ(names) else gain)
    response = percist(baseline, follow_up, changes, checks_of((baseline, follow_up), names, changes))
    if _differ(names):
        response = Percist("NE", "NE", "The scans are of different tracers.", response.checks[:1])
    return Comparison(baseline, follow_up, registration, tuple(changes), response, score, names, notes)


def _uptake_compares(*scans: Measurements) -> bool:
    return {scan.study.pet_units for scan in scans} in ({"SUVbw"}, {"SUL"})


def _differ(tracers: tuple[str, str]) -> bool:
    return all(tracers) and tracers[0].casefold() != tracers[1].casefold()


def _require_one_patient(*scans: Measurements) -> None:
    if all(scan.study.pet_slices for scan in scans):
        from ..io.dicom.series import require_one_patient

        require_one_patient(*(scan.study.pet_slices.series for scan in scans))


def _with_references(
    baseline: Measurements, follow_up: Measurements, transform: sitk.Transform
) -> tuple[Measurements, tuple[str, ...]]:
    notes = []
    for key in ("liver", "blood_pool"):
        if (known := getattr(baseline, key)) is None or key in follow_up.reference_points:
            continue
        points = follow_up.reference_points | {key: lps_to_ras(move_points(transform, ras_to_lps(known.center_ras)))}
        try:
            follow_up = quantify(
                follow_up.study,
                follow_up.lesions,
                liver_ras=points.get("liver"),
                blood_pool_ras=points.get("blood_pool"),
                names=follow_up.names,
            )
            notes.append(f"The {key.replace('_', ' ')} region was carried from the baseline. Check its place.")
        except InputError as error:
            notes.append(f"At follow-up: {error}")
    return follow_up, tuple(notes)
