"""What became of each lesion."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import SimpleITK as sitk

from ..image.filters import dilate
from ..image.grid import Grid, Volume
from ..image.resample import mask_on
from ..image.transforms import inverse_over, move_outline, move_points, move_points_back
from ..measure.indices import peak, values_around
from ..measure.lesion import Figures, centroid_lps, sul_factor
from ..measure.patient import Measurements
from .matching import match

Status = Literal["matched", "merged", "split", "new", "gone", "not contoured", "not scanned"]

_SUMMED = ("pet_volume_ml", "anatomy_volume_ml", "tlg")
_HIGHEST = ("pet_max", "pet_peak", "sul_peak", "pet_diameter_mm", "anatomy_diameter_mm")
COMPARED = (*_SUMMED, *_HIGHEST)
_REACH_MM, _REACH_VOXELS = 10.0, 8  # the lesser, so that a mouse's lesions are not all within reach
_STANDS_OUT = 1.5  # times the hotter part of its surroundings


@dataclass(frozen=True, eq=False)
class Change:
    """One lesion, or several that merged or split. Where a scan has no contour, its peak is that of the bare site."""

    status: Status
    baseline: tuple[int, ...]
    follow_up: tuple[int, ...]
    """Indices into each scan's lesions."""
    before: Figures
    after: Figures
    site: Volume | None = None
    """Where the lesion would be on the PET that has no contour of it."""


def percent_change(before: float | None, after: float | None) -> float | None:
    return None if not before or after is None else 100 * (after / before - 1)


def changes_between(baseline: Measurements, follow_up: Measurements, transform: sitk.Transform) -> list[Change]:
    """``transform`` takes points of the baseline PET to the follow-up PET."""
    first, second = Grid.of(baseline.study.pet), Grid.of(follow_up.study.pet)
    before, after = baseline.masks, follow_up.masks
    carried = [_forward(mask, second, transform) for mask in before]
    changes = []
    for olds, news in match(carried, after, min(_REACH_MM, _REACH_VOXELS * max(first.voxel_mm, second.voxel_mm))):
        was, now = _joined(baseline, olds), _joined(follow_up, news)
        if olds and news:
            status: Status = "merged" if len(olds) > 1 else "split" if len(news) > 1 else "matched"
            changes.append(Change(status, olds, news, was, now))
        elif olds and before[olds[0]].array.any():
            site, center = carried[olds[0]], move_points(transform, centroid_lps(before[olds[0]]))
            status, bare = _at_site(follow_up, site, center, "gone")
            changes.append(Change(status, olds, (), was, bare, None if status == "not scanned" else site))
        elif news and after[news[0]].array.any():
            site, center = (
                _backward(after[news[0]], first, transform),
                move_points_back(transform, centroid_lps(after[news[0]])),
            )
            status, bare = _at_site(baseline, site, center, "new")
            changes.append(Change(status, (), news, bare, now, None if status == "not scanned" else site))
    return changes


def _forward(mask: Volume, whole: Grid, transform: sitk.Transform) -> Volume:
    outline = move_outline(transform, mask.grid)
    back = inverse_over(transform, whole.lattice(outline, whole.voxel_mm, 4 * whole.voxel_mm))
    return mask_on(mask, whole.crop(whole.box_around(outline, whole.voxel_mm)), back)


def _backward(mask: Volume, whole: Grid, transform: sitk.Transform) -> Volume:
    outline = move_points_back(transform, mask.grid.corners())
    return mask_on(mask, whole.crop(whole.box_around(outline, 3 * whole.voxel_mm)), transform)


def _widened(site: Volume) -> Volume:
    """Far enough that a lesion's own blur is not taken for its surroundings."""
    wide = site.padded(2)
    return Volume(dilate(wide.array, 2), wide.grid)


def _joined(scan: Measurements, indices: tuple[int, ...]) -> Figures:
    figures: Figures = {}
    for key in COMPARED:
        values = [value for index in indices if (value := scan.figures[index][key]) is not None]
        figures[key] = (
            None if not values or len(values) < len(indices) else sum(values) if key in _SUMMED else max(values)
        )
    return figures


def _at_site(scan: Measurements, site: Volume, center_lps: np.ndarray, absent: Status) -> tuple[Status, Figures]:
    """A missing contour is no proof that a lesion is absent, so the uptake there decides."""
    pet, figures = Volume.of(scan.study.pet), dict.fromkeys(COMPARED)
    if not pet.grid.contains(center_lps) or not site.array.any():
        return "not scanned", figures
    level, factor, around = peak(pet, site), sul_factor(scan.study), values_around(pet, _widened(site))
    figures |= {"pet_peak": level, "sul_peak": factor and factor * level}
    if around.size and level > _STANDS_OUT * np.percentile(around, 90):
        return "not contoured", figures
    return absent, figures | {"pet_volume_ml": 0.0, "tlg": 0.0}
