"""The default regional costs: each voxel's log-odds of being lesion, on PET and on the anatomy.

Three passes run coarse to fine. Each describes the voxels relative to the last estimate, on a grid fitted to it.
"""

from dataclasses import dataclass

import numpy as np

from ..image.filters import connected_to
from ..image.grid import Volume
from ..image.resample import sample
from . import network
from .features import describe, describe_spheres
from .images import Images
from .region import Region, Search

PASSES = ("rough", "closer", "fine")
CERTAIN = 12.0
_VOXELS_PER_RADIUS = {"rough": 11.0, "closer": 5.5, "fine": 8.0}
_MARGIN_RADII = {"closer": 0.7, "fine": 0.4}


@dataclass(frozen=True, eq=False)
class Estimate:
    region: Region
    log_odds: np.ndarray
    """For the PET contour, then for the anatomy's."""

    @property
    def masks(self) -> np.ndarray:
        return self.log_odds > 0


def estimate(
    images: Images, search: Search, use_pet: bool = True, use_anatomy: bool = True, passes: tuple[str, ...] = PASSES
) -> Estimate:
    current = None
    for name in passes:
        region, features = prepare(name, images, search, current, use_pet, use_anatomy)
        current = conclude(region, network.fitted()[name](features))
    assert current is not None
    return current


def prepare(
    name: str, images: Images, search: Search, last: Estimate | None, use_pet: bool, use_anatomy: bool
) -> tuple[Region, list[np.ndarray]]:
    """The region and the features of one pass."""
    if last is None:
        region = Region.of_search(images, search, _VOXELS_PER_RADIUS[name])
        chances = np.stack([region.seeds[0]] * 2, dtype=np.float32)
    else:
        likely = (last.log_odds > -0.7).any(axis=0)
        region = last.region.around(images, likely, _VOXELS_PER_RADIUS[name], _MARGIN_RADII[name])
        padded = [Volume(network.chance(odds), last.region.grid).padded() for odds in last.log_odds]
        chances = np.maximum([sample(volume, region.grid) for volume in padded], region.seeds[0])
    return region, describe(region, chances, use_pet, use_anatomy) + describe_spheres(region)


def conclude(region: Region, log_odds: np.ndarray) -> Estimate:
    """Obey the seeds, and drop likely voxels that are cut off from them."""
    inside, outside = region.seeds
    log_odds = np.clip(log_odds, -CERTAIN, CERTAIN)
    log_odds[:, inside], log_odds[:, outside] = CERTAIN, -CERTAIN
    likely = (log_odds > -0.7).any(axis=0)
    log_odds[:, likely & ~connected_to(likely, inside)] = -3.0
    return Estimate(region, log_odds)
