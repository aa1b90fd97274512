"""One run of SimpleITK's optimiser on Mattes's mutual information."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from ..image.grid import Grid, Volume, bounding_box
from ..image.resample import in_view, sample
from ..image.transforms import jacobian, move_points
from .pair import Pair

_BINS = 24
_LEVELS = 8
FEWEST_VOXELS = 200


@dataclass(frozen=True)
class Match:
    """How well two images agree where they overlap."""

    voxels: int
    information: float
    """Mutual information for each voxel, in nats."""

    @property
    def evidence(self) -> float:
        return self.voxels * self.information


def fit(
    pair: Pair,
    start: sitk.Transform,
    model: sitk.Transform,
    reach_mm: float,
    iterations: int,
    samples: int,
    region: np.ndarray | None = None,
) -> sitk.Transform:
    """``start``, which is linear, after the correction of ``model``'s kind that best aligns the PET's ``region``.

    The optimiser takes no parameter scales, so it works in a space whose origin is the region's middle and whose unit
    is its radius. There a radian, a unit of strain and a unit of shift move its voxels about equally far.
    """
    pet, anatomy = pair.pet, pair.anatomy
    used = in_view(anatomy.grid, pet.grid, start) & (True if region is None else region)
    if np.count_nonzero(used) < FEWEST_VOXELS:
        return start
    mask = Volume(used, pet.grid).trimmed()
    points = mask.grid.to_lps(np.argwhere(mask.array))
    center, radius = points.mean(axis=0), float(np.sqrt(2 / 3 * points.var(axis=0).sum()))
    matrix, moved_center = jacobian(start, center), move_points(start, center)
    near = anatomy.crop(anatomy.grid.box_around(move_points(start, mask.grid.corners()), 2 * reach_mm))
    back = np.linalg.inv(matrix)

    def scaled(grid: Grid, origin: np.ndarray, turn: np.ndarray) -> Grid:
        return Grid(grid.shape, turn @ (grid.origin - origin) / radius, turn @ grid.steps / radius)

    fixed_grid = scaled(mask.grid, center, np.eye(3))
    fixed = Volume(pet.array[bounding_box(used)], fixed_grid)
    moving = _extended(near, reach_mm)
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(_BINS)
    method.SetMetricFixedMask(Volume(mask.array, fixed_grid).to_image())
    method.SetMetricSamplingStrategy(method.NONE if samples >= len(points) else method.RANDOM)
    method.SetMetricSamplingPercentage(min(samples / len(points), 1.0), seed=1)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    bound = reach_mm / radius
    if any(model.GetParameters()):  # an affine matrix: L-BFGS-B has only one pair of bounds for all parameters
        method.SetOptimizerAsRegularStepGradientDescent(bound / 6, bound / 200, iterations, 0.6, 1e-9)
    else:
        method.SetOptimizerAsLBFGSB(1e-5, iterations, 10, 2 * iterations, 1e10, -bound, bound)
    method.SetNumberOfWorkUnits(1)  # more of them add up in another order, and the result would depend on the machine
    method.SetInitialTransform(model, inPlace=True)
    method.Execute(fixed.to_image(), Volume(moving.array, scaled(moving.grid, moved_center, back)).to_image())
    origin = np.zeros(3)
    return affine(matrix @ jacobian(model, origin), center, moved_center + matrix @ move_points(model, origin) * radius)


def affine(matrix: np.ndarray, point_lps: np.ndarray, moved_lps: np.ndarray) -> sitk.Transform:
    """The transform with this matrix that takes one point to the other."""
    return sitk.AffineTransform(matrix.ravel().tolist(), (moved_lps - point_lps).tolist(), point_lps.tolist())


def match(pair: Pair, transform: sitk.Transform, region: np.ndarray | None = None) -> Match:
    pet, anatomy = pair.pet, pair.anatomy
    used = in_view(anatomy.grid, pet.grid, transform) & (True if region is None else region)
    if np.count_nonzero(used) < FEWEST_VOXELS:
        return Match(0, 0.0)
    mask = Volume(used, pet.grid).trimmed()
    uptake = pet.array[bounding_box(used)]
    tissue = sample(anatomy, mask.grid, transform)
    a, b = (np.minimum(values[mask.array] * _LEVELS, _LEVELS - 1).astype(int) for values in (uptake, tissue))
    joint = np.bincount(a * _LEVELS + b, minlength=_LEVELS**2).reshape(_LEVELS, _LEVELS) / len(a)
    independent = joint.sum(axis=0) * joint.sum(axis=1)[:, None]
    information = np.sum(joint[joint > 0] * np.log(joint[joint > 0] / independent[joint > 0]))
    return Match(int(mask.array.sum()), float(information))


def distinctness(details: Pair, transform: sitk.Transform, region: np.ndarray | None = None) -> float:
    """How many times better the details agree here than a little to the side. Near 1, they agree only by chance."""
    origin = np.zeros(3)
    matrix, moved = jacobian(transform, origin), move_points(transform, origin)
    steps = 2.5 * details.voxel_mm * np.vstack([np.eye(3), -np.eye(3)])
    aside = [match(details, affine(matrix, origin, moved + step), region).information for step in steps]
    return match(details, transform, region).information / max(float(np.median(aside)), 1e-9)


def _extended(volume: Volume, margin_mm: float) -> Volume:
    """Edge values continue outward. Otherwise samples drop out as the image moves, and the metric jumps."""
    border = np.ceil(margin_mm / volume.grid.spacing).astype(int)
    grid = volume.grid.crop(tuple(slice(-b, n + b) for b, n in zip(border.tolist(), volume.grid.shape, strict=True)))
    return Volume(np.pad(volume.array, np.column_stack([border, border]), mode="edge"), grid)
