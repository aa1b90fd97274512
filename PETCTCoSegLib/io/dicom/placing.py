"""A structure on the pixels of the original slices."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ...errors import InputError
from ...image.grid import Grid, Volume, volume_ml
from ...image.structure import Structure
from ...image.transforms import inverse_over, move_outline, move_points
from .stack import Stack

_NOTABLE_VOLUME_CHANGE = 0.1
_MOST_PROBES = 20_000


@dataclass(frozen=True, eq=False)
class Placed:
    structure: Structure
    pixels: np.ndarray
    """A box of the stack's slices, rows and columns."""
    start: tuple[int, ...]
    """That box's first slice, row and column."""
    warnings: tuple[str, ...]


def place(structure: Structure, stack: Stack) -> Placed:
    """Each pixel takes the mask's value at its centre, so a mask on the series' own grid stays as it is."""
    mask = _voxels(structure)
    if not mask.array.any():
        raise InputError(f"{structure.name} is empty. Draw it, or leave it out.")
    to_series = structure.to_series or sitk.Transform()
    outline = _outline(to_series, mask.grid, stack)
    ends = np.clip(np.sort(stack.slice_at(outline))[[0, -1]], 0, len(stack.positions) - 1)
    slices = slice(int(ends[0]), int(ends[1]) + 1)
    shifts = (stack.positions[slices] - stack.positions[0]) @ np.linalg.inv(stack.axes)[1:].T @ stack.axes[:, 1:].T
    box = stack.plane(0).box_around((outline[:, None] - shifts).reshape(-1, 3))[1:]
    first = stack.plane(slices.start).crop((slice(0, 1), *box))
    origins = first.origin + stack.positions[slices] - stack.positions[slices.start]
    pixels = np.zeros((len(origins), *first.shape[1:]), bool)
    if pixels.size:
        to_mask = inverse_over(to_series, stack.grid.lattice(outline, stack.grid.voxel_mm))
        image = mask.to_image()
        if stack.is_exact:
            pixels = nearest(image, Grid(pixels.shape, first.origin, first.steps), to_mask)
        else:
            pixels = np.concatenate([nearest(image, Grid(first.shape, at, first.steps), to_mask) for at in origins])
    if not pixels.any():
        raise InputError(
            f"{structure.name} covers no pixel of {stack.series.name}: it lies outside it, or between its slices. "
            "Check that the two belong together, or leave it out."
        )
    start = (slices.start, box[0].start, box[1].start)
    return Placed(structure, pixels, start, tuple(_warnings(structure.name, mask, to_series, pixels, start[0], stack)))


def with_margin_on(structure: Structure, margin_mm: float, stack: Stack) -> Placed:
    """The margin is measured on the series' own grid, as that of a PET is too coarse for it."""
    mask = _voxels(structure)
    to_series = structure.to_series or sitk.Transform()
    outline = _outline(to_series, mask.grid, stack)
    grid = stack.grid.crop(stack.grid.box_around(outline))
    moved = Volume(nearest(mask.to_image(), grid, inverse_over(to_series, grid)), grid)
    return place(Structure(structure.name, moved.to_image()).grown(margin_mm), stack)


def nearest(mask: sitk.Image, plane: Grid, to_mask: sitk.Transform) -> np.ndarray:
    """A mask's value at each voxel centre of a grid."""
    # A hair's shift settles ties between voxels the same way in every slice.
    origin, spacing, direction = Grid(plane.shape, plane.origin + 1e-4, plane.steps).sitk_geometry()
    image = sitk.Resample(mask, plane.shape[::-1], to_mask, sitk.sitkNearestNeighbor, origin, spacing, direction)
    return sitk.GetArrayFromImage(image) > 0


def _voxels(structure: Structure) -> Volume:
    whole = Volume.of(structure.mask).trimmed()
    return Volume(whole.array != 0, whole.grid)


def _outline(to_series: sitk.Transform, grid: Grid, stack: Stack) -> np.ndarray:
    outline = move_outline(to_series, grid)
    if to_series.IsLinear():
        return outline
    bulge_mm = 0.1 * float(np.ptp(outline, axis=0).max())  # between the outline's points
    return stack.grid.lattice(outline, stack.grid.voxel_mm, bulge_mm).corners()


def _warnings(
    name: str, mask: Volume, to_series: sitk.Transform, pixels: np.ndarray, first: int, stack: Stack
) -> list[str]:
    series = stack.series.name
    outside = _share_outside(mask, to_series, stack)
    if outside:
        return [f"{name} is clipped: {max(100 * outside, 0.1):.1f}% of it lies outside {series}."]
    warnings = []
    counts = np.zeros(len(stack.positions))
    counts[first : first + len(pixels)] = pixels.sum(axis=(1, 2))
    if counts[0] or counts[-1]:
        warnings.append(f"{name} reaches the first or last slice of {series}, and may go on beyond it.")
    before_ml = volume_ml(mask)
    after_ml = counts @ np.diff(stack.slab_edges_mm) * stack.pixel_mm.prod() / 1000
    if abs(after_ml / before_ml - 1) > _NOTABLE_VOLUME_CHANGE:
        warnings.append(f"{name} has {before_ml:.3g} mL, but {after_ml:.3g} mL on the pixels of {series}.")
    parts_before, parts_after = (ndimage.label(array, np.ones((3, 3, 3)))[1] for array in (mask.array, pixels))
    if parts_after < parts_before:
        warnings.append(f"{name} has {parts_before} separate parts, but {parts_after} on the pixels of {series}.")
    return warnings


def _share_outside(mask: Volume, to_series: sitk.Transform, stack: Stack) -> float:
    if to_series.IsLinear() and stack.contains(move_outline(to_series, mask.grid)).all():
        return 0.0
    voxels = np.argwhere(mask.array)
    probes = mask.grid.to_lps(voxels[np.linspace(0, len(voxels) - 1, min(len(voxels), _MOST_PROBES)).astype(int)])
    return float(1 - stack.contains(move_points(to_series, probes)).mean())
