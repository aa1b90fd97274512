"""What the default costs know about each voxel, given a rough estimate of the lesion.

Every feature is free of the PET's and the MR's scale, and lengths are in working voxels, which follow the lesion's
size. The fitted networks depend on this file: after any change, fit them again (docs/architecture.md).
"""

import numpy as np

from ..image.filters import along_axes, enclosed, interpolation, moments, smooth
from ..image.grid import Volume
from ..image.study import AnatomyKind
from .densities import log_ratio, quantiles, to_bins
from .region import Region, equivalent_radius_mm

_TISSUE_FEATURES = 14
_BINS = 48
_RAY_STEP = 0.86


class Guess:
    """A rough contour, as each voxel's chance of lying in it, and the views of a field that it allows."""

    def __init__(self, chance: np.ndarray) -> None:
        self.chance = chance
        self.near, self.far = smooth(chance, 1.3), smooth(chance, 3.5)
        self.core = chance >= 0.5 * chance.max()
        self.ring = (1 - chance) * (1 - self.near) * (np.minimum(self.far / self.far.max(), 0.1) + np.float32(1e-4))
        self._center, spread = moments(self.core)
        self._spread = spread + np.eye(3) / 2
        self._zooms: dict[int, list[np.ndarray]] = {}

    def inward(self, field: np.ndarray, steps: int) -> np.ndarray:
        """The field nearer to the centre along each voxel's own ray, or further out: a zoom about the centre."""
        if steps not in self._zooms:
            axes = zip(self.core.shape, self._center, strict=True)
            self._zooms[steps] = [interpolation(c + (np.arange(n) - c) * _RAY_STEP**steps, n) for n, c in axes]
        return along_axes(field, self._zooms[steps])

    def running_maximum(self, field: np.ndarray, strides: tuple[int, ...]) -> np.ndarray:
        for steps in strides:
            field = np.maximum(field, self.inward(field, steps))
        return field

    def ellipsoid(self) -> list[np.ndarray]:
        """Each voxel's radius in the ellipsoid of the guess's moments, and how far that stretches in its direction."""
        offsets = np.ix_(
            *[(np.arange(n) - c).astype(np.float32) for n, c in zip(self.core.shape, self._center, strict=True)]
        )
        k, j, i = offsets
        p = np.linalg.inv(5 * self._spread).astype(np.float32)
        squared = (p[2, 2] * i * i + 2 * p[1, 2] * i * j + p[1, 1] * j * j) + k * (
            p[0, 0] * k + 2 * (p[0, 1] * j + p[0, 2] * i)
        )
        in_ball = (k * k + (j * j + i * i)) * np.cbrt(np.linalg.det(p))
        return [np.sqrt(np.clip(squared, 0, 9)), np.log((in_ball + np.float32(0.05)) / (squared + np.float32(0.05)))]

    def local_means(self, field: np.ndarray) -> np.ndarray:
        """The field's mean nearby inside the contour, and nearby outside it."""
        weights = np.stack([self.chance, self.ring * 10]) + np.float32(1e-5)
        sums = smooth(np.stack([weights * field, weights]), 3.0)
        return sums[0] / sums[1]


def describe_shape(region: Region, guess: Guess) -> list[np.ndarray]:
    """Where a voxel lies against the guess and the spheres, and how well the guess fills the spheres."""
    outward = np.minimum(region.radius_mm / np.float32(region.search.outer_mm), 1.2)
    inner_mm = np.float32(region.search.inner_mm)
    reach = np.full_like(outward, outward[guess.core].max())
    radius_mm = equivalent_radius_mm(Volume(guess.core, region.grid))
    fill = np.full_like(outward, np.clip(np.log(radius_mm / np.sqrt(inner_mm * region.search.outer_mm)), -1, 0.7))
    depth = inner_mm / np.maximum(region.radius_mm, inner_mm)
    spheres = [outward, depth, np.log(outward / depth + 0.05), reach, fill]
    return [guess.chance, guess.near, guess.far, *guess.ellipsoid(), *spheres]


def background_uptake(values: np.ndarray) -> float:
    """The typical uptake among values from around a lesion, leaving out the air outside the body."""
    (high,) = quantiles(values, 0.75)
    return quantiles(values[values >= min(0.15 * high, high)], 0.5)[0]


def uptake_levels(pet: np.ndarray, guess: Guess) -> tuple[float, float, float]:
    """The background, a typical high value in the lesion, and its peak."""
    typical, peak = quantiles(pet[guess.core], 0.75, 1.0)
    background = background_uptake(pet[guess.ring >= 0.5 * guess.ring.max()])
    return max(background, 0.01 * peak, 1e-4 * float(pet.max()), 1e-20), typical, peak


def describe_uptake(pet: np.ndarray, guess: Guess) -> list[np.ndarray]:
    background, typical, peak = uptake_levels(pet, guess)
    ratio = np.maximum(pet, 0) / np.float32(background)
    linear = np.arcsinh((ratio - 1) * np.float32(2 / max(peak / background - 1, 0.5)))
    log_contrast = float(np.log((max(typical / background, 1.7) + 0.3) / 1.3))
    level = np.arcsinh(np.log((ratio + 0.3) / 1.3) / np.float32(log_contrast))
    inward_maximum, inward_minimum = guess.running_maximum(np.stack([level, -level]), (1, 2, 4))
    mean_inside, mean_outside = guess.local_means(level)
    steepness = _steepness(level)
    return [
        linear,
        level,
        smooth(level, 1.3),
        smooth(level, 3.0),
        guess.inward(level, 1),
        guess.inward(level, 2),
        guess.inward(level, -1),
        guess.inward(level, -2),
        inward_maximum,
        inward_minimum,
        guess.running_maximum(level, (-1, -2)),
        mean_inside,
        mean_outside,
        np.arcsinh((2 * level - mean_inside - mean_outside) / np.maximum(mean_inside - mean_outside, 0.15)),
        steepness,
        enclosed(level),
        np.full_like(level, np.log(max(float(steepness[guess.near > 0.2 * guess.near.max()].mean()), 0.1))),
        np.arcsinh(ratio - 1) / 2,
    ]


def tissue_contrast(values: np.ndarray, kind: AnatomyKind | None, lesion_values: np.ndarray) -> np.ndarray:
    """Difference from the lesion's typical value: linear among soft tissues, logarithmic out to air and bone."""
    low, typical, high = quantiles(lesion_values, 0.25, 0.5, 0.75)
    unit = 30.0 if kind == "CT" else max(0.15 * abs(typical), 1e-3 * float(np.abs(values).max()), 1e-20)
    return np.arcsinh((values - np.float32(typical)) / np.float32(np.hypot(unit, 0.5 * (high - low))))


def tissue_log_ratio(contrast: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    bins = to_bins(contrast, -4.5, 4.5, _BINS)
    return log_ratio(bins, inside, outside, _BINS, bandwidth_bins=1.0, floor=1e-3).take(bins)


def describe_tissue(region: Region, guess: Guess) -> list[np.ndarray]:
    """All zero where the anatomical image does not reach."""
    anatomy, kind, seen = region.anatomy, region.anatomy_kind, region.anatomy_seen
    if anatomy is None or seen is None:
        return [np.zeros_like(region.pet)] * _TISSUE_FEATURES
    contrast = tissue_contrast(anatomy, kind, anatomy[guess.core])
    likeness = tissue_log_ratio(contrast, guess.chance**2 * seen, guess.ring * seen) / 2
    contrast /= 2
    is_ct = np.full_like(contrast, kind == "CT")
    mean_inside, mean_outside = guess.local_means(contrast)
    features = [
        contrast,
        smooth(np.abs(contrast), 1.0),
        np.abs(contrast - mean_outside) - np.abs(contrast - mean_inside),
        mean_outside,
        _steepness(contrast),
        likeness,
        smooth(likeness, 1.3),
        guess.inward(likeness, 1),
        guess.inward(likeness, -1),
        guess.running_maximum(-likeness, (1, 2)),
        np.clip(anatomy / 150, -1, 1) * is_ct,
        np.clip(anatomy / 500, -2, 1) * is_ct,
        is_ct,
        1 - is_ct,
    ]
    return features if seen.all() else [feature * seen for feature in features]


def _steepness(field: np.ndarray) -> np.ndarray:
    """The standard deviation around each voxel: a gradient magnitude that also sees thin fascia."""
    mean, mean_square = smooth(np.stack([field, field * field]), 0.8)
    return 3 * np.sqrt(np.maximum(mean_square - mean * mean, 0) + np.float32(1e-4))
