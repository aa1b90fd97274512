"""The figures of one lesion."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from ..image.grid import Grid, Volume, lps_to_ras, volume_ml
from ..image.resample import mask_on
from ..image.study import Study
from ..image.transforms import move_points
from ..lesion.images import Images
from ..lesion.result import Lesion
from .agreement import dice
from .diameter import longest_axial_diameter_mm
from .figures import LESION_FIGURES
from .indices import uptake_indices, values_in

Figures = dict[str, float | None]

SMALL_FOR_PEAK_ML = 0.2


@dataclass(frozen=True, eq=False)
class Measured:
    mask: Volume
    """The PET contour on the PET's voxels. It may be empty."""
    figures: Figures
    warnings: tuple[str, ...]


# A table that follows edits measures only the lesion that changed.
_known: WeakKeyDictionary[Study, WeakKeyDictionary[Lesion, Measured]] = WeakKeyDictionary()


def measured(study: Study, lesion: Lesion) -> Measured:
    known = _known.setdefault(study, WeakKeyDictionary())
    if lesion not in known:
        known[lesion] = _measure(study, lesion)
    return known[lesion]


def sul_factor(study: Study) -> float | None:
    """SUL for one unit of the PET, where that is known."""
    if study.pet_units == "SUL":
        return 1.0
    return study.suv.sul_per_suv if study.pet_units == "SUVbw" and study.suv else None


def centroid_lps(mask: Volume) -> np.ndarray:
    inside = mask.array != 0
    profiles = [inside.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    return mask.grid.to_lps([np.average(np.arange(len(profile)), weights=profile) for profile in profiles])


def _measure(study: Study, lesion: Lesion) -> Measured:
    figures: Figures = dict.fromkeys(LESION_FIGURES)
    warnings = []
    mask = mask_on(Volume.of(lesion.pet_mask), Grid.of(study.pet)).trimmed()
    if mask.array.any():
        figures |= _on_pet(study, mask)
        if (figures["pet_peak"] or 0) > 1.001 * abs(figures["pet_max"] or 0):
            warnings.append("The peak exceeds the maximum: its sphere takes in hotter uptake outside the contour.")
        elif volume_ml(mask) < SMALL_FOR_PEAK_ML:
            warnings.append("The lesion is far smaller than the peak's sphere of 1 mL. Use its maximum or its mean.")
    else:
        figures |= {"pet_volume_ml": 0.0, "tlg": 0.0}
        warnings.append("The PET contour is empty, or lies outside the PET.")
    if study.anatomy is not None and lesion.anatomy_mask is not None:
        figures |= _on_anatomy(study, mask_on(Volume.of(lesion.anatomy_mask), Grid.of(study.anatomy)).trimmed(), mask)
    return Measured(mask, figures, tuple(warnings))


def _on_pet(study: Study, mask: Volume) -> Figures:
    figures = uptake_indices(Volume.of(study.pet), mask)
    figures["pet_diameter_mm"] = longest_axial_diameter_mm(mask)
    figures.update(
        zip(("center_r_mm", "center_a_mm", "center_s_mm"), lps_to_ras(centroid_lps(mask)).tolist(), strict=True)
    )
    if factor := sul_factor(study):
        figures |= {f"sul_{name}": factor * (figures[f"pet_{name}"] or 0) for name in ("max", "peak", "mean")}
    return figures


def _on_anatomy(study: Study, mask: Volume, pet_mask: Volume) -> Figures:
    figures: Figures = {"anatomy_volume_ml": volume_ml(mask)}
    if not mask.array.any():
        return figures
    figures["anatomy_diameter_mm"] = longest_axial_diameter_mm(mask)
    if study.anatomy_kind == "CT":
        figures["mean_hu"] = float(values_in(Volume.of(study.anatomy), mask).mean())
    if pet_mask.array.any():
        images = Images.of(study)
        figures["contour_dice"] = dice(images.carry(pet_mask.upright(), *images.sides), mask.upright())
        shift = move_points(study.pet_to_anatomy, centroid_lps(pet_mask)) - centroid_lps(mask)
        figures["contour_shift_mm"] = float(np.linalg.norm(shift))
    return figures
