"""What became of each lesion."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import SimpleITK as sitk

from ..image.grid import Grid, Volume
from ..image.resample import mask_back, mask_on
from ..image.transforms import inverse_over, move_outline, move_points, move_points_back
from ..measure.indices import peak
from ..measure.lesion import Figures, measured, sul_factor
from ..measure.patient import Measurements
from .matching import match
from .sites import is_scanned, shows_lesion, surroundings

Status = Literal["matched", "merged", "split", "new", "gone", "not contoured", "not scanned"]

_SUMMED = ("pet_volume_ml", "anatomy_volume_ml", "tlg")
_HIGHEST = ("pet_max", "pet_peak", "sul_peak", "pet_diameter_mm", "anatomy_diameter_mm")
COMPARED = (*_SUMMED, *_HIGHEST)
_REACH_MM, _REACH_VOXELS = 10.0, 8  # the lesser, so that a mouse's lesions are not all within reach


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
    cut_off: bool = False
    """One scan ends within the other's contour."""


def percent_change(before: float | None, after: float | None) -> float | None:
    return None if not before or after is None else 100 * (after / before - 1)


def changes_between(
    baseline: Measurements, follow_up: Measurements, transform: sitk.Transform, gain: float | None
) -> list[Change]:
    """``transform`` takes points of the baseline PET to the follow-up PET.

    ``gain`` is the follow-up's value for the uptake that is 1 at baseline. Two tracers have none.
    """
    first, second = Volume.of(baseline.study.pet), Volume.of(follow_up.study.pet)
    before, after = baseline.masks, follow_up.masks
    carried = [_forward(mask, second.grid, transform) for mask in before]
    reach_mm = min(_REACH_MM, _REACH_VOXELS * max(first.grid.voxel_mm, second.grid.voxel_mm))
    changes = []
    for olds, news in match(carried, after, reach_mm):
        if not any(mask.array.any() for mask in (*(before[n] for n in olds), *(after[n] for n in news))):
            continue
        was, now = _joined(baseline, olds), _joined(follow_up, news)
        scanned = all(is_scanned(before[n], second, partial(move_points, transform)) for n in olds) and all(
            is_scanned(after[n], first, partial(move_points_back, transform)) for n in news
        )
        if olds and news:
            status: Status = "merged" if len(olds) > 1 else "split" if len(news) > 1 else "matched"
            changes.append(Change(status, olds, news, was, now, cut_off=not scanned))
            continue
        site = carried[olds[0]] if olds else mask_back(after[news[0]], first.grid, transform)
        if not scanned or not site.array.any():
            changes.append(Change("not scanned", olds, news, was, now))
        elif olds:
            status, now = _at_site(follow_up, site, _as_contoured(baseline, olds[0], gain), "gone")
            changes.append(Change(status, olds, (), was, now, site))
        else:
            status, was = _at_site(baseline, site, _as_contoured(follow_up, news[0], gain and 1 / gain), "new")
            changes.append(Change(status, (), news, was, now, site))
    return changes


def _forward(mask: Volume, whole: Grid, transform: sitk.Transform) -> Volume:
    outline = move_outline(transform, mask.grid)
    back = inverse_over(transform, whole.lattice(outline, whole.voxel_mm, 4 * whole.voxel_mm))
    return mask_on(mask, whole.crop(whole.box_around(outline, whole.voxel_mm)), back)


def _joined(scan: Measurements, indices: tuple[int, ...]) -> Figures:
    figures: Figures = {}
    for key in COMPARED:
        values = [value for index in indices if (value := scan.figures[index][key]) is not None]
        figures[key] = (
            None if not values or len(values) < len(indices) else sum(values) if key in _SUMMED else max(values)
        )
    return figures


def _as_contoured(scan: Measurements, index: int, gain: float | None) -> tuple[float, float] | None:
    if gain is None:
        return None
    around = surroundings(Volume.of(scan.study.pet), measured(scan.study, scan.lesions[index]).mask)
    return gain * (scan.figures[index]["pet_peak"] or 0), gain * around


def _at_site(
    scan: Measurements, site: Volume, lesion: tuple[float, float] | None, absent: Status
) -> tuple[Status, Figures]:
    pet, factor = Volume.of(scan.study.pet), sul_factor(scan.study)
    level = peak(pet, site)
    figures = dict.fromkeys(COMPARED) | {"pet_peak": level, "sul_peak": factor and factor * level}
    if shows_lesion(level, surroundings(pet, site), lesion):
        return "not contoured", figures
    return absent, figures | {"pet_volume_ml": 0.0, "tlg": 0.0}
