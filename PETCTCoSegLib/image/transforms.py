"""Points and grids under SimpleITK transforms, linear or not."""

import itertools

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..errors import InputError
from .grid import Grid


def move_points(transform: sitk.Transform, points_lps: ArrayLike) -> np.ndarray:
    points = np.asarray(points_lps, float)
    return np.reshape([transform.TransformPoint(point) for point in points.reshape(-1, 3).tolist()], points.shape)


def jacobian(transform: sitk.Transform, point_lps: np.ndarray) -> np.ndarray:
    moved = move_points(transform, point_lps + np.vstack([np.eye(3), -np.eye(3)]))
    return (moved[:3] - moved[3:]).T / 2


def is_identity(transform: sitk.Transform) -> bool:
    corners = ((0.0, 0.0, 0.0), (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
    return transform.IsLinear() and all(transform.TransformPoint(corner) == corner for corner in corners)


def move_outline(transform: sitk.Transform, grid: Grid) -> np.ndarray:
    """Points that span a grid's field of view after the transform."""
    if transform.IsLinear():
        return move_points(transform, grid.corners())
    lattice = itertools.product(*[np.linspace(-0.5, n - 0.5, 5) for n in grid.shape])
    return move_points(transform, grid.to_lps(list(lattice)))


def inverse_over(transform: sitk.Transform, grid: Grid) -> sitk.Transform:
    """The inverse of a transform, valid over a grid that lies where the transform leads."""
    if transform.IsLinear():
        matrix = np.linalg.inv(jacobian(transform, np.zeros(3)))
        return sitk.AffineTransform(matrix.ravel().tolist(), (-matrix @ move_points(transform, np.zeros(3))).tolist())
    spacing_mm = float(np.max(grid.spacing * grid.shape)) / 12
    lattice = grid.lattice(grid.corners(), spacing_mm, spacing_mm)
    targets = lattice.to_lps(np.moveaxis(np.indices(lattice.shape), 0, -1))
    field = sitk.GetImageFromArray(move_points_back(transform, targets) - targets, isVector=True)
    origin, spacing, direction = lattice.sitk_geometry()
    field.SetOrigin(origin)
    field.SetSpacing(spacing)
    field.SetDirection(direction)
    return sitk.DisplacementFieldTransform(field)


def move_points_back(transform: sitk.Transform, targets_lps: np.ndarray) -> np.ndarray:
    """The points that a transform takes to the targets, by Newton steps with the Jacobian at their middle."""
    targets = targets_lps.reshape(-1, 3)
    middle = targets.mean(axis=0)
    source = middle
    for _ in range(3):
        step = np.linalg.inv(jacobian(transform, source))
        source = source + step @ (middle - move_points(transform, source))
    points = source + (targets - middle) @ step.T
    unsettled = np.arange(len(points))
    for iteration in range(40):
        miss = targets[unsettled] - move_points(transform, points[unsettled])
        points[unsettled] += miss @ step.T * (1.0 if iteration < 5 else 0.5)
        unsettled = unsettled[np.abs(miss).max(axis=1) > 0.01]
        if not unsettled.size:
            break
    # A displacement field jumps at the end of its own grid, so some outlying points have no source.
    if unsettled.size > len(points) / 2:
        raise InputError("The transform between PET and anatomy folds over near this lesion. Register them again.")
    return points.reshape(targets_lps.shape)
