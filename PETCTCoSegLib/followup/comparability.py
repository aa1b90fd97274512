"""Whether two scans may be compared under PERCIST."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..image.grid import Grid
from ..measure.acquisition import Acquisition
from ..measure.figures import readable
from ..measure.lesion import SMALL_FOR_PEAK_ML, sul_factor
from ..measure.patient import Measurements
from .changes import Change

Scans = tuple[Measurements, Measurements]


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool | None
    """``None`` where what it needs is not known."""
    detail: str


def checks_of(scans: Scans, tracers: tuple[str, str], changes: Sequence[Change]) -> list[Check]:
    cut_off = [f"One scan ends within {scans[0].names[change.baseline[0]]}" for change in changes if change.cut_off]
    return [
        Check("FDG in both scans", _all_are_fdg(tracers), " and ".join(tracer or "unknown" for tracer in tracers)),
        _sul(scans),
        _uptake_time(scans),
        _dose(scans),
        _scanner(scans),
        _background(scans),
        _measurable(scans[0]),
        _none_of("Both scans cover every lesion", [*_that_are("not scanned", scans, changes), *cut_off]),
        _none_of("Every visible lesion is contoured in both scans", _that_are("not contoured", scans, changes)),
    ]


def _all_are_fdg(tracers: tuple[str, str]) -> bool | None:
    return False if set(tracers) - {"FDG", ""} else all(tracers) or None


def _sul(scans: Scans) -> Check:
    known = all(sul_factor(scan.study) for scan in scans)
    return Check("SUL known", known, "" if known else "It needs SUV, and the patient's weight, height and sex")


def _uptake_time(scans: Scans) -> Check:
    name = "Uptake times of 50 minutes or more, within 15 of each other"
    first, second = (scan.study.suv and scan.study.suv.uptake_min for scan in scans)
    if not first or not second:
        return Check(name, None, "The times of injection and scan are not both known")
    return Check(name, min(first, second) >= 50 and abs(first - second) <= 15, f"{first:.1f} and {second:.1f} min")


def _dose(scans: Scans) -> Check:
    name = "Injected activity within 20%"
    first, second = (scan.study.suv and scan.study.suv.dose_mbq for scan in scans)
    if not first or not second:
        return Check(name, None, "The activities are not both known")
    return Check(
        name, abs(second - first) <= 0.2 * first, f"{readable(float(first))} and {readable(float(second))} MBq"
    )


def _scanner(scans: Scans) -> Check:
    name, facts = "Same scanner model and reconstruction", [Acquisition.of(scan.study) for scan in scans]
    if not all(one.scanner for one in facts):
        return Check(name, None, "The scanners are not both known")
    first, second = (
        ", ".join(filter(None, (one.scanner, one.reconstruction, f"{Grid.of(scan.study.pet).voxel_mm:.1f} mm voxels")))
        for one, scan in zip(facts, scans, strict=True)
    )
    return Check(name, first == second, first if first == second else f"{first}; then {second}")


def _background(scans: Scans) -> Check:
    """The blood pool stands in for a diseased liver."""
    name, factors = "Background SUL within 20% and 0.3", [sul_factor(scan.study) for scan in scans]
    for title, regions in (
        ("Liver", [scan.liver for scan in scans]),
        ("Blood pool", [scan.blood_pool for scan in scans]),
    ):
        means = [region.mean * factor for region, factor in zip(regions, factors, strict=True) if region and factor]
        if len(means) == 2:
            steady = max(means) - min(means) <= min(0.2 * max(means), 0.3)
            return Check(name, steady, f"{title} mean {readable(means[0])} and {readable(means[1])} g/mL")
    return Check(name, None, "It needs SUL, and a point in the liver or the blood pool")


def _measurable(baseline: Measurements) -> Check:
    name, highest = "Measurable lesion at baseline", baseline.totals["highest_peak"]
    if highest is None:
        return Check(name, False, "The baseline has no lesion")
    if all((one["pet_volume_ml"] or 0) < SMALL_FOR_PEAK_ML for one in baseline.figures):
        return Check(name, False, "Every lesion is far smaller than the 1 mL in which PERCIST measures")
    factor = sul_factor(baseline.study)
    peak, factor = baseline.describe("sul_peak" if factor else "pet_peak"), factor or 1
    for title, region, times in (("liver", baseline.liver, 1.5), ("blood pool", baseline.blood_pool, 2)):
        if region is not None:
            needed = times * region.mean + 2 * region.sd
            shown = f"{peak.label} {readable(factor * highest)}; {times} x {title} mean + 2 SD"
            return Check(name, highest >= needed, f"{shown} is {readable(factor * needed)} {peak.unit}")
    return Check(name, None, "It needs a point in the liver or the blood pool")


def _that_are(status: str, scans: Scans, changes: Sequence[Change]) -> list[str]:
    return [
        f"{scans[0].names[change.baseline[0]]} of the baseline is {status} at follow-up"
        if change.baseline
        else f"{scans[1].names[change.follow_up[0]]} of the follow-up was {status} at baseline"
        for change in changes
        if change.status == status
    ]


def _none_of(name: str, faults: Sequence[str]) -> Check:
    return Check(name, not faults, "; ".join(faults))
