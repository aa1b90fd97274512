"""PET-guided random walk.

U. Bagci et al., Automated computer quantification of breast cancer in small-animal models using PET-guided MR image
co-segmentation, 2013.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg

from ..image.filters import connected_to, dilate, neighbours
from ..image.resample import sample
from .band import outline, soften
from .estimate import estimate
from .features import tissue_contrast
from .images import Images
from .region import Region, Search
from .result import Contours
from .settings import Settings

_BACKGROUND_DIVISOR = 2.5  # the paper's N
_HOTTEST = 0.8
_SURE = 0.9
_BETA = 1.0
_LEAST_WEIGHT = 1e-3


def randomwalk(images: Images, search: Search, settings: Settings) -> Contours:
    region, inside, outside = find_seeds(images, search, settings)
    free = ~inside & ~outside
    level = np.log(np.maximum(region.pet, 0) / max(float(region.pet[inside].mean()), 1e-20) + np.float32(0.2))
    on_pet = [settings.pet_visibility * step for step in _relative_steps(level, free)]
    walks = [on_pet]
    if region.anatomy is not None:
        contrast = tissue_contrast(region.anatomy, region.anatomy_kind, region.anatomy[inside])
        steps = zip(on_pet, _relative_steps(contrast, free), strict=True)
        walks.append([pet + settings.anatomy_visibility * anatomy for pet, anatomy in steps])
    fields = [
        soften(walk([np.exp(-_BETA * step) + _LEAST_WEIGHT for step in steps], inside, outside), region.grid)
        for steps in walks
    ]
    return Contours([outline(side, field) for side, field in zip(images.sides, fields, strict=True)], fields[-1])


def find_seeds(images: Images, search: Search, settings: Settings) -> tuple[Region, np.ndarray, np.ndarray]:
    """The region, and its foreground and background seeds. They come from PET alone."""
    found = estimate(images.without_anatomy(), search)
    region = found.region.around(images, found.log_odds[0] > -2.5, voxels_per_radius=11, margin_radii=0.15)
    likely = sample(found.chance(0), region.grid)
    given_inside, given_outside = region.seeds
    if settings.seeds == "published":
        peak = region.pet[(likely > 0.5) | given_inside].max()
        inside = given_inside | ((region.pet >= _HOTTEST * peak) & (likely > 0.5))
        # Rays in every direction, not in 26: the first cool voxels then form a shell with no gap to leak through.
        outside = ~ndimage.binary_fill_holes(connected_to(inside | (region.pet > peak / _BACKGROUND_DIVISOR), inside))
    else:
        inside, outside = given_inside | (likely > _SURE), ~dilate(likely > 0.5) & (likely < 1 - _SURE)
    inside = inside & ~given_outside
    return region, inside, (outside | given_outside) & ~inside


def _relative_steps(values: np.ndarray, free: np.ndarray) -> list[np.ndarray]:
    """Squared differences along each axis, over their mean where the walk runs: MR has no scale of its own."""
    steps = [np.diff(values, axis=axis) ** 2 for axis in range(3)]
    total = sum(float(step[free[neighbours(axis)[0]]].sum()) for axis, step in enumerate(steps))
    return [step * np.float32(3 * np.count_nonzero(free) / total) if total > 0 else 0 * step for step in steps]


def walk(weights: Sequence[np.ndarray], inside: np.ndarray, outside: np.ndarray, tolerance: float = 1e-4) -> np.ndarray:
    """Each voxel's chance that a walker from it meets a foreground seed first.

    ``weights[axis]`` joins each voxel to the next along that axis.
    """
    free = ~inside & ~outside
    count = np.count_nonzero(free)
    result = inside.astype(np.float32)
    if not count:
        return result
    node = np.cumsum(free).reshape(free.shape) - 1
    degree, pull = np.zeros(free.shape), np.zeros(free.shape)
    rows, columns, values = [], [], []
    for axis, weight in enumerate(weights):
        lower, upper = neighbours(axis)
        both = free[lower] & free[upper]
        for here, there in ((lower, upper), (upper, lower)):
            degree[here] += weight
            pull[here] += weight * inside[there]
            rows.append(node[here][both])
            columns.append(node[there][both])
            values.append(weight[both])
    diagonal = degree[free]
    links = sparse.csr_array((np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))), (count, count))
    laplacian = sparse.diags_array(diagonal) - links
    result[free], _ = cg(laplacian, pull[free], rtol=tolerance, M=sparse.diags_array(1 / diagonal))
    return np.clip(result, 0, 1)
