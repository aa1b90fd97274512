"""Scans with a gantry tilt. Slicer gives them sheared axes, and contouring and registration need right angles."""

import numpy as np
import SimpleITK as sitk
import slicer

from ..image.grid import Grid, Volume
from ..image.resample import sample
from . import transform_nodes, volumes
from .nodes import Node
from .sources import ACQUISITION_TRANSFORM, series_frame


def take_out_shear(scan: Node) -> None:
    """Hands the shear to an acquisition transform. No voxel changes its value or its place in the world."""
    grid = volumes.grid_of(scan)
    if (upright := _right_angled(grid)) is grid or series_frame(scan) is not scan:
        return
    name = f"{scan.GetName()} {ACQUISITION_TRANSFORM}"
    shear = transform_nodes.add_linear(scan.GetScene(), name, between_grids(upright, grid))
    shear.SetAndObserveTransformNodeID(scan.GetTransformNodeID())
    with slicer.util.NodeModify(scan):
        volumes.set_grid(scan, upright)
        scan.SetAndObserveTransformNodeID(shear.GetID())


def true_shape(scan: Node) -> Volume:
    """A scan in its series' frame, resampled if it is tilted or uneven."""
    frame = series_frame(scan)
    if frame is not scan:
        scan, original = slicer.vtkMRMLScalarVolumeNode(), scan
        scan.CopyOrientation(original)
        scan.SetAndObserveImageData(original.GetImageData())
        scan.ApplyTransform(frame.GetTransformToParent())
    volume = volumes.volume_of(scan)
    if (upright := _right_angled(volume.grid)) is not volume.grid:
        grid = upright.lattice(volume.grid.corners(), upright.voxel_mm)
        volume = Volume(sample(volume, grid), grid)
    return volume


def between_grids(source: Grid, target: Grid) -> sitk.Transform:
    """Takes each voxel of one grid to the voxel of the same index in another."""
    matrix = target.steps @ np.linalg.inv(source.steps)
    return sitk.AffineTransform(matrix.ravel().tolist(), (target.origin - matrix @ source.origin).tolist())


def _right_angled(grid: Grid) -> Grid:
    """The slices stacked squarely on the first; the grid itself if they are so already."""
    normal = np.cross(grid.steps[:, 1], grid.steps[:, 2])
    across = normal * (normal @ grid.steps[:, 0]) / (normal @ normal)
    if np.linalg.norm(across - grid.steps[:, 0]) < 5e-4 * grid.spacing[0]:
        return grid
    return Grid(grid.shape, grid.origin, np.column_stack([across, grid.steps[:, 1:]]))
