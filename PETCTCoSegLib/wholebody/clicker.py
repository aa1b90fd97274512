"""Contours hot spots as a reader would: a click on each, keeping out of organs and of the lesions so far."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.filters import dilate
from ..image.grid import Grid, Volume, lps_to_ras, paste, union
from ..image.study import Study
from ..lesion.prompts import Click, as_point
from ..lesion.result import Lesion
from .delineate import contour_at, from_mask
from .hills import Hill

_NEAR_MM = 12.0
_LEAST_REMAINDER_ML = 1.0
# A contour this many times its spot has leaked. A clear spot away from organs may be the rim of a necrotic tumour.
_MOST_RATIO, _MOST_RATIO_ALONE, _SLACK_ML = 4.0, 40.0, 10.0
_BY_THRESHOLD = "It has no clear outline, and was contoured by a threshold. It may be larger."


class Clicker:
    """``organs`` are masks on crops of one grid."""

    def __init__(self, study: Study, organs: Sequence[Volume]) -> None:
        self.lesions: list[Lesion] = []
        self._study, self._organs = study, organs
        self._organ_bounds = [organ.grid.bounds() for organ in organs]
        self._lesion_bounds: list[np.ndarray] = []

    def cover(self, hill: Hill, is_clear: bool) -> bool:
        """Click until a spot's core is covered, since one spot can be a chain of nodes. Whether any of it is.

        Where the click leaks, or is refused although the spot ``is_clear``, the spot's core is the lesion.
        """
        reach = hill.mask.grid.bounds()
        organs = [self._organs[index] for index in _near(self._organ_bounds, reach)]
        # Each click pays for every mask that it avoids, so they are joined.
        barred: list[Lesion | sitk.Image] = [reduce(union, organs).to_image()] if organs else []
        ratio = _MOST_RATIO_ALONE if is_clear and not organs else _MOST_RATIO
        most_voxels = 1000 * (ratio * hill.volume_ml + _SLACK_ML) / Grid.of(self._study.pet).voxel_mm3
        left, clicked = hill.core, np.full(3, np.nan)
        while True:
            near = self._lesions_near(reach)
            joined = [_joined(near)] if near else []
            left = _uncovered(left, joined[0]) if joined else left
            is_whole = len(left.uptake) == len(hill.core.uptake)
            is_done = not is_whole and left.volume_ml < max(_LEAST_REMAINDER_ML, 0.1 * hill.core.volume_ml)
            if is_done or np.array_equal(left.peak_lps, clicked):
                return True
            clicked = left.peak_lps
            lesion = self._click(left, [*joined, *barred])
            has_leaked = lesion is not None and np.count_nonzero(Volume.of(lesion.pet_mask).array) > most_voxels
            if lesion is None or has_leaked:
                if not (is_whole and (is_clear or has_leaked)):
                    return not is_whole
                lesion = from_mask(self._study, left.mask, near)
                lesion = replace(lesion, warnings=(*lesion.warnings, _BY_THRESHOLD))
            self._add(lesion)

    def _click(self, spot: Hill, avoid: Sequence[Lesion | sitk.Image]) -> Lesion | None:
        try:
            return contour_at(self._study, Click(as_point(lps_to_ras(spot.peak_lps), "The peak")), avoid)
        except InputError:
            return None

    def _lesions_near(self, bounds: np.ndarray) -> list[Lesion]:
        return [self.lesions[index] for index in _near(self._lesion_bounds, bounds)]

    def _add(self, lesion: Lesion) -> None:
        """A contour can reach farther than its spot, and into a lesion that was not near that."""
        mask = Volume.of(lesion.pet_mask)
        others = self._lesions_near(mask.grid.bounds())
        taken = paste(_pet_masks(others), mask.grid) & mask.array if others else 0
        if np.array_equal(taken, mask.array):
            return
        if np.any(taken):
            lesion = replace(from_mask(self._study, mask, others), warnings=lesion.warnings)
        self.lesions.append(lesion)
        self._lesion_bounds.append(mask.grid.bounds())


def _near(boxes: Sequence[np.ndarray], bounds: np.ndarray) -> list[int]:
    low, high = np.reshape(boxes, (-1, 2, 3)).transpose(1, 0, 2)
    return np.flatnonzero(((low < bounds[1] + _NEAR_MM) & (high > bounds[0] - _NEAR_MM)).all(axis=1)).tolist()


def _pet_masks(lesions: Sequence[Lesion]) -> Volume:
    return reduce(union, (Volume.of(lesion.pet_mask) for lesion in lesions))


def _joined(lesions: Sequence[Lesion]) -> Lesion:
    on_anatomy = [Volume.of(lesion.anatomy_mask) for lesion in lesions if lesion.anatomy_mask is not None]
    return Lesion(_pet_masks(lesions).to_image(), reduce(union, on_anatomy).to_image() if on_anatomy else None)


def _uncovered(hill: Hill, lesion: Lesion) -> Hill:
    """Without the voxels in or beside a lesion."""
    mask = Volume.of(lesion.pet_mask)
    reach = int(np.ceil(3 / mask.grid.voxel_mm))
    mask = mask.padded(reach + 1)
    indices = np.clip(np.rint(mask.grid.to_index(hill.points_lps)).astype(int), 0, np.subtract(mask.grid.shape, 1))
    return hill.part(~dilate(mask.array > 0, reach)[tuple(indices.T)])
