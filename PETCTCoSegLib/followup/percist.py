"""PERCIST 1.0 (Wahl et al., J Nucl Med 2009;50:122S; O, Lodge and Wahl, Radiology 2016;280:576)."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..measure.figures import readable
from ..measure.lesion import sul_factor
from ..measure.patient import Measurements
from .changes import Change, percent_change
from .comparability import Check

CATEGORIES = {
    "CMR": "Complete metabolic response",
    "PMR": "Partial metabolic response",
    "SMD": "Stable metabolic disease",
    "PMD": "Progressive metabolic disease",
    "NE": "Not evaluable",
}
_PERCENT, _SUL, _TLG_PERCENT = 30, 0.8, 75
_LIVER_PER_BLOOD = 2 / 1.5  # as in the two thresholds for a measurable lesion
_EXACT = 1e-6  # a change of just 30% counts, whatever the rounding


@dataclass(frozen=True)
class Percist:
    category: str
    """CMR, PMR, SMD or PMD; NE if a check failed."""
    indicated: str
    """What the figures alone would give."""
    reason: str
    checks: tuple[Check, ...]

    @property
    def details(self) -> str:
        unknown = [check.name for check in self.checks if check.passed is None]
        parts = (
            *(f'The check "{check.name}" failed: {check.detail}.' for check in self.checks if check.passed is False),
            f"The figures alone would give {self.indicated}." if self.indicated != self.category else "",
            self.reason,
            f"Not checked: {'; '.join(unknown)}." if unknown else "",
        )
        return " ".join(filter(None, parts))

    def __str__(self) -> str:
        return f"{CATEGORIES[self.category]} ({self.category}). {self.details}"


def percist(
    baseline: Measurements, follow_up: Measurements, changes: Sequence[Change], checks: Sequence[Check]
) -> Percist:
    units = {scan.study.pet_units for scan in (baseline, follow_up)}
    if sul_factor(baseline.study) and sul_factor(follow_up.study):
        indicated, reason = _category(follow_up, changes, "sul_peak", "SUL")
    elif units == {"SUVbw"}:
        indicated, reason = _category(follow_up, changes, "pet_peak", "SUV")
    else:
        indicated, reason = "NE", "The scans are not both in SUV or SUL, so their uptake cannot be compared."
    failed = any(check.passed is False for check in checks)
    return Percist("NE" if failed else indicated, indicated, reason, tuple(checks))


def _category(follow_up: Measurements, changes: Sequence[Change], key: str, unit: str) -> tuple[str, str]:
    """The hottest lesion of each scan is the target, and need not be the same one."""
    if new := [follow_up.names[change.follow_up[0]] for change in changes if change.status == "new"]:
        return "PMD", f"New at follow-up: {', '.join(new)}. Check that the uptake is typical of cancer."
    seen = [change for change in changes if change.status != "not scanned"]
    if not seen:
        return "NE", "No lesion is shown by both scans."
    before, after = map(max, _before_and_after(seen, key))
    target = f"The highest {unit} peak went from {readable(before)} to {readable(after)}"
    target += f" ({percent_change(before, after) or 0:+z.0f}%)."
    if _direction(before, after) > 0:
        return "PMD", target
    contoured = [change for change in seen if change.status != "not contoured"]
    growth = percent_change(*map(sum, _before_and_after(contoured, "tlg"))) or 0
    if growth > _TLG_PERCENT and after >= before - _EXACT:
        return "PMD", f"{target} The TLG rose by {growth:.0f}%."
    if all(change.status == "gone" and _is_background(follow_up, change) for change in seen):
        return "CMR", "No lesion stands out from its background any longer."
    if any(direction > 0 for direction in map(_direction, *_before_and_after(seen, key))):
        return "SMD", f"{target} But one lesion's own peak rose by 30% or more: judge whether that is progression."
    return "PMR" if _direction(before, after) < 0 else "SMD", target


def _before_and_after(changes: Sequence[Change], key: str) -> tuple[list[float], list[float]]:
    return [change.before[key] or 0 for change in changes], [change.after[key] or 0 for change in changes]


def _direction(before: float, after: float) -> int:
    """1 or -1 for a rise or a fall that is large both in percent and in SUL, and otherwise 0."""
    if abs(after - before) < max(_SUL, before * _PERCENT / 100) - _EXACT:
        return 0
    return 1 if after > before else -1


def _is_background(follow_up: Measurements, change: Change) -> bool:
    """No hotter than the liver, allowing for noise: a site in the liver cannot be colder than the liver."""
    for region, times in ((follow_up.liver, 1), (follow_up.blood_pool, _LIVER_PER_BLOOD)):
        if region is not None:
            return (change.after["pet_peak"] or 0) <= times * region.mean + 2 * region.sd + _EXACT
    return True
