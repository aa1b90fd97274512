"""Joint likelihood ratio test.

V. Potesil, X. Huang and X. S. Zhou, Automated tumour delineation using joint PET/CT information, 2007.
"""

import numpy as np

from ..errors import InputError
from ..image.filters import connected_to, dilate
from ..image.grid import Volume
from ..image.resample import sample
from .band import outline, soften
from .densities import log_ratio, quantiles, to_bins
from .estimate import PASSES, estimate
from .features import background_uptake
from .images import Images
from .modes import basins, hotter_hills
from .network import chance
from .region import Region, Search, equivalent_radius_mm
from .result import Contours
from .settings import Settings

_LEVEL = 0.4
_SIGMOID_WIDTH = 0.4  # the paper's beta
_PRIOR_SCALE = 0.8
_RING_RADII = 0.6
_ITERATIONS = 3
_BINS = 64
_OUTSIDE_AIR_HU = -950


def likelihood(images: Images, search: Search, settings: Settings) -> Contours:
    if images.anatomy is None and settings.anatomy_only:
        raise InputError("The likelihood's anatomy-only form needs a CT or MR. Load one, or turn that setting off.")
    region = Region.of_search(images, search, voxels_per_radius=22)
    inside, outside = region.seeds
    # Mode-seeking region growing: climb from the seeds to the hottest maximum, then grow down to 40% of it.
    modes = basins(np.where(outside, 0, region.pet))
    reached = modes[inside]
    summit = reached[np.argmax(region.pet.ravel()[reached])]
    peak = max(float(region.pet.ravel()[summit]), 1e-20)
    uptake = region.pet / peak
    hot = uptake >= _LEVEL
    hot_spot = inside | connected_to(hot & ~outside & ~hotter_hills(region.pet, modes, peak), modes == summit)
    pet_odds = (uptake - _LEVEL) / _SIGMOID_WIDTH  # the log of equation 3 over equation 4

    barred = outside | (hot & ~hot_spot)
    fields = [np.where(barred, 0, np.where(inside, 1, chance(10 * pet_odds)))]
    if region.anatomy is not None:
        start = hot_spot
        if settings.start == "default":  # 40% of the maximum misses necrosis and ground glass
            start = inside | (sample(estimate(images, search, passes=PASSES[:2]).chance(1), region.grid) > 0.5)
        fields.append(_joint_test(region, region.anatomy, pet_odds, start, hot & ~hot_spot & ~start, settings))
    return Contours([outline(side, soften(f, region.grid)) for side, f in zip(images.sides, fields, strict=True)])


def _joint_test(
    region: Region,
    anatomy: np.ndarray,
    pet_odds: np.ndarray,
    start: np.ndarray,
    other_hot_spots: np.ndarray,
    settings: Settings,
) -> np.ndarray:
    inside, outside = region.seeds
    ring_voxels = max(round(_RING_RADII * equivalent_radius_mm(Volume(start, region.grid)) / region.grid.voxel_mm), 2)
    tissue = ~other_hot_spots & ~region.barred & ~_air_outside_body(region, anatomy) & region.anatomy_seen
    low, high = quantiles(anatomy[dilate(start, ring_voxels)], 0.01, 0.99)
    bins = to_bins(anatomy, low, high, _BINS)
    guidance = 0 if settings.anatomy_only else pet_odds
    prior = _spatial_log_odds(start) if settings.spatial_prior else 0
    weight = chance(pet_odds)
    lesion = start
    for _ in range(_ITERATIONS):
        ring = dilate(lesion, ring_voxels) & ~lesion & tissue
        tissue_odds = log_ratio(bins, weight * lesion, (1 - weight) * ring, _BINS, bandwidth_bins=2, floor=1e-4)
        log_odds = tissue_odds.take(bins) * region.anatomy_seen + guidance + prior  # equations 5 and 6
        lesion = connected_to(((log_odds > 0) | inside) & ~outside & ~other_hot_spots | inside, inside)
    return np.where((log_odds > 0) == lesion, chance(2 * log_odds), lesion)


def _air_outside_body(region: Region, anatomy: np.ndarray) -> np.ndarray:
    """Lung is nearly as dark as air, but takes up some tracer."""
    dark = anatomy < _OUTSIDE_AIR_HU if region.anatomy_kind == "CT" else anatomy < 0.05 * anatomy.max()
    return dark & (region.pet < 0.5 * background_uptake(region.pet))


def _spatial_log_odds(start: np.ndarray) -> np.ndarray:
    """A Gaussian with the start's centre and shape, against a flat background. Even at its surface."""
    points = np.argwhere(start)
    precision = np.linalg.inv(np.cov(points.T, bias=True) + np.eye(3))
    offsets = np.moveaxis(np.indices(start.shape), 0, -1) - points.mean(axis=0)
    squared = ((offsets @ precision) * offsets).sum(axis=-1)
    return (5 - squared) / (2 * _PRIOR_SCALE**2)  # a solid ellipsoid's surface lies at 5
