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
    shift, *axes = lps_to_ras(move_points(to_parent, ras_to_lps(np.vstack([np.zeros(3), np.eye(3)]))))
    matrix = np.eye(4)
    matrix[:3] = np.vstack([axes - shift, shift]).T
    node = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", scene.GenerateUniqueName(name))
    node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    return node


def inverse_field(transform: sitk.Transform) -> sitk.Image:
    """Of a displacement field. Views and files take a warp in that direction, and are slow in the other."""
    field = sitk.DisplacementFieldTransform(transform).GetDisplacementField()
    return sitk.InvertDisplacementField(field, 50, 1e-3, 1e-5, True)


def add_warp(scene: Any, name: str, from_parent: sitk.Image) -> Node:
    grid = Grid.of(from_parent)
    vectors = vtk.vtkImageData()
    vectors.SetDimensions(grid.shape[::-1])
    vectors.SetOrigin(lps_to_ras(grid.origin))
    vectors.SetSpacing(grid.spacing[::-1])
    values = lps_to_ras(sitk.GetArrayViewFromImage(from_parent)).reshape(-1, 3)
    vectors.GetPointData().SetScalars(numpy_support.numpy_to_vtk(values, deep=True))
    direction = np.eye(4)
    direction[:3, :3] = lps_to_ras((grid.steps / grid.spacing).T[::-1]).T
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(vectors)
    warp.SetGridDirectionMatrix(slicer.util.vtkMatrixFromArray(direction))
    node = scene.AddNewNodeByClass("vtkMRMLGridTransformNode", scene.GenerateUniqueName(name))
    node.SetAndObserveTransformFromParent(warp)
    return node
