"""SimpleITK's transforms, which are in LPS, as Slicer's transform nodes."""

from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util import numpy_support

from ..image.grid import Grid, lps_to_ras, ras_to_lps
from ..image.transforms import move_points
from .nodes import Node


def add_linear(scene: Any, name: str, to_parent: sitk.Transform) -> Node:
    node = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", scene.GenerateUniqueName(name))
    node.SetMatrixTransformToParent(_matrix(to_parent))
    return node


def inverse_field(transform: sitk.Transform) -> sitk.Image:
    """Of a displacement field. Views and files take a warp in that direction, and are slow in the other."""
    field = sitk.DisplacementFieldTransform(transform).GetDisplacementField()
    return sitk.InvertDisplacementField(field, 50, 1e-3, 1e-5, True)


def add_warp(scene: Any, name: str, from_parent: sitk.Image) -> Node:
    node = scene.AddNewNodeByClass("vtkMRMLGridTransformNode", scene.GenerateUniqueName(name))
    node.SetAndObserveTransformFromParent(_warp(from_parent))
    return node


def add_composite(scene: Any, name: str, from_parent: sitk.Transform) -> Node:
    """Of linear parts and displacement fields. They stay apart, so that Slicer can invert and save them."""
    parts, whole = sitk.CompositeTransform(from_parent), vtk.vtkGeneralTransform()
    for part in map(parts.GetNthTransform, range(parts.GetNumberOfTransforms())):
        if part.IsLinear():
            linear = vtk.vtkTransform()
            linear.SetMatrix(_matrix(part))
            whole.Concatenate(linear)
        else:
            warp = _warp(sitk.DisplacementFieldTransform(part).GetDisplacementField())
            warp.SetInterpolationModeToCubic()  # as it will be once it was saved and read
            whole.Concatenate(warp)
    node = scene.AddNewNodeByClass("vtkMRMLTransformNode", scene.GenerateUniqueName(name))
    node.SetAndObserveTransformFromParent(whole)
    return node


def _matrix(linear: sitk.Transform) -> Any:
    shift, *axes = lps_to_ras(move_points(linear, ras_to_lps(np.vstack([np.zeros(3), np.eye(3)]))))
    matrix = np.eye(4)
    matrix[:3] = np.vstack([axes - shift, shift]).T
    return slicer.util.vtkMatrixFromArray(matrix)


def _warp(field: sitk.Image) -> Any:
    grid = Grid.of(field)
    vectors = vtk.vtkImageData()
    vectors.SetDimensions(grid.shape[::-1])
    vectors.SetOrigin(lps_to_ras(grid.origin))
    vectors.SetSpacing(grid.spacing[::-1])
    values = lps_to_ras(sitk.GetArrayViewFromImage(field)).reshape(-1, 3)
    vectors.GetPointData().SetScalars(numpy_support.numpy_to_vtk(values, deep=True))
    direction = np.eye(4)
    direction[:3, :3] = lps_to_ras((grid.steps / grid.spacing).T[::-1]).T
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(vectors)
    warp.SetGridDirectionMatrix(slicer.util.vtkMatrixFromArray(direction))
    return warp
