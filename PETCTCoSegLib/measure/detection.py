"""The volumes by which the autoPET challenge scores a search for lesions, beside Dice."""

import math
from dataclasses import dataclass

from ..image.components import components
from ..image.grid import Volume, volume_ml
from ..image.resample import sample_mask
from .agreement import Agreement, agreement, on_voxels_of, volume_fractions


@dataclass(frozen=True)
class Evaluation(Agreement):
    false_positive_ml: float
    """The 18-connected parts of the mask that share no voxel with the reference."""
    false_negative_ml: float
    """The converse. NaN where the reference is empty."""
    true_positive_fraction: float
    false_positive_fraction: float
    """The mask's volume inside and outside the reference, over the reference's. NaN where that is empty."""


def evaluation(mask: Volume, reference: Volume) -> Evaluation:
    mask, reference = (on_voxels_of(one.grid, one) for one in (mask, reference))
    missed_ml = unmatched_ml(reference, mask) if reference.array.any() else math.nan
    inside, outside = volume_fractions(mask, reference)
    return Evaluation(
        **vars(agreement(mask, reference)),
        false_positive_ml=unmatched_ml(mask, reference),
        false_negative_ml=missed_ml,
        true_positive_fraction=inside,
        false_positive_fraction=outside,
    )


def unmatched_ml(mask: Volume, other: Volume) -> float:
    return float(sum(volume_ml(part) for part in components(mask) if not share_a_voxel(part, other)))


def share_a_voxel(a: Volume, b: Volume) -> bool:
    """On the finer of their grids."""
    fine, coarse = sorted((a, b), key=lambda mask: mask.grid.voxel_mm3)
    fine = fine.crop(fine.grid.box_around(coarse.grid.corners()))
    return bool(fine.array.any() and fine.array[sample_mask(coarse, fine.grid) >= 0.5].any())
