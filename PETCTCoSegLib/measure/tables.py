"""Measurements as rows for CSV. A column's unit is in its name, or in ``pet_units`` or ``tlg_units``."""

from .figures import LESION_FIGURES, PATIENT_FIGURES
from .patient import Measurements

Row = dict[str, float | str | None]

# Programs may read these by position.
_FIRST = (
    "label", "pet_volume_ml", "anatomy_volume_ml", "pet_max", "pet_mean", "pet_units",
    "center_r_mm", "center_a_mm", "center_s_mm", "warnings",
)  # fmt: skip
LESION_COLUMNS = tuple(dict.fromkeys((*_FIRST, "name", "tlg_units", *LESION_FIGURES)))
PATIENT_COLUMNS = (*PATIENT_FIGURES, "pet_units", "tlg_units")


def lesion_rows(found: Measurements) -> list[Row]:
    each = zip(found.names, found.figures, found.warnings, strict=True)
    return [
        {"label": label, "name": name, "warnings": " ".join(warnings), **figures, **_units(found)}
        for label, (name, figures, warnings) in enumerate(each, start=1)
    ]


def patient_row(found: Measurements) -> Row:
    return {**found.totals, **_units(found)}


def _units(found: Measurements) -> Row:
    return {"pet_units": found.study.pet_units, "tlg_units": found.describe("tlg").unit}
