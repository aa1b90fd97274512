"""The outlines that one click could mean: the hot region around it at ever lower levels of uptake.

A fitted network scores them (click.py), so after any change to their features, fit it again.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..image.filters import connected_to, dilate, enclosed, moments, smooth
from ..image.grid import Grid, Volume, bounding_box
from ..image.resample import in_view, sample, thinned
from .densities import quantiles
from .features import background_uptake
from .images import Side
from .modes import basins

_WINDOW_VOXELS = 31  # odd, so that the middle is a voxel
_WIDEST_WINDOW_MM = 700.0
_LEVEL_STEP = 0.84
_LEVELS = 24
_FOOT = 0.35  # of the core's height above the background: where its slopes end


@dataclass(frozen=True, eq=False)
class Window:
    """A cube of PET, smoothed a little."""

    grid: Grid
    uptake: np.ndarray
    filled: np.ndarray
    """With cold cores raised to the level of their rims."""
    seen: np.ndarray

    @staticmethod
    def read(pet: Side, center_lps: np.ndarray, spacing_mm: float, reach_mm: float | None = None) -> "Window":
        view = pet.volume.grid
        grid = view.lattice(center_lps, spacing_mm, reach_mm or spacing_mm * _WINDOW_VOXELS / 2)
        seen = in_view(view, grid)
        # Two or three samples along a voxel's edge keep a wide window as cheap on a fine PET as on a coarse one.
        uptake = np.maximum(smooth(sample(thinned(pet.volume, spacing_mm / 2), grid), 0.45), 0) * (
            seen & ~pet.avoided.on(grid)
        )
        return Window(grid, uptake, enclosed(uptake), seen)

    @cached_property
    def modes(self) -> np.ndarray:
        return basins(self.uptake)

    @cached_property
    def background(self) -> float:
        return background_uptake(self.uptake[::2, ::2, ::2][self.seen[::2, ::2, ::2]])


@dataclass(frozen=True, eq=False)
class Outline:
    """A core above one level, with the slopes that climb to it. Those end at the valley toward any neighbour."""

    mask: Volume
    """A crop of its window."""
    core_mm3: float
    window: Window
    level: float
    peak: float
    background: float
    noise: float
    """The spread of uptake around it."""
    shape: tuple[float, ...]


def find_peak(pet: Side, click_lps: np.ndarray) -> tuple[np.ndarray, float]:
    """The local maximum that a click climbs to, and the uptake at the click."""
    window = Window.read(pet, pet.volume.grid.to_lps(pet.volume.grid.nearest(click_lps)), pet.volume.grid.voxel_mm)
    index = window.grid.nearest(click_lps)
    peak = np.unravel_index(window.modes[index], window.grid.shape)
    return window.grid.to_lps(peak), float(window.uptake[index])


def outlines(pet: Side, peak_lps: np.ndarray) -> Iterator[Outline]:
    """From the peak down, until the region spills into the whole body. The window widens as the region grows."""
    window = Window.read(pet, peak_lps, pet.volume.grid.voxel_mm)
    level = float(window.uptake[window.grid.nearest(peak_lps)])
    anchor = Volume(
        np.ones((1, 1, 1), bool), window.grid.crop(tuple(slice(i, i + 1) for i in window.grid.nearest(peak_lps)))
    )
    for step in [0.94, *[_LEVEL_STEP] * _LEVELS] if level > 0 else []:
        level *= step
        while True:
            held = window.grid.to_index(anchor.grid.to_lps(np.argwhere(anchor.array)[:: anchor.array.size // 200 + 1]))
            seeds = tuple(np.clip(np.rint(held), 0, _WINDOW_VOXELS - 1).astype(int).T)
            mask = connected_to(window.filled >= level, seeds)
            box = bounding_box(mask)
            if all(s.start > 0 and s.stop < n for s, n in zip(box, mask.shape, strict=True)) or not mask.any():
                break
            spacing_mm = 1.6 * window.grid.voxel_mm
            if spacing_mm * _WINDOW_VOXELS > _WIDEST_WINDOW_MM:
                return
            window = Window.read(pet, window.grid.crop(box).corners().mean(axis=0), spacing_mm)
        if not mask.any():
            continue  # the coarser window has blurred the peak below this level
        outline = _measure(window, mask, level)
        if outline is None:
            return
        anchor = Volume(mask, window.grid).crop(box)
        yield outline


def _measure(window: Window, core: np.ndarray, level: float) -> Outline | None:
    low, typical, high, peak = quantiles(window.uptake[core], 0.15, 0.5, 0.85, 1.0)
    foot = min(level, window.background + _FOOT * (high - window.background))
    warm = window.uptake >= foot
    whole = core | (warm & core.ravel().take(window.modes))
    box = bounding_box(whole, margin=3)
    mask, uptake, seen = whole[box], window.uptake[box], window.seen[box]
    close = dilate(mask)
    shell = close & ~mask
    if not shell.any() or seen[shell].mean() < 0.7:
        return None  # bounded more by the end of the scan than by falling uptake
    ring = dilate(close, 2) & ~close & seen
    around = uptake[ring if ring.any() else shell]
    floor = 0.003 * peak
    background = max(background_uptake(around), floor)
    lower, upper = quantiles(around[around >= min(0.4 * background, around.max())], 0.16, 0.75)
    valley = uptake[shell & warm[box]]
    core_voxels = np.count_nonzero(core)

    voxels = np.count_nonzero(mask)
    axes = np.sqrt(5 * np.linalg.eigvalsh(moments(mask)[1] + np.eye(3) / 12))
    radius = np.cbrt(voxels * 3 / (4 * np.pi))
    blurred = smooth(mask, max(round(float(radius) / 2, 1) / 2, 0.5))
    shape = (
        *np.log(np.maximum([low, typical, high, peak, background, upper, uptake[shell].mean()], floor) / level),
        np.log(radius**3 / axes.prod()),  # 0 for an ellipsoid, lower with necks and arms
        np.log(axes[2] / axes[1]),
        np.log(axes[1] / axes[0]),
        blurred[mask].mean(),
        np.mean(uptake[mask] < level),
        np.log(np.count_nonzero(mask & (uptake == dilate(uptake)) & (uptake >= level)) + 1),
        np.log(voxels / core_voxels),
        valley.size / np.count_nonzero(shell),
        np.log(max(valley.mean() if valley.size else foot, floor) / peak),
        np.log(max(foot, floor) / level),
    )
    outline = Volume(mask, window.grid.crop(box))
    return Outline(
        outline, core_voxels * window.grid.voxel_mm3, window, level, peak, background, background - lower, shape
    )


def describe_outlines(ladder: list[Outline]) -> list[np.ndarray]:
    """One array for each feature, with one value for each outline: its own shape, and how it follows the last."""
    size = np.log([o.core_mm3 for o in ladder])
    levels, peaks = np.log([o.level for o in ladder]), np.log([o.peak for o in ladder])
    shapes = np.array([o.shape for o in ladder]).T
    growth = np.minimum(np.diff(size, prepend=size[0] - 1, append=[size[-1] + 1.5, size[-1] + 3]), 1.5)
    before, after, later = growth[:-2], growth[1:-1], growth[2:]
    steadiest = np.minimum.accumulate(np.maximum(before, after))
    solidity = shapes[7]
    return [
        *shapes,
        levels[0] - levels,
        np.minimum(peaks - peaks[0], 2),
        np.minimum(np.diff(peaks, append=peaks[-1]), 1),
        np.minimum(size - size[0], 9) / 3,
        before,
        after,
        later,
        np.append(1.0, before[:-1]),
        steadiest,
        size - size[[int(np.argmin(np.maximum(before, after)[: i + 1])) for i in range(len(size))]],
        np.diff(solidity, prepend=solidity[0]),
        np.diff(solidity, append=solidity[-1] - 0.3),
    ]
