"""Two images, brought to one resolution and to a form in which they can be compared."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..errors import InputError
from ..image import checks
from ..image.grid import Grid, Volume

_MOST_VOXELS = 3e6
# Roughly how much FDG air, fat and soft tissue take up.
_HOUNSFIELD, _TISSUE_LEVEL = (-1000, -120, 50), (0, 0.4, 1)
# Contrast below this share of ordinary tissue's value is mostly noise, and is not amplified.
_PET_NOISE, _ANATOMY_NOISE = 0.15, 0.03


@dataclass(frozen=True, eq=False)
class Pair:
    pet: Volume
    anatomy: Volume
    voxel_mm: float
    """Of the original PET: the yardstick for every other length, so that a mouse works as a patient does."""

    @staticmethod
    def of(pet: sitk.Image, anatomy: sitk.Image, around: tuple[np.ndarray, np.ndarray] | None = None) -> Pair:
        """Both scaled so that ordinary tissue is near 1, and the anatomy blurred to about the PET's resolution.

        ``around`` has points in each image's frame, and keeps only their boxes.
        """
        pet, anatomy = (
            checks.fill_missing(checks.scalar_volume(image, name), name)[0]
            for image, name in ((pet, "PET"), (anatomy, "anatomical image"))
        )
        voxel_mm = Grid.of(pet).voxel_mm
        uptake, tissue = Volume.of(pet).upright(), Volume.of(anatomy).upright()
        if around is not None:
            uptake, tissue = (
                uptake.crop(uptake.grid.box_around(around[0])),
                tissue.crop(tissue.grid.box_around(around[1])),
            )
        uptake, tissue = _reduced(uptake, 0), _reduced(tissue, 0.6 * voxel_mm)
        if checks.guess_anatomy_kind(anatomy) == "CT":
            tissue = Volume(np.interp(tissue.array, _HOUNSFIELD, _TISSUE_LEVEL), tissue.grid)
        return Pair(
            blurred(_relative(uptake, "PET"), 0.4 * voxel_mm),
            blurred(_relative(tissue, "anatomical image"), 0.7 * voxel_mm),
            voxel_mm,
        )

    @staticmethod
    def of_pets(first: Volume, second: Volume) -> Pair:
        """The second PET stands in for the anatomy."""
        voxel_mm = max(first.grid.voxel_mm, second.grid.voxel_mm)
        first, second = (blurred(_relative(pet, "PET"), 0.4 * voxel_mm) for pet in (first, second))
        return Pair(first, second, voxel_mm)

    def outlines(self) -> Pair:
        """From 0 to 1, with ordinary tissue at one half, so that a hot spot cannot take up the whole range."""
        pet, anatomy = (Volume(v.array / (v.array + 1), v.grid) for v in (self.pet, self.anatomy))
        return Pair(pet, anatomy, self.voxel_mm)

    def details(self, width_voxels: float) -> Pair:
        """Contrast against surroundings of this width in PET voxels, from 0 to 1.

        Grey values alone mislead: activity that spills over the skin pulls the PET inward, and an MR's shading pulls
        it aside. The contrast of linear values changes sign right at an edge, however strong or blurred that is.
        """
        sigma_mm = width_voxels * self.voxel_mm
        pet, anatomy = _contrast(self.pet, sigma_mm, _PET_NOISE), _contrast(self.anatomy, sigma_mm, _ANATOMY_NOISE)
        return Pair(pet, anatomy, self.voxel_mm)

    def mixed(self, other: Pair, share: float) -> Pair:
        pet, anatomy = (
            Volume((1 - share) * own.array + share * added.array, own.grid)
            for own, added in ((self.pet, other.pet), (self.anatomy, other.anatomy))
        )
        return Pair(pet, anatomy, self.voxel_mm)

    def halved(self) -> Pair:
        voxel_mm = self.voxel_mm
        pet = coarsened(blurred(self.pet, 0.6 * voxel_mm), 2 * voxel_mm)
        return Pair(pet, coarsened(blurred(self.anatomy, 0.8 * voxel_mm), 1.2 * voxel_mm), voxel_mm)


@dataclass(frozen=True, eq=False)
class Views:
    """A pair in the forms that registration uses."""

    outlines: Pair
    """To find the rough place."""
    enhanced: Pair
    """To fit: details alone are too noisy, and outlines alone biased."""
    details: Pair
    """To judge the result."""
    edges: Pair
    """To polish it: the most exact, but only from close by."""

    @staticmethod
    def of(pair: Pair) -> Views:
        outlines, details = pair.outlines(), pair.details(3)
        return Views(outlines, outlines.mixed(details, 0.85), details, pair.details(1.2))


def blurred(volume: Volume, sigma_mm: float) -> Volume:
    """Not by matrix products: on arrays of this size their threads stall when the machine is busy."""
    sigmas = sigma_mm / volume.grid.spacing
    return Volume(ndimage.gaussian_filter(volume.array, sigmas, mode="nearest", truncate=2.5), volume.grid)


def coarsened(volume: Volume, spacing_mm: float) -> Volume:
    """The means of whole blocks of voxels, of about this size."""
    grid, array = volume.grid, volume.array
    factors = np.clip(np.rint(spacing_mm / grid.spacing), 1, np.maximum(np.array(grid.shape) // 4, 1)).astype(int)
    for axis, factor in enumerate(factors):
        lines = np.moveaxis(array, axis, 0)
        end = len(lines) // factor * factor
        total = lines[:end:factor].astype(np.float32)
        for first in range(1, factor):
            total += lines[first:end:factor]
        array = np.moveaxis(total / np.float32(factor), 0, axis)
    return Volume(np.ascontiguousarray(array), Grid(array.shape, grid.to_lps((factors - 1) / 2), grid.steps * factors))


def _reduced(volume: Volume, spacing_mm: float) -> Volume:
    affordable_mm = np.cbrt(volume.array.size * volume.grid.voxel_mm3 / _MOST_VOXELS)
    return coarsened(volume, max(spacing_mm, float(affordable_mm)))


def _relative(volume: Volume, name: str) -> Volume:
    values = np.maximum(volume.array, 0).astype(np.float32)
    if values.max() <= values.min() * (1 + 1e-4):
        raise InputError(f"The {name} is blank, so there is nothing to register. Check the file.")
    positive = values[values > 0]
    not_air = min(np.percentile(positive, 75), positive.mean()) / 2
    return Volume(values / np.median(positive[positive > not_air]), volume.grid)


def _contrast(volume: Volume, sigma_mm: float, noise: float) -> Volume:
    # Slopes continue past the rim. Otherwise the end of the field of view would be an edge, and be aligned.
    border = np.ceil(2.5 * sigma_mm / volume.grid.spacing).astype(int)
    extended = np.pad(volume.array, np.column_stack([border, border]), mode="reflect", reflect_type="odd")
    detail = volume.array - blurred(Volume(extended, volume.grid), sigma_mm).array[tuple(map(slice, border, -border))]
    strength = np.sqrt(blurred(Volume(detail**2, volume.grid), sigma_mm).array + noise**2)
    return Volume(np.clip(0.5 + detail / strength / 4, 0, 1), volume.grid)
