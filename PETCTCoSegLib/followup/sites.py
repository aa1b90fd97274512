"""What the other scan shows at a lesion's place. A missing contour is no proof that a lesion is absent."""

from collections.abc import Callable

import numpy as np

from ..image.filters import dilate
from ..image.grid import Volume, some_points
from ..measure.indices import values_around

_STANDS_OUT = 1.5  # times the hotter part of its surroundings
_UNCHANGED = 0.7  # PERCIST takes a fall of less than 30% for no change
_LEAST_SCANNED = 0.9


def is_scanned(mask: Volume, other_pet: Volume, move: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Whether the other PET has data for nearly all of a lesion. Slices of zeros are padding."""
    points, pet = move(some_points(mask)), other_pet.upright()
    heights = np.rint(pet.grid.to_index(points[pet.grid.contains(points)])[:, 0]).astype(int)
    slices, counts = np.unique(np.clip(heights, 0, pet.grid.shape[0] - 1), return_counts=True)
    return bool(counts[[pet.array[index].any() for index in slices]].sum() >= _LEAST_SCANNED * len(points))


def surroundings(pet: Volume, mask: Volume) -> float:
    """Far enough out that a lesion's own blur is not taken for them."""
    wide = mask.padded(2)
    around = values_around(pet, Volume(dilate(wide.array, 2), wide.grid))
    return float(np.percentile(around, 90)) if around.size else np.inf


def shows_lesion(site_peak: float, around_site: float, lesion: tuple[float, float] | None) -> bool:
    """``lesion`` is its peak and its surroundings where it is contoured, in this scan's values, if they compare.

    Those tell a lesion that has outgrown the site, and so has become the site's surroundings.
    """
    own_peak, around_lesion = lesion or (np.inf, np.inf)
    return site_peak > _STANDS_OUT * min(around_site, around_lesion) or site_peak >= _UNCHANGED * own_peak
