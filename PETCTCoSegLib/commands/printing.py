"""The lines that a command prints about its lesions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .options import warn

if TYPE_CHECKING:
    from ..image.study import Study
    from ..lesion.result import Lesion


def print_lesions(study: Study, lesions: Sequence[Lesion], folder: Path) -> None:
    from ..measure.patient import quantify

    found = quantify(study, lesions)
    units = "(units unknown)" if study.pet_units == "unknown" else study.pet_units
    for name, row, warnings in zip(found.names, found.figures, found.warnings, strict=True):
        text = f"{name}: {row['pet_volume_ml']:.4g} mL on PET"
        if row["anatomy_volume_ml"] is not None:
            text += f", {row['anatomy_volume_ml']:.4g} mL on {study.anatomy_kind}"
        print(text if row["pet_max"] is None else f"{text}; maximum {row['pet_max']:.4g} {units}")
        warn(f"{name}: {warning}" for warning in warnings)
    print(
        "Look at",
        " or ".join(str(folder / name) for name in ("report.html", "overlay.png") if (folder / name).exists()),
    )
