"""The terms of the co-segmentation energy: ours, and those published by Song et al. (see mincut.py).

Working voxels are cubes whose size follows the lesion's, so one weight serves every voxel and every face.
"""

from dataclasses import dataclass

import numpy as np

from .estimate import estimate
from .features import tissue_contrast
from .images import Images
from .mincut import BoundaryCost, SubGraph
from .network import chance
from .region import Region, Search

_SMOOTHNESS = 0.25
_SETTLED_LOG_ODDS = 4.0  # beyond the pull of all of a voxel's arcs together, so it needs no node
_CONTEXT_SCALE, _CONTEXT_FLOOR = 0.2, 0.1  # the paper's theta and K


@dataclass(frozen=True, eq=False)
class Energy:
    """``graphs`` and ``chances`` follow the order of ``Images.sides``."""

    region: Region
    graphs: list[SubGraph]
    chances: list[np.ndarray]

    @property
    def context(self) -> np.ndarray:
        """Equation 13: differing is cheap where the two images disagree anyway."""
        return _CONTEXT_SCALE * (1 - np.abs(self.chances[0] - self.chances[1])) + _CONTEXT_FLOOR


def default_energy(images: Images, search: Search, use_pet: bool = True) -> Energy:
    found = estimate(images, search, use_pet)
    region, log_odds = found.region, found.log_odds
    lesion = found.masks[0]
    contrasts = [region.pet * np.float32(6 / max(region.pet[lesion].max(), 1e-20))]
    if region.anatomy is not None:
        contrasts.append(tissue_contrast(region.anatomy, region.anatomy_kind, region.anatomy[found.masks[1]]))
    graphs = [
        SubGraph(settle(odds, np.abs(odds) > _SETTLED_LOG_ODDS), edge_cost(contrast, (_SMOOTHNESS,) * 3))
        for odds, contrast in zip(log_odds, contrasts, strict=True)
    ]
    return Energy(region, graphs, list(chance(log_odds)))


def settle(preference: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Turn voxels into seeds of the label that they prefer."""
    return np.where(where, np.copysign(np.float32(np.inf), preference), preference)


def edge_cost(contrast: np.ndarray, weights: tuple[float, ...]) -> BoundaryCost:
    """A cut is cheap across a step in the image. ``weights`` holds one factor for each axis."""
    values = contrast.ravel()
    return lambda axis, a, b: weights[axis] / (1 + (values[a] - values[b]) ** 2)


def published_energy(images: Images, search: Search) -> Energy:
    """Equations 7 to 12 with the paper's weights. docs/methods.md lists the constants that it leaves open."""
    region = Region.of_search(images, search, voxels_per_radius=20)
    inside, outside = region.seeds
    uptake = region.pet / max(float(region.pet[~outside].max()), 1e-20)
    ramp = (uptake - 0.15) / (0.5 - 0.15)
    hot = np.where(ramp > 1, 1, np.where(ramp < 0, 0, chance((ramp - 0.5) / 0.1)))
    terms = [(2 * hot - 1, hot, _published_boundary(uptake / 0.1, 0.1))]
    if region.anatomy is not None:
        seeds = region.anatomy[inside]
        deviations = (region.anatomy - seeds.mean()) / max(
            float(seeds.std()), 1e-3 * float(np.ptp(region.anatomy)), 1e-20
        )
        as_lesion = np.minimum(deviations**2, _MAXIMUM_COST)
        preference = (_unlikelihood(deviations**2) - as_lesion) * region.anatomy_seen
        terms.append((preference, 1 - as_lesion / _MAXIMUM_COST, _published_boundary(deviations, 5.0)))
    graphs = [
        SubGraph(np.where(inside, np.inf, np.where(outside, -np.inf, preference)), boundary)
        for preference, _, boundary in terms
    ]
    return Energy(region, graphs, [likely for _, likely, _ in terms])


_MAXIMUM_COST = 1.0


def _published_boundary(scaled: np.ndarray, weight: float) -> BoundaryCost:
    values = scaled.ravel()
    return lambda axis, a, b: weight * _unlikelihood((values[a] - values[b]) ** 2 / (2 * 0.5**2))


def _unlikelihood(exponent: np.ndarray) -> np.ndarray:
    """-log(1 - exp(-x)), capped: it is infinite at zero."""
    return -np.log(np.maximum(-np.expm1(-exponent), np.exp(-_MAXIMUM_COST)))
