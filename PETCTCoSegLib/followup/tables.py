"""A comparison as rows for CSV, and as JSON."""

from dataclasses import asdict
from typing import Any

from ..measure.tables import Row, patient_row
from .changes import COMPARED
from .comparison import Comparison

_SIDES = ("baseline", "follow_up")
_FORMAT_VERSION = 1
CHANGE_COLUMNS = (
    "status",
    *_SIDES,
    *(f"{side}_{key}" for key in COMPARED for side in (*_SIDES, "percent_change")),
    *(f"{side}_{key}" for key in ("pet_units", "tlg_units") for side in _SIDES),
)


def change_rows(found: Comparison) -> list[Row]:
    rows = []
    for change in found.changes:
        row: Row = {"status": change.status, **dict(zip(_SIDES, found.names(change), strict=True))}
        for side, scan, figures in zip(
            _SIDES, (found.baseline, found.follow_up), (change.before, change.after), strict=True
        ):
            row |= {f"{side}_{key}": value for key, value in (patient_row(scan) | figures).items()}
        rows.append(row | {f"percent_change_{key}": found.percent(key, change) for key in COMPARED})
    return rows


def summary(found: Comparison) -> dict[str, Any]:
    return {
        "format_version": _FORMAT_VERSION,
        "percist": asdict(found.percist),
        "cw_ssim": found.cw_ssim,
        "tracers": found.tracers,
        "baseline": patient_row(found.baseline),
        "follow_up": patient_row(found.follow_up),
        "registration": found.registration.summary,
        "notes": found.notes,
    }
