"""The organs that say which part of the body is in view. Lengths are those of an adult."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..image.filters import connected_to, dilate, smooth
from ..image.grid import Volume
from .body import COARSE_MM, Body

# Above the middle of the liver.
_BRAIN_MM, _NECK_MM, _DOME_MM = 410.0, 280.0, 62.0


@dataclass(frozen=True, eq=False)
class Organ:
    """``mask`` lies on the body's coarse grid."""

    mask: Volume
    uptake: float

    @cached_property
    def points_lps(self) -> np.ndarray:
        return self.mask.grid.to_lps(np.argwhere(self.mask.array))

    @cached_property
    def center_lps(self) -> np.ndarray:
        return self.points_lps.mean(axis=0)


@dataclass(frozen=True, eq=False)
class Blob:
    """Where an organ without a clear outline most likely is, and the median uptake there."""

    center_lps: np.ndarray
    uptake: float


@dataclass(frozen=True, eq=False)
class Landmarks:
    body: Body
    brain: Organ | None
    """Only if it takes up tracer."""
    liver: Organ | None
    liver_height_mm: float | None
    """The S coordinate of the liver's middle, even if that is out of view."""

    @staticmethod
    def of(body: Body) -> Landmarks:
        liver = _liver(body) or _dome_of_liver(body)
        brain = _brain(body, liver)
        narrow = body.axes_mm[0][body.is_head]
        height_mm = None
        if liver is not None:
            height_mm = float(liver.center_lps[2])
            if liver.mask.array[0].any():  # the scan ends within it
                height_mm = min(height_mm, float(liver.points_lps[:, 2].max()) - _DOME_MM)
        elif brain is not None:
            height_mm = float(brain.points_lps[:, 2].min()) + 55 - _BRAIN_MM
        elif len(narrow) >= 5:
            height_mm = float(np.percentile(narrow, 5)) - _NECK_MM
        return Landmarks(body, brain, liver, height_mm)

    @cached_property
    def kidneys(self) -> list[Blob]:
        return [blob for side in (-1, 1) if (blob := self.blob((68 * side, 35, -72), (24, 32, 48), (14, 14, 26)))]

    def blob(self, expected_mm: ArrayLike, spread_mm: ArrayLike, sigma_mm: ArrayLike) -> Blob | None:
        """The best match to a blob of a size, near a place. All are left, back and up from the liver's level."""
        if self.liver_height_mm is None:
            return None
        body, (left, back, up) = self.body, self.body.offsets_mm
        expected, spread = np.add(expected_mm, (0, 0, self.liver_height_mm)), np.asarray(spread_mm)
        slices = np.flatnonzero(np.abs(up.ravel() - expected[2]) < 3 * spread[2])
        if not slices.size or np.abs(up - expected[2]).min() > 1.5 * spread[2]:
            return None
        slab = slice(slices[0], slices[-1] + 1)
        part = body.coarse.crop((slab, *(slice(0, n) for n in body.coarse.grid.shape[1:])))
        # On a log scale, so that a small and very hot lesion does not outweigh a whole organ.
        uptake = np.log1p(part.array / (2 * body.tissue))
        sigma = np.asarray(sigma_mm)[::-1] / COARSE_MM
        score = smooth(uptake, sigma) - 0.8 * smooth(uptake, sigma + 2.5)
        for offsets, mean, width in zip((left, back, up), expected, spread, strict=True):
            score = score * np.exp(-0.5 * ((offsets[slab] - mean) / width) ** 2).astype(np.float32)
        center = part.grid.to_lps(np.unravel_index(score.argmax(), score.shape))
        return Blob(center, float(np.median(part.array[part.grid.box_around(center, 16)])))


def _brain(body: Body, liver: Organ | None) -> Organ | None:
    """A wide, hot mass at the top of the head. Below its widest slice it only shrinks, so nodes stay out of it."""
    uptake, (left, _, _) = body.coarse.array, body.offsets_mm
    central = np.abs(left) < 80
    occupied = np.flatnonzero((body.inside & (np.abs(left) < 30)).sum(axis=(1, 2)) > 20)
    if not occupied.size:
        return None
    # Thick arms beside the head hide its shape, and hands above it hide its top.
    is_high = body.is_head if liver is None else body.axes_mm[0] > liver.points_lps[:, 2].max() + 180
    is_top = np.arange(len(uptake)) > occupied[-1] - 130 / COARSE_MM
    head = central & (is_high | (is_top & ndimage.maximum_filter1d(body.is_narrow, 5)))[:, None, None]
    warm = head & (uptake > 4.5 * body.tissue)
    if warm.sum(axis=(1, 2)).max() * COARSE_MM**2 < 2000:
        return None
    level = float(np.percentile(uptake[warm], 70))
    hot = central & (uptake > max(0.4 * level, 3 * body.tissue))
    areas = (hot & head).sum(axis=(1, 2))
    widest = int(np.flatnonzero(areas >= 0.9 * areas.max())[-1])
    # Salivary glands and nodes lie at the sides; the brain crosses the midline.
    least_mm2 = 1800 if widest >= len(uptake) - 2 else 4500  # the scan may end just within it
    if areas[widest] * COARSE_MM**2 < least_mm2 or (hot & (np.abs(left) < 25))[widest].sum() < 0.25 * areas[widest]:
        return None
    mask = hot.copy()
    mask[:widest] = False
    shadow = ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(hot[widest], 3), iterations=2))[3:-3, 3:-3]
    if not is_high[max(widest - 10, 0) :].any() and not _fills_a_skull(body, shadow, widest):
        return None
    mask[widest] |= shadow
    shadow = ndimage.binary_dilation(shadow, iterations=2)
    for index in range(widest - 1, max(widest - int(100 / COARSE_MM), -1), -1):
        mask[index] = ndimage.binary_fill_holes(hot[index]) & ndimage.binary_dilation(mask[index + 1]) & shadow
        if mask[index].sum() * COARSE_MM**2 < 600 or mask[index].sum() > 1.15 * mask[index + 1].sum() + 4:
            mask[index] = False
            break
    return Organ(Volume(mask, body.coarse.grid), level)


def _fills_a_skull(body: Body, shadow: np.ndarray, index: int) -> bool:
    """Without a trunk below, a tumour in a limb looks alike. But a brain is symmetric, and close under the skin."""
    left = body.offsets_mm[0][index, 0]
    section = body.inside[index] & (np.abs(left) < 95)
    mirrored = shadow[:, np.abs(left[:, None] + left).argmin(axis=1)]
    is_symmetric = (shadow & mirrored).sum() > 0.85 * shadow.sum()
    # A limb goes on above the tumour, while the head ends, or is cut within the brain above a neck.
    areas = body.inside.sum(axis=(1, 2))
    has_neck = index >= 12 and areas[index - 12 : index].min() < 0.7 * areas[index]
    ends = areas[-1] < 0.4 * areas[index] or (has_neck and np.median(body.coarse.array[-1][shadow]) > 4 * body.tissue)
    return bool(is_symmetric and ends and shadow.sum() > 0.4 * section.sum())


def _liver(body: Body) -> Organ | None:
    """The largest even plateau right of the midline."""
    uptake, (left, _, _) = body.coarse.array, body.offsets_mm
    floor = -dilate(-uptake)
    raised = np.clip(floor / body.tissue - 1.5, 0, 1) * ((left < -25) & body.is_trunk[:, None, None])
    size = smooth(raised, 3.5)
    seed = np.unravel_index((size * raised).argmax(), size.shape)
    if size[seed] < 0.3:
        return None
    center = body.coarse.grid.to_lps(seed)
    values = uptake[body.coarse.grid.box_around(center, 28)]
    level = float(np.percentile(values[values > 1.5 * body.tissue], 40))
    box = body.coarse.grid.box_around(center, 170)
    core = (floor[box] > 0.68 * level) & (floor[box] < 1.25 * level) & (left[box[0], :, box[2]] < 70)
    core = connected_to(core, core & body.coarse.grid.crop(box).ball(center, 28))
    if core.sum() * COARSE_MM**3 < 100_000:
        return None
    # Near the middle, since with FDG the plateau can run on into the kidney and the heart.
    quartiles = np.percentile(uptake[box][core & body.coarse.grid.crop(box).ball(center, 60)], (25, 50, 75))
    mask = np.zeros(uptake.shape, bool)
    mask[box] = ndimage.binary_fill_holes(dilate(core))
    liver = Organ(Volume(mask, body.coarse.grid), float(quartiles[1]))
    # A bulky tumour is less even, and does not reach from the front of the trunk to its back.
    is_even = quartiles[2] - quartiles[0] < 0.25 * quartiles[1]
    return liver if is_even and np.ptp(liver.points_lps[:, 1]) >= 100 else None


def _dome_of_liver(body: Body) -> Organ | None:
    """Where a scan of the chest just reaches the liver: a disc in the lowest slice, well below the neck."""
    narrow = body.axes_mm[0][body.is_head]
    if len(narrow) < 5 or not 120 < np.percentile(narrow, 5) - body.axes_mm[0][0] < 300:
        return None
    uptake, left = body.coarse.array[:3], body.offsets_mm[0][:3]
    floor = ndimage.minimum_filter(uptake[0], 3) * (left[0] < -35)
    level = float(np.sort(floor, axis=None)[-8])
    mask = np.zeros(body.coarse.grid.shape, bool)
    mask[:3] = connected_to((uptake > 0.55 * level) & (left < 20), (0, *np.unravel_index(floor.argmax(), floor.shape)))
    if level < 2 * body.tissue or mask[0].sum() * COARSE_MM**2 < 2000:
        return None
    return Organ(Volume(mask, body.coarse.grid), float(np.percentile(uptake[0][mask[0]], 80)))
