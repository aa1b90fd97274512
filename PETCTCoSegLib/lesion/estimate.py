"""The default regional costs: each voxel's log-odds of being lesion, on PET and on the anatomy.

Three passes run coarse to fine. Each describes the voxels relative to the last estimate, on a grid fitted to it.
The PET's network sees PET alone; the anatomy's sees both images.
"""

from dataclasses import dataclass

import numpy as np

from ..image.filters import connected_to
from ..image.grid import Volume
from ..image.resample import sample
from . import network
from .features import Guess, describe_shape, describe_tissue, describe_uptake
from .images import Images
from .region import Region, Search

PASSES = ("rough", "closer", "fine")
SIDES = ("pet", "anatomy")
CERTAIN = 12.0
_POSSIBLE = -0.7
_VOXELS_PER_RADIUS = {"rough": 11.0, "closer": 5.5, "fine": 8.0}
_MARGIN_RADII = {"closer": 1.0, "fine": 0.55}
_EXPECTED_RADIUS = 1.16  # times the geometric mean of the two radii
_VOLUME_SPREAD, _SHIFT_SPREAD = 0.35, 0.7
_SHIFTS = np.linspace(-3, 3, 61, dtype=np.float32)
_BOLDNESS = 1.4  # above 1, since the networks are surer than they should be of a new patient


@dataclass(frozen=True, eq=False)
class Estimate:
    region: Region
    log_odds: np.ndarray
    """One array for each of ``Images.sides``."""

    @property
    def masks(self) -> np.ndarray:
        return self.log_odds > 0

    def chance(self, side: int) -> Volume:
        """One side's chances, falling to zero beyond the region."""
        return Volume(network.chance(self.log_odds[side]), self.region.grid).padded()


def estimate(images: Images, search: Search, use_pet: bool = True, passes: tuple[str, ...] = PASSES) -> Estimate:
    current = None
    for name in passes:
        region, features = prepare(name, images, search, current, use_pet)
        networks = [network.fitted()[f"{side} {name}"] for side in SIDES]
        odds = [
            _for_overlap(region, _decided(region, decide, table))
            for decide, table in zip(networks, features, strict=False)
        ]
        current = conclude(region, odds, use_pet)
    assert current is not None
    return current


def prepare(
    name: str, images: Images, search: Search, last: Estimate | None, use_pet: bool
) -> tuple[Region, list[list[np.ndarray]]]:
    """The region of one pass, and the features for each side's network."""
    if last is None:
        region = Region.of_search(images, search, _VOXELS_PER_RADIUS[name])
        guesses = [Guess(region.seeds[0].astype(np.float32))] * len(images.sides)
    else:
        likely = last.log_odds.max(axis=0) > _POSSIBLE
        region = last.region.around(images, likely, _VOXELS_PER_RADIUS[name], _MARGIN_RADII[name])
        chances = [last.chance(side) for side in range(len(images.sides))]
        guesses = [Guess(np.maximum(sample(chance, region.grid), region.seeds[0])) for chance in chances]
    on_pet = describe_shape(region, guesses[0]) + describe_uptake(region.pet, guesses[0])
    if images.anatomy is None:
        return region, [on_pet]
    from_pet = on_pet if use_pet else [np.zeros_like(region.pet)] * len(on_pet)
    return region, [on_pet, describe_shape(region, guesses[1]) + describe_tissue(region, guesses[1]) + from_pet]


def conclude(region: Region, by_side: list[np.ndarray], use_pet: bool = True) -> Estimate:
    """Obey the seeds, and drop likely voxels that are cut off from them."""
    inside, outside = region.seeds
    chosen = by_side if use_pet else [by_side[1]] * 2
    log_odds = np.clip([odds + _toward_expected_size(region, odds) for odds in chosen], -CERTAIN, CERTAIN)
    log_odds[:, inside], log_odds[:, outside] = CERTAIN, -CERTAIN
    likely = log_odds.max(axis=0) > _POSSIBLE
    log_odds[:, likely & ~connected_to(likely, inside)] = -3.0
    return Estimate(region, log_odds)


def _decided(region: Region, decide: network.Network, features: list[np.ndarray]) -> np.ndarray:
    """Zero at the seeds, where the network's answer would not count."""
    inside, outside = region.seeds
    odds, free = np.zeros(region.grid.shape, np.float32), np.flatnonzero(~inside & ~outside)
    odds.put(free, decide.at(features, free))
    return odds


def _for_overlap(region: Region, log_odds: np.ndarray) -> np.ndarray:
    """Dice is highest if a voxel is taken once its chance exceeds half the Dice expected. Move that point to zero."""
    inside, outside = region.seeds
    chances = np.where(inside, 1, network.chance(log_odds) * ~outside)
    taken = chances > 0.4
    expected_dice = 2 * chances[taken].sum() / (chances.sum() + np.count_nonzero(taken))
    return log_odds + np.float32(_BOLDNESS * np.log(2 / expected_dice - 1))


def _toward_expected_size(region: Region, log_odds: np.ndarray) -> np.float32:
    """The shift of all log-odds that best reconciles them with the size that the spheres suggest.

    Where the images are clear a shift hardly changes the volume, so it stays near zero.
    """
    inside, outside = region.seeds
    free = np.sort(log_odds[~inside & ~outside])
    voxels = np.count_nonzero(inside) + free.size - np.searchsorted(free, -_SHIFTS)
    radius_mm = _EXPECTED_RADIUS * np.sqrt(region.search.inner_mm * region.search.outer_mm)
    surprise = np.log(voxels * region.grid.voxel_mm3 / (4 / 3 * np.pi * radius_mm**3)) / _VOLUME_SPREAD
    # A normal prior on the shift, and Student's t with 5 degrees of freedom on the log volume.
    return _SHIFTS[np.argmin((_SHIFTS / _SHIFT_SPREAD) ** 2 / 2 + 3 * np.log1p(surprise**2 / 5))]
