"""Between Slicer's volumes and the library's. Everything here is in a node's own frame."""

from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import DTypeLike
from vtk.util import numpy_support

from ..errors import InputError
from ..image.grid import Grid, Volume, lps_to_ras, ras_to_lps
from .i18n import tr as _
from .nodes import Node, present

# As DICOM codes them, and as the PETDICOM extension sets them.
UNIT_CODES = {
    "SUVbw": ("{SUVbw}g/ml", "UCUM", "Standardized Uptake Value body weight"),
    "SUL": ("{SUVlbm}g/ml", "UCUM", "Standardized Uptake Value lean body mass"),
    "Bq/mL": ("Bq/ml", "UCUM", "Becquerels/milliliter"),
}


def is_scan(node: Any) -> bool:
    """Whether a node holds grey values: label maps, vectors and tensors derive from the same class."""
    if type(node) is not slicer.vtkMRMLScalarVolumeNode:
        return False
    image = node.GetImageData()
    return image is not None and image.GetNumberOfPoints() > 0 and image.GetNumberOfScalarComponents() == 1


def require_scan(node: Any, role: str) -> None:
    if not (is_scan(node) and present(node)):
        raise InputError(_("The {role} must be a scalar volume node of the scene, with an image.").format(role=role))


def ijk_to_ras(node: Node) -> np.ndarray:
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def grid_of(node: Node) -> Grid:
    return _grid(ijk_to_ras(node), node.GetImageData().GetExtent())


def volume_of(node: Node) -> Volume:
    """A view of the node's voxels."""
    return Volume(_voxels(node.GetImageData()), grid_of(node))


def stamp(node: Node) -> int:
    """Changes with a node's voxels."""
    image = node.GetImageData()
    return image.GetMTime() if image else 0


def set_grid(node: Node, grid: Grid) -> None:
    node.SetIJKToRASMatrix(_matrix(grid))


def set_volume(node: Node, volume: Volume) -> None:
    set_grid(node, volume.grid)
    slicer.util.updateVolumeFromArray(node, volume.array)


def labelmap_grid(labelmap: Any) -> Grid:
    matrix = vtk.vtkMatrix4x4()
    labelmap.GetImageToWorldMatrix(matrix)
    return _grid(slicer.util.arrayFromVTKMatrix(matrix), labelmap.GetExtent())


def labelmap_volume(labelmap: Any) -> Volume:
    """A view of a vtkOrientedImageData's voxels."""
    return Volume(_voxels(labelmap), labelmap_grid(labelmap))


def empty_labelmap(crop: Grid, whole: Grid) -> Any:
    """A vtkOrientedImageData without voxels. It is indexed as the whole grid, so Slicer never resamples it."""
    start = np.rint(whole.to_index(crop.origin)).astype(int)
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetImageToWorldMatrix(_matrix(whole))
    labelmap.SetExtent(np.column_stack([start, start + crop.shape - 1])[::-1].ravel().tolist())
    return labelmap


def blank_labelmap(crop: Grid, whole: Grid, dtype: DTypeLike = np.uint8) -> Any:
    labelmap = empty_labelmap(crop, whole)
    labelmap.AllocateScalars(numpy_support.get_vtk_array_type(dtype), 1)
    _voxels(labelmap)[:] = 0
    return labelmap


def to_labelmap(mask: Volume, whole: Grid) -> Any:
    labelmap = blank_labelmap(mask.grid, whole)
    _voxels(labelmap)[:] = mask.array
    return labelmap


def pet_units(node: Node) -> str:
    entry = node.GetVoxelValueUnits()
    code = entry.GetCodeValue() if entry else None
    return next((units for units, codes in UNIT_CODES.items() if codes[0] == code), "unknown")


def set_pet_units(node: Node, units: str) -> None:
    """State what a PET's values already are. Nothing is converted."""
    if units != "unknown" and units not in UNIT_CODES:
        raise InputError(_("The units must be unknown or one of {units}.").format(units=", ".join(UNIT_CODES)))
    entry = None
    if units in UNIT_CODES:
        entry = slicer.vtkCodedEntry()
        entry.SetValueSchemeMeaning(*UNIT_CODES[units])
    node.SetVoxelValueUnits(entry)


def sparse_values(node: Node) -> np.ndarray:
    """An even sample of the finite values, whose cost does not grow with the scan."""
    array = volume_of(node).array
    values = array[tuple(slice(None, None, 1 + n // 48) for n in array.shape)].astype(float)
    return np.nan_to_num(values, posinf=0, neginf=0).ravel()


def _voxels(image: Any) -> np.ndarray:
    return numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])


def _grid(ijk_to_ras: np.ndarray, extent: tuple[int, ...]) -> Grid:
    first, last = np.array(extent[::2]), np.array(extent[1::2])
    origin = ras_to_lps(ijk_to_ras[:3] @ (*first, 1))
    return Grid(tuple((last - first + 1)[::-1].tolist()), origin, ras_to_lps(ijk_to_ras[:3, :3].T).T[:, ::-1])


def _matrix(grid: Grid) -> Any:
    matrix = np.eye(4)
    matrix[:3] = lps_to_ras(np.vstack([grid.steps.T[::-1], grid.origin])).T
    return slicer.util.vtkMatrixFromArray(matrix)
