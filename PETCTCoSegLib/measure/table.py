"""One row of figures for each lesion. Uptake comes from the PET's own voxels."""

import numpy as np

from ..image.grid import Volume, lps_to_ras, overlap, volume_ml
from ..image.study import Study
from ..lesion.result import Lesion


def lesion_row(study: Study, lesion: Lesion) -> dict[str, float | str | None]:
    pet, mask = Volume.of(study.pet), Volume.of(lesion.pet_mask)
    inside = mask.array > 0
    uptake = pet.array[overlap(mask.grid, pet.grid)[1]][inside]
    r, a, s = lps_to_ras(mask.grid.to_lps(np.argwhere(inside).mean(axis=0))).tolist()
    return {
        "pet_volume_ml": volume_ml(mask),
        "anatomy_volume_ml": None if lesion.anatomy_mask is None else volume_ml(Volume.of(lesion.anatomy_mask)),
        "pet_max": float(uptake.max()),
        "pet_mean": float(uptake.mean(dtype=float)),
        "pet_units": study.pet_units,
        "center_r_mm": r,
        "center_a_mm": a,
        "center_s_mm": s,
        "warnings": " ".join(lesion.warnings),
    }
