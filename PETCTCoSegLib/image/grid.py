"""Where voxels lie. Indices are in numpy's axis order (slice, row, column); points are LPS millimetres."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, DTypeLike

Box = tuple[slice, ...]


def ras_to_lps(points: ArrayLike) -> np.ndarray:
    """Users' points, as Slicer shows them, in the frame of SimpleITK and DICOM."""
    return np.asarray(points, dtype=float) * (-1.0, -1.0, 1.0)


lps_to_ras = ras_to_lps  # the flip is its own inverse


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxel ``index`` has its centre at ``origin + steps @ index``."""

    shape: tuple[int, ...]
    origin: np.ndarray
    steps: np.ndarray

    @staticmethod
    def of(image: sitk.Image | Volume) -> Grid:
        if isinstance(image, Volume):
            return image.grid
        steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        return Grid(image.GetSize()[::-1], np.array(image.GetOrigin()), steps[:, ::-1])

    @cached_property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.steps, axis=0)

    @cached_property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.steps)))

    @cached_property
    def voxel_mm(self) -> float:
        """The edge of a cube with the voxel's volume."""
        return float(np.cbrt(self.voxel_mm3))

    @cached_property
    def _inverse_steps(self) -> np.ndarray:
        return np.linalg.inv(self.steps)

    def to_lps(self, indices: ArrayLike) -> np.ndarray:
        return np.asarray(indices) @ self.steps.T + self.origin

    def to_index(self, points_lps: ArrayLike) -> np.ndarray:
        """Fractional indices. Rounded, or the last bits of the origin would decide ties, and with them voxels."""
        return ((np.asarray(points_lps) - self.origin) @ self._inverse_steps.T).round(8)

    def nearest(self, point_lps: ArrayLike) -> tuple[int, ...]:
        """The voxel of this grid that is closest to a point."""
        index = np.clip(np.rint(self.to_index(point_lps)), 0, np.subtract(self.shape, 1))
        return tuple(int(i) for i in index)

    def contains(self, points_lps: ArrayLike) -> np.ndarray:
        index = self.to_index(points_lps)
        return np.all((index >= -0.5) & (index <= np.subtract(self.shape, 0.5)), axis=-1)

    def corners(self) -> np.ndarray:
        """The eight outer corners of the field of view."""
        return self.to_lps(list(itertools.product(*[(-0.5, n - 0.5) for n in self.shape])))

    def bounds(self) -> np.ndarray:
        """The lowest and the highest coordinates of the field of view."""
        corners = self.corners()
        return np.stack([corners.min(axis=0), corners.max(axis=0)])

    def box_around(self, points_lps: ArrayLike, margin_mm: float = 0.0) -> Box:
        """The voxels that the points' bounding box touches, with a margin; empty where it misses the grid."""
        index = np.atleast_2d(self.to_index(points_lps))
        margin = margin_mm / self.spacing + 0.5 - 1e-6
        start = np.clip(np.ceil(index.min(axis=0) - margin), 0, self.shape)
        stop = np.clip(np.floor(index.max(axis=0) + margin) + 1, start, self.shape)
        return tuple(slice(int(a), int(b)) for a, b in zip(start, stop, strict=True))

    def crop(self, box: Box) -> Grid:
        return Grid(tuple(s.stop - s.start for s in box), self.to_lps([s.start for s in box]), self.steps)

    def lattice(self, points_lps: ArrayLike, spacing_mm: float, margin_mm: float = 0.0) -> Grid:
        """Cubic voxels along this grid's axes, centred on the points' bounding box and covering it."""
        axes = self.steps / self.spacing
        along = np.atleast_2d(points_lps) @ np.linalg.inv(axes).T
        low, high = along.min(axis=0) - margin_mm, along.max(axis=0) + margin_mm
        shape = np.maximum(np.ceil((high - low) / spacing_mm - 1e-3), 2).astype(int)
        first = (low + high - (shape - 1) * spacing_mm) / 2
        return Grid(tuple(shape.tolist()), axes @ first, axes * spacing_mm)

    def distance_to(self, point_lps: ArrayLike) -> np.ndarray:
        """Each voxel's distance from a point, in millimetres."""
        across, within = self._squared_distances(point_lps)
        return np.sqrt(across + within)

    def ball(self, center_lps: ArrayLike, radius_mm: float) -> np.ndarray:
        across, within = self._squared_distances(center_lps)
        return within <= np.float32(radius_mm**2) - across

    def _squared_distances(self, point_lps: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Across slices, and within one."""
        center = self.to_index(point_lps)
        k, j, i = np.ix_(*[(np.arange(n) - c) * s for n, c, s in zip(self.shape, center, self.spacing, strict=True)])
        return (k * k).astype(np.float32), (j * j + i * i).astype(np.float32)

    def sitk_geometry(self) -> tuple[list[float], list[float], list[float]]:
        """Origin, spacing and direction, as SimpleITK takes them."""
        direction = (self.steps / self.spacing)[:, ::-1]
        return self.origin.tolist(), self.spacing[::-1].tolist(), direction.ravel().tolist()


@dataclass(frozen=True, eq=False)
class Volume:
    """An array with its place in the patient. Crops share memory with it."""

    array: np.ndarray
    grid: Grid

    @staticmethod
    def of(image: sitk.Image | Volume) -> Volume:
        """A read-only view that keeps ``image`` alive. Slicer's scans come as volumes, which spares their copy."""
        return image if isinstance(image, Volume) else Volume(np.asarray(_Buffer(image)), Grid.of(image))

    def crop(self, box: Box) -> Volume:
        return Volume(self.array[box], self.grid.crop(box))

    def trimmed(self, margin: int = 0) -> Volume:
        """This mask, cropped to its voxels."""
        return self.crop(bounding_box(self.array, margin))

    def padded(self, voxels: ArrayLike = 1) -> Volume:
        """A copy with a border of zeros."""
        border = np.broadcast_to(voxels, 3)
        grid = self.grid.crop(tuple(slice(-b, n + b) for b, n in zip(border.tolist(), self.grid.shape, strict=True)))
        return Volume(paste(self, grid), grid)

    def at(self, point_lps: ArrayLike) -> float:
        """The value of the voxel that holds a point, or 0 outside."""
        return float(self.array[self.grid.nearest(point_lps)]) if self.grid.contains(point_lps) else 0.0

    def reoriented(self, like: np.ndarray) -> Volume:
        """A view whose axes are permuted and flipped to run most nearly along the columns of ``like``."""
        cosines = (like / np.linalg.norm(like, axis=0)).T @ (self.grid.steps / self.grid.spacing)
        order = max(itertools.permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
        signs = np.where(cosines[range(3), order] < 0, -1, 1)
        array = self.array.transpose(order)[tuple(slice(None, None, sign) for sign in signs)]
        steps = self.grid.steps[:, order]
        origin = self.grid.origin + steps @ ((signs < 0) * np.subtract(array.shape, 1))
        return Volume(array, Grid(array.shape, origin, steps * signs))

    def upright(self) -> Volume:
        """The same view whatever order the file stored its axes in."""
        return self.reoriented(np.eye(3)[::-1])

    def to_image(self) -> sitk.Image:
        image = sitk.GetImageFromArray(np.ascontiguousarray(self.array, np.uint8 if self.array.dtype == bool else None))
        return _placed(image, self.grid)


class _Buffer:
    """SimpleITK's own array views dangle once their image is collected."""

    def __init__(self, image: sitk.Image, writable: bool = False) -> None:
        self._image = image
        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], not writable)}


def blank_image(grid: Grid, dtype: DTypeLike) -> tuple[sitk.Image, np.ndarray]:
    """An image of zeros, and a view to fill it through before it is shared. That spares a copy of a whole scan."""
    pixel_type = sitk.GetImageFromArray(np.zeros((1, 1, 1), dtype)).GetPixelID()
    image = _placed(sitk.Image([int(size) for size in grid.shape[::-1]], pixel_type), grid)
    return image, np.asarray(_Buffer(image, writable=True))


def _placed(image: sitk.Image, grid: Grid) -> sitk.Image:
    origin, spacing, direction = grid.sitk_geometry()
    image.SetOrigin(origin)
    image.SetSpacing(spacing)
    image.SetDirection(direction)
    return image


def volume_ml(mask: Volume) -> float:
    return int(np.count_nonzero(mask.array)) * mask.grid.voxel_mm3 / 1000


def some_points(mask: Volume, most: int = 500) -> np.ndarray:
    """An even sample of a mask's voxel centres."""
    voxels = np.argwhere(mask.array)
    return mask.grid.to_lps(voxels[:: len(voxels) // most + 1])


def bounding_box(mask: np.ndarray, margin: int = 0) -> Box:
    """The box of a mask's voxels, with a margin in voxels. That of an empty mask is the first voxel."""
    plane = np.logical_or.reduce(mask)
    used = [np.flatnonzero(line) for line in (mask.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0))]
    if not used[0].size:
        return (slice(0, 1),) * 3
    return tuple(
        slice(max(int(line[0]) - margin, 0), min(int(line[-1]) + 1 + margin, n))
        for line, n in zip(used, mask.shape, strict=True)
    )


def overlap(part: Grid, whole: Grid) -> tuple[Box, Box]:
    """Where two crops of one grid meet: the box in ``part``, and the same voxels in ``whole``."""
    offset = np.rint(whole.to_index(part.origin)).astype(int)
    start = np.clip(offset, 0, whole.shape)
    stop = np.clip(offset + part.shape, start, whole.shape)
    return tuple(map(slice, start - offset, stop - offset)), tuple(map(slice, start, stop))


def paste(volume: Volume, grid: Grid) -> np.ndarray:
    """One crop of a grid on another crop of it, with zeros where they do not meet."""
    array = np.zeros(grid.shape, volume.array.dtype)
    in_volume, in_grid = overlap(volume.grid, grid)
    array[in_grid] = volume.array[in_volume]
    return array


def union(a: Volume, b: Volume) -> Volume:
    """Two masks on crops of one grid, joined on the crop that holds both."""
    offset = np.rint(a.grid.to_index(b.grid.origin)).astype(int)
    start, stop = np.minimum(offset, 0).tolist(), np.maximum(offset + b.grid.shape, a.grid.shape).tolist()
    grid = a.grid.crop(tuple(map(slice, start, stop)))
    joined = paste(a, grid)
    joined[overlap(b.grid, grid)[1]] |= b.array
    return Volume(joined, grid)


def label_map(masks: Sequence[sitk.Image], grid: Grid) -> Volume:
    """Cropped masks as labels 1, 2, ... on the grid that they were cropped from."""
    labels = np.zeros(grid.shape, np.min_scalar_type(len(masks)))
    for label, mask in enumerate(map(Volume.of, masks), start=1):
        in_mask, in_grid = overlap(mask.grid, grid)
        labels[in_grid][mask.array[in_mask] > 0] = label
    return Volume(labels, grid)


def label_planes(masks: Sequence[sitk.Image], grid: Grid) -> Iterator[np.ndarray]:
    """The slices of :func:`label_map`, one at a time."""
    parts: list[list[tuple[int, Box, np.ndarray]]] = [[] for _ in range(grid.shape[0])]
    for label, mask in enumerate(map(Volume.of, masks), start=1):
        in_mask, in_grid = overlap(mask.grid, grid)
        for index, section in enumerate(mask.array[in_mask], start=in_grid[0].start):
            parts[index].append((label, in_grid[1:], section))
    for sections in parts:
        plane = np.zeros(grid.shape[1:], np.min_scalar_type(len(masks)))
        for label, box, section in sections:
            plane[box][section > 0] = label
        yield plane


def overlapping_pairs(masks: Sequence[Volume]) -> Iterator[tuple[int, int]]:
    """The numbers of each two masks, on crops of one grid, that share a voxel; in order."""
    if not masks:
        return
    starts = np.rint(masks[0].grid.to_index([mask.grid.origin for mask in masks])).astype(int)
    stops = starts + [mask.grid.shape for mask in masks]
    for first, mask in enumerate(masks):
        near = ((starts[first + 1 :] < stops[first]) & (stops[first + 1 :] > starts[first])).all(axis=1)
        for second in (np.flatnonzero(near) + first + 1).tolist():
            in_first, in_second = overlap(mask.grid, masks[second].grid)
            if np.logical_and(mask.array[in_first], masks[second].array[in_second]).any():
                yield first, second
