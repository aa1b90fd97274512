"""The frames of nodes. A node's own frame lies before its transforms; ``None`` stands for the world."""

from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from numpy.typing import ArrayLike
from vtk.util import numpy_support

from ..image.grid import Grid, lps_to_ras, ras_to_lps
from ..lesion.prompts import Point, as_point
from .nodes import Node

MAX_FIELD_POINTS = 1_000_000


def between(source: Node | None, target: Node | None) -> Any:
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(_parent(source), _parent(target), transform)
    return transform


def same_frame(a: Node | None, b: Node | None) -> bool:
    return _parent(a) is _parent(b)


def is_linear(source: Node | None, target: Node | None) -> bool:
    return bool(slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(between(source, target)))


def move(points_ras: ArrayLike, source: Node | None, target: Node | None) -> np.ndarray:
    """Points of one node's frame in another's."""
    array = np.array(points_ras, float)
    points, moved = vtk.vtkPoints(), vtk.vtkPoints()
    points.SetData(numpy_support.numpy_to_vtk(array.reshape(-1, 3), deep=True))
    moved.SetDataTypeToDouble()
    between(source, target).TransformPoints(points, moved)
    return numpy_support.vtk_to_numpy(moved.GetData()).reshape(array.shape).copy()


def point_on(node: Node, world_ras: ArrayLike) -> Point:
    return as_point(move(world_ras, None, node), "The point")


def move_lps(points_lps: ArrayLike, source: Node | None, target: Node | None) -> np.ndarray:
    return ras_to_lps(move(lps_to_ras(points_lps), source, target))


def relation(a: Node | None, b: Node | None) -> tuple:
    """A value that changes whenever the two frames move against each other."""
    return () if same_frame(a, b) else (_chain(a), _chain(b))


def to_sitk(source: Node, target: Node, over: Grid) -> sitk.Transform:
    """The way between two frames, in LPS. A non-linear one is sampled over a grid of the source's frame."""
    if is_linear(source, target):
        shift, *axes = move_lps(np.vstack([np.zeros(3), np.eye(3)]), source, target)
        return sitk.AffineTransform((axes - shift).T.ravel().tolist(), shift.tolist())
    spacing_mm = over.voxel_mm * max(float(np.cbrt(np.prod(over.shape) / MAX_FIELD_POINTS)), 1.0)
    lattice = over.lattice(over.corners(), spacing_mm, 4 * spacing_mm)
    points = lattice.to_lps(np.moveaxis(np.indices(lattice.shape), 0, -1))
    field = sitk.GetImageFromArray(move_lps(points, source, target) - points, isVector=True)
    origin, spacing, direction = lattice.sitk_geometry()
    field.SetOrigin(origin)
    field.SetSpacing(spacing)
    field.SetDirection(direction)
    return sitk.DisplacementFieldTransform(field)


def _parent(node: Node | None) -> Node | None:
    return None if node is None else node.GetParentTransformNode()


def _chain(node: Node | None) -> tuple:
    parent = _parent(node)
    return () if parent is None else (parent.GetID(), parent.GetTransformToParent().GetMTime(), *_chain(parent))
