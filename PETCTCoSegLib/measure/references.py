"""Normal uptake to compare lesions with, in the regions of PERCIST (Wahl et al., J Nucl Med 2009;50:122S)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..image.grid import Volume, paste, ras_to_lps
from ..lesion.prompts import Point, as_point
from .weights import cylinder_weights, sphere_weights

LIVER_RADIUS_MM = 15.0
BLOOD_POOL_RADIUS_MM, BLOOD_POOL_LENGTH_MM = 5.0, 20.0


@dataclass(frozen=True, eq=False)
class Reference:
    """In the PET's units."""

    center_ras: Point
    mean: float
    sd: float
    max: float
    region: Volume
    """The voxels that lie mostly inside, on a crop of the PET's grid."""


def liver_reference(pet: Volume, center_ras: Iterable[float]) -> Reference:
    """A sphere of 3 cm."""
    center = as_point(center_ras, "The liver point")
    upright = _holding(pet, center, "liver")
    return _reference(pet, sphere_weights(upright.grid, ras_to_lps(center), LIVER_RADIUS_MM), center, "liver")


def blood_pool_reference(pet: Volume, center_ras: Iterable[float]) -> Reference:
    """A cylinder 1 cm wide and 2 cm long, for the descending aorta."""
    center = as_point(center_ras, "The blood pool point")
    upright = _holding(pet, center, "blood pool")
    weights = cylinder_weights(upright.grid, ras_to_lps(center), BLOOD_POOL_RADIUS_MM, BLOOD_POOL_LENGTH_MM)
    return _reference(pet, weights, center, "blood pool")


def _holding(pet: Volume, center_ras: Point, name: str) -> Volume:
    if not pet.grid.contains(ras_to_lps(center_ras)):
        raise InputError(f"The {name} point is outside the PET. Points are RAS, not LPS.")
    return pet.upright()


def _reference(pet: Volume, weights: Volume, center_ras: Point, name: str) -> Reference:
    weights = weights.reoriented(pet.grid.steps)
    if not pet.grid.contains(weights.grid.to_lps(np.argwhere(weights.array > 0.01))).all():
        raise InputError(
            f"The {name} region, whose size is PERCIST's for people, reaches beyond the PET. "
            "Move its point further in, or leave it out."
        )
    values = paste(pet, weights.grid).astype(float)
    mean = float(np.average(values, weights=weights.array))
    if mean <= 0:
        raise InputError(f"The PET shows no uptake at the {name} point. Points are RAS, not LPS.")
    sd = float(np.sqrt(np.average((values - mean) ** 2, weights=weights.array)))
    region = Volume(weights.array >= 0.5 * weights.array.max(), weights.grid)
    return Reference(center_ras, mean, sd, float(values[region.array].max()), region)
