"""Reading a volume on another grid. Only the part under that grid is touched."""

import numpy as np
import SimpleITK as sitk

from .filters import along_axes, interpolation
from .grid import Grid, Volume
from .transforms import jacobian, move_outline, move_points, move_points_back


def sample(volume: Volume, grid: Grid, to_volume: sitk.Transform | None = None) -> np.ndarray:
    """Interpolate linearly, or average where the grid is coarser. Beyond the volume its edge values continue.

    ``to_volume`` takes points of the grid to the volume's frame.
    """
    if 0 in grid.shape:
        return np.zeros(grid.shape, np.float32)
    if to_volume is not None and to_volume.IsLinear():
        grid, to_volume = _moved(grid, to_volume), None
    if to_volume is None and parallel(volume.grid, grid):
        return _sample_parallel(volume, grid)
    outline = grid.corners() if to_volume is None else move_outline(to_volume, grid)
    box = volume.grid.box_around(outline, float(volume.grid.spacing.max() + grid.spacing.max()))
    if 0 in volume.grid.crop(box).shape:
        box = tuple(slice(i, i + 1) for i in volume.grid.nearest(outline[0]))
    part = volume.crop(box)
    if grid.voxel_mm > 1.5 * part.grid.voxel_mm:
        coarse = part.grid.lattice(part.grid.corners(), grid.voxel_mm / 1.5)
        part = Volume(_sample_parallel(part, coarse), coarse)
    resampler = sitk.ResampleImageFilter()
    origin, spacing, direction = grid.sitk_geometry()
    resampler.SetSize(grid.shape[::-1])
    resampler.SetOutputOrigin(origin)
    resampler.SetOutputSpacing(spacing)
    resampler.SetOutputDirection(direction)
    resampler.SetOutputPixelType(sitk.sitkFloat32)
    resampler.UseNearestNeighborExtrapolatorOn()
    if to_volume is not None:
        resampler.SetTransform(to_volume)
    return sitk.GetArrayFromImage(resampler.Execute(part.to_image()))


def sample_mask(mask: Volume, grid: Grid, to_mask: sitk.Transform | None = None) -> np.ndarray:
    """The share of each voxel of the grid that a mask covers."""
    outline = grid.corners() if to_mask is None else move_outline(to_mask, grid)
    part = mask.crop(mask.grid.box_around(outline, float(mask.grid.spacing.max() + grid.spacing.max())))
    if not part.array.any():
        return np.zeros(grid.shape, np.float32)
    border = np.ceil(grid.spacing.max() / part.grid.spacing).astype(int)
    return sample(Volume(part.array != 0, part.grid).padded(border), grid, to_mask)


def mask_on(mask: Volume, whole: Grid, to_mask: sitk.Transform | None = None) -> Volume:
    """Any mask on a crop of a grid, as far as that reaches. A mask that is smaller than a voxel keeps one.

    With ``to_mask``, which takes points of the grid to the mask's frame, all of the grid is searched: crop it first.
    """
    mask = mask.trimmed()
    box = whole.box_around(mask.grid.corners() if to_mask is None else whole.corners(), whole.voxel_mm)
    if 0 in whole.crop(box).shape:
        return Volume(np.zeros((1, 1, 1), bool), whole.crop((slice(0, 1),) * 3))
    covered = sample_mask(mask.reoriented(whole.steps), whole.crop(box), to_mask)
    return Volume(covered >= min(0.5, max(float(covered.max()), 1e-3)), whole.crop(box))


def mask_back(mask: Volume, whole: Grid, to_mask: sitk.Transform) -> Volume:
    """As :func:`mask_on`, on a grid of any size."""
    outline = move_points_back(to_mask, mask.grid.corners())
    return mask_on(mask, whole.crop(whole.box_around(outline, 3 * whole.voxel_mm)), to_mask)


def on_lattice(crop: Grid, whole: Grid) -> bool:
    """Whether a grid's voxels are voxels of another, continued without end."""
    start = whole.to_index(crop.origin)
    drift = (np.linalg.solve(whole.steps, crop.steps) - np.eye(3)) * crop.shape
    return bool(np.abs(start - np.rint(start)).max() < 1e-2 and np.abs(drift).max() < 1e-2)


def thinned(volume: Volume, spacing_mm: float) -> Volume:
    """A view of every few voxels, up to this far apart."""
    strides = np.maximum(spacing_mm // volume.grid.spacing, 1).astype(int)
    array = volume.array[tuple(slice(None, None, stride) for stride in strides)]
    return Volume(array, Grid(array.shape, volume.grid.origin, volume.grid.steps * strides))


def in_view(view: Grid, grid: Grid, to_view: sitk.Transform | None = None) -> np.ndarray:
    """Which voxels of a grid lie in another's field of view. A non-linear transform is taken at the grid's middle."""
    if to_view is not None:
        grid = _moved(grid, to_view)
    seen = np.ones(grid.shape, bool)
    if view.contains(grid.corners()).all():
        return seen
    indices = np.ix_(*[np.arange(n) for n in grid.shape])
    steps = np.linalg.solve(view.steps, grid.steps)
    for start, row, size in zip(view.to_index(grid.origin), steps, view.shape, strict=True):
        position = start + sum(step * index for step, index in zip(row, indices, strict=True) if abs(step) > 1e-6)
        seen &= (position >= -0.5) & (position <= size - 0.5)
    return seen


def _moved(grid: Grid, transform: sitk.Transform) -> Grid:
    middle = np.subtract(grid.shape, 1) / 2
    center = grid.to_lps(middle)
    steps = jacobian(transform, center) @ grid.steps
    return Grid(grid.shape, move_points(transform, center) - steps @ middle, steps)


def parallel(source: Grid, target: Grid) -> bool:
    drift_voxels = np.abs(np.linalg.solve(source.steps, target.steps)) * target.shape
    return bool((drift_voxels * (1 - np.eye(3))).max() < 1e-2)


def _sample_parallel(volume: Volume, grid: Grid) -> np.ndarray:
    starts = volume.grid.to_index(grid.origin)
    ratios = np.diag(np.linalg.solve(volume.grid.steps, grid.steps))
    box, matrices = [], []
    for start, ratio, count, size in zip(starts.tolist(), ratios.tolist(), grid.shape, volume.grid.shape, strict=True):
        positions = start + ratio * np.arange(count)
        # A little narrower than the step: averages noise without blurring edges more than the grid does.
        width = max(0.75 * abs(ratio), 1.0)
        low, high = sorted((start, start + ratio * (count - 1)))
        first, last = (int(min(max(end, 0), size - 1)) for end in (low - width + 1, high + width))
        stride = max(int(width / 2), 1)
        box.append(slice(first, last + 1, stride))
        matrices.append(interpolation((positions - first) / stride, (last - first) // stride + 1, width / stride))
    return along_axes(volume.array[tuple(box)], matrices)
