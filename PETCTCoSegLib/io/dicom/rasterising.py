"""From planar contours in patient space to a mask on an image's grid."""

from collections import defaultdict

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...image.grid import Grid, Volume
from .. import limits
from . import contours
from .placing import nearest
from .stack import Stack

_IN_PLANE = 0.1
"""Of a slice's thickness: contours are written with few decimals."""
_FLAT_MM = 0.25


def rasterise(
    polygons: list[np.ndarray], grid: Grid, stack: Stack | None = None, thickness_mm: float | None = None
) -> Volume:
    """A crop of ``grid``. Each contour stands for a slab around its plane.

    That is its slice's share of ``stack`` if it lies on one. Otherwise it is ``thickness_mm`` thick, or as thick as
    the contours are apart.
    """
    points = np.concatenate(polygons)
    spans = np.max([np.ptp(grid.to_index(polygon), axis=0) for polygon in polygons], axis=0)
    across = 0 if spans[0] <= _IN_PLANE else int(np.argmin(spans))
    if spans[across] > _IN_PLANE:
        return _oblique(polygons, grid, thickness_mm)
    order = [across, *(axis for axis in range(3) if axis != across)]
    turned = _transposed(grid, order)
    planes = defaultdict(list)
    for polygon in polygons:
        planes[round(float(turned.to_index(polygon)[:, 0].mean()), 2)].append(polygon)
    levels = _merge_close(planes)
    slabs = _slabs(levels, turned, stack if across == 0 else None, thickness_mm)
    box = turned.box_around(points, float(np.ptp(slabs, axis=1).max() * turned.spacing[0]))
    if 0 in turned.crop(box).shape:
        return _empty(grid)
    crop = turned.crop(box)
    mask = np.zeros(crop.shape, bool)
    for index, plane in enumerate(mask, start=box[0].start):
        for level in levels[(slabs[:, 0] < index) & (index <= slabs[:, 1])]:
            plane |= contours.fill([crop.to_index(polygon)[:, 1:] for polygon in planes[level]], plane.shape)
    back = np.argsort(order).tolist()
    return Volume(mask.transpose(back), _transposed(crop, back)).trimmed()


def _transposed(grid: Grid, order: list[int]) -> Grid:
    return Grid(tuple(grid.shape[axis] for axis in order), grid.origin, grid.steps[:, order])


def _empty(grid: Grid) -> Volume:
    return Volume(np.zeros((1, 1, 1), bool), grid.crop((slice(0, 1),) * 3))


def _merge_close(planes: dict[float, list[np.ndarray]]) -> np.ndarray:
    """A hole and its outline must count as one plane, however their depths were rounded."""
    levels: list[float] = []
    for level in sorted(planes):
        if levels and level - levels[-1] < _IN_PLANE / 2:
            planes[levels[-1]] += planes.pop(level)
        else:
            levels.append(level)
    return np.array(levels)


def _slabs(levels: np.ndarray, grid: Grid, stack: Stack | None, thickness_mm: float | None) -> np.ndarray:
    """Where each plane's slab begins and ends, in slices of the grid."""
    if stack is not None:
        depths = grid.to_index(stack.positions)[:, 0]
        own = np.abs(levels[:, None] - depths).argmin(axis=1)
        if np.abs(depths[own] - levels).max() <= _IN_PLANE:
            edges = depths[0] + stack.slab_edges_mm / grid.spacing[0]
            return np.column_stack([edges[own], edges[own + 1]])
    gaps = np.diff(levels)
    on_grid = np.abs(levels - np.rint(levels)).max() <= _IN_PLANE
    evenly_apart = len(gaps) > 2 and np.ptp(gaps) <= _IN_PLANE
    if thickness_mm:
        thickness = thickness_mm / grid.spacing[0]
    elif not gaps.size or (on_grid and not evenly_apart):
        thickness = 1.0  # drawn on this grid: a slice without a contour is empty
    else:
        thickness = float(np.percentile(gaps, 25, method="lower"))
    slabs = levels[:, None] + np.array([-0.5, 0.5]) * thickness
    adjoining = gaps < 1.5 * thickness
    slabs[:-1, 1][adjoining] = slabs[1:, 0][adjoining] = (levels[:-1] + gaps / 2)[adjoining]
    return slabs


def _oblique(polygons: list[np.ndarray], grid: Grid, thickness_mm: float | None) -> Volume:
    """By way of a finer grid that is parallel to the contours."""
    points = np.concatenate(polygons)
    centred = np.concatenate([polygon - polygon.mean(axis=0) for polygon in polygons])
    axes = np.linalg.eigh(centred.T @ centred)[1]
    if np.abs(centred @ axes[:, 0]).max() > _FLAT_MM:
        raise InputError("A structure's contours are not flat and parallel, as if damaged. Export them again.")
    flat = [polygon - np.outer((polygon - polygon.mean(axis=0)) @ axes[:, 0], axes[:, 0]) for polygon in polygons]
    margin_mm = max(thickness_mm or 0, 2 * grid.spacing.max())
    fine = Grid((1, 1, 1), points[0], axes).lattice(points, min(grid.spacing.min(), grid.voxel_mm / 2), margin_mm)
    limits.require_voxels(fine.shape, "structure")
    crop = grid.crop(grid.box_around(points, margin_mm))
    if 0 in crop.shape:
        return _empty(grid)
    mask = rasterise(flat, fine, thickness_mm=thickness_mm).to_image()
    return Volume(nearest(mask, crop, sitk.Transform()), crop).trimmed()
