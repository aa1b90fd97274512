"""What the default costs know about each voxel, given a rough estimate of the lesion.

Every feature is free of the PET's and the MR's scale, and lengths are in working voxels, which follow the lesion's
size. The fitted networks depend on this file: after any change, fit them again (docs/architecture.md).
"""

import numpy as np

from ..image.filters import along_axes, enclosed, interpolation, smooth
from ..image.study import AnatomyKind
from .densities import log_ratio, quantiles, to_bins
from .region import Region

PET_FEATURES, ANATOMY_FEATURES = 16, 14
_BINS = 48
_RAY_STEP = 0.86


class _Rays:
    """Reads a field nearer to the centre, or further out, along each voxel's own ray: a zoom about the centre."""

    def __init__(self, shape: tuple[int, ...], center: np.ndarray) -> None:
        self._zooms = {
            steps: [
                interpolation(c + (np.arange(n) - c) * _RAY_STEP**steps, n) for n, c in zip(shape, center, strict=True)
            ]
            for steps in (-2, -1, 1, 2, 4)
        }

    def inward(self, field: np.ndarray, steps: int) -> np.ndarray:
        return along_axes(field, self._zooms[steps])

    def running_maximum(self, field: np.ndarray, strides: tuple[int, ...]) -> np.ndarray:
        for steps in strides:
            field = np.maximum(field, self.inward(field, steps))
        return field


def describe(region: Region, estimates: np.ndarray, use_pet: bool = True, use_anatomy: bool = True) -> list[np.ndarray]:
    """Feature volumes. ``estimates`` holds each voxel's chance of lying in the PET contour and in the anatomy's."""
    near, far = smooth(estimates, 1.3), smooth(estimates, 3.5)
    weight = estimates[0] + estimates[1]
    center = [
        (weight.sum(axis=others) @ np.arange(n))
        for others, n in zip(((1, 2), (0, 2), (0, 1)), weight.shape, strict=True)
    ]
    rays = _Rays(weight.shape, np.divide(center, weight.sum()))
    rings = (1 - estimates) * (1 - near) * (np.minimum(far / far.max(axis=(1, 2, 3), keepdims=True), 0.1) + 1e-4)

    absent = np.zeros(weight.shape, np.float32)
    features = [*estimates, *near, *far]
    features += _uptake(region.pet, estimates[0], rings[0], rays) if use_pet else [absent] * PET_FEATURES
    if use_anatomy and region.anatomy is not None and region.anatomy_seen is not None:
        seen = region.anatomy_seen
        tissue = _tissue(region.anatomy, region.anatomy_kind, estimates[1] * seen, rings[1] * seen, rays)
        features += tissue if seen.all() else [feature * seen for feature in tissue]
    else:
        features += [absent] * ANATOMY_FEATURES
    return features


def describe_spheres(region: Region) -> list[np.ndarray]:
    search = region.search
    return [
        np.minimum(region.radius_mm / np.float32(search.outer_mm), 1.2),
        np.float32(search.inner_mm) / np.maximum(region.radius_mm, np.float32(search.inner_mm)),
    ]


def background_uptake(values: np.ndarray) -> float:
    """The typical uptake among values from around a lesion, leaving out the air outside the body."""
    (high,) = quantiles(values, 0.75)
    return quantiles(values[values >= min(0.15 * high, high)], 0.5)[0]


def uptake_levels(pet: np.ndarray, estimate: np.ndarray, ring: np.ndarray) -> tuple[float, float, float]:
    """The background, a typical high value in the lesion, and its peak."""
    typical, peak = quantiles(pet[estimate >= 0.5 * estimate.max()], 0.75, 1.0)
    background = background_uptake(pet[ring >= 0.5 * ring.max()])
    return max(background, 0.01 * peak, 1e-4 * float(pet.max()), 1e-20), typical, peak


def _uptake(pet: np.ndarray, estimate: np.ndarray, ring: np.ndarray, rays: _Rays) -> list[np.ndarray]:
    background, typical, peak = uptake_levels(pet, estimate, ring)
    ratio = np.maximum(pet, 0) / np.float32(background)
    linear = np.arcsinh((ratio - 1) * np.float32(2 / max(peak / background - 1, 0.5)))
    log_contrast = float(np.log((max(typical / background, 1.7) + 0.3) / 1.3))
    level = np.arcsinh(np.log((ratio + 0.3) / 1.3) / np.float32(log_contrast))
    inward_maximum, inward_minimum = rays.running_maximum(np.stack([level, -level]), (1, 2, 4))
    return [
        linear,
        level,
        smooth(level, 1.3),
        smooth(level, 3.0),
        rays.inward(level, 1),
        rays.inward(level, 2),
        rays.inward(level, -1),
        rays.inward(level, -2),
        inward_maximum,
        inward_minimum,
        rays.running_maximum(level, (-1, -2)),
        *_local_means(level, estimate, ring),
        _steepness(level),
        enclosed(level),
        np.full_like(level, log_contrast / 2),
    ]


def tissue_contrast(values: np.ndarray, kind: AnatomyKind | None, lesion_values: np.ndarray) -> np.ndarray:
    """Difference from the lesion's typical value: linear among soft tissues, logarithmic out to air and bone."""
    low, typical, high = quantiles(lesion_values, 0.25, 0.5, 0.75)
    unit = 30.0 if kind == "CT" else max(0.15 * abs(typical), 1e-3 * float(np.abs(values).max()), 1e-20)
    return np.arcsinh((values - np.float32(typical)) / np.float32(np.hypot(unit, 0.5 * (high - low))))


def tissue_log_ratio(contrast: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    bins = to_bins(contrast, -4.5, 4.5, _BINS)
    return log_ratio(bins, inside, outside, _BINS, bandwidth_bins=1.0, floor=1e-3).take(bins)


def _tissue(
    anatomy: np.ndarray, kind: AnatomyKind | None, estimate: np.ndarray, ring: np.ndarray, rays: _Rays
) -> list[np.ndarray]:
    contrast = tissue_contrast(anatomy, kind, anatomy[estimate >= 0.5 * estimate.max()])
    likeness = tissue_log_ratio(contrast, estimate * estimate, ring) / 2
    contrast /= 2
    is_ct = np.full_like(contrast, kind == "CT")
    mean_inside, mean_outside = _local_means(contrast, estimate, ring)
    return [
        contrast,
        smooth(np.abs(contrast), 1.0),
        np.abs(contrast - mean_outside) - np.abs(contrast - mean_inside),
        mean_outside,
        _steepness(contrast),
        likeness,
        smooth(likeness, 1.3),
        rays.inward(likeness, 1),
        rays.inward(likeness, -1),
        rays.running_maximum(-likeness, (1, 2)),
        np.clip(anatomy / 150, -1, 1) * is_ct,
        np.clip(anatomy / 500, -2, 1) * is_ct,
        is_ct,
        1 - is_ct,
    ]


def _local_means(field: np.ndarray, estimate: np.ndarray, ring: np.ndarray) -> np.ndarray:
    weights = np.stack([estimate, ring * 10]) + np.float32(1e-5)
    sums = smooth(np.stack([weights * field, weights]), 3.0)
    return sums[0] / sums[1]


def _steepness(field: np.ndarray) -> np.ndarray:
    """The standard deviation around each voxel: a gradient magnitude that also sees thin fascia."""
    mean, mean_square = smooth(np.stack([field, field * field]), 0.8)
    return 3 * np.sqrt(np.maximum(mean_square - mean * mean, 0) + np.float32(1e-4))
