"""Corrections that hold in one part of the image, joined into a smooth transform."""

import itertools
import math
from collections.abc import Callable

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.grid import Grid
from ..image.resample import in_view
from ..image.study import Registration
from ..image.transforms import jacobian, move_points
from .fitting import affine, distinctness, fit, match
from .pair import Pair, Views
from .rigid import CLEAR_DISTINCTNESS

_MOST_BLOCKS = 150
_LEAST_GAIN = 1.03
_MOST_STRAIN = 0.35
_LESION_REACH_VOXELS = 6
_LESION_DISTINCTNESS = 2.3
_STARTS = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])


def refine_locally_affine(views: Views, rigid: Registration, report: Callable[[float], None]) -> Registration:
    """Locally affine and globally smooth, as in Bagci et al. (EJNMMI Res 2013;3:49).

    Overlapping blocks are each fitted by mutual information, and their corrections are blended with Gaussian weights.
    """
    pair = views.enhanced
    shared = in_view(pair.anatomy.grid, pair.pet.grid, rigid.transform) & (views.outlines.pet.array > 0.2)
    points = pair.pet.grid.to_lps(np.argwhere(shared))
    step_mm = max(8 * pair.voxel_mm, math.cbrt(len(points) * pair.pet.grid.voxel_mm3 / _MOST_BLOCKS))
    grid = pair.pet.grid.lattice(points, step_mm / 4, 2 * step_mm)
    nodes = _points(grid)
    # The small constant lets the correction fade to nothing away from the blocks.
    weights, displacement, fitted = np.full((*grid.shape, 1), 0.01), np.zeros(nodes.shape), 0
    centers = _points(pair.pet.grid.lattice(points, step_mm)).reshape(-1, 3)
    for number, center in enumerate(centers):
        report(number / len(centers))
        region = pair.pet.grid.ball(center, step_mm)
        if np.count_nonzero(region & shared) * pair.pet.grid.voxel_mm3 < 0.5 * step_mm**3:
            continue
        weight = np.exp(-2 * (grid.distance_to(center)[..., None] / step_mm) ** 2)
        weights += weight
        correction = _block_correction(views, rigid.transform, center, region)
        if correction is not None:
            strain, shift = correction
            displacement += weight * ((nodes - center) @ strain.T + shift)
            fitted += 1
    displacement /= weights
    largest_mm = np.linalg.norm(displacement, axis=-1).max()
    summary = f"{rigid.summary} Then {fitted} regions were corrected smoothly, by up to {largest_mm:.1f} mm."
    slopes = np.stack(np.gradient(displacement, axis=(0, 1, 2)), axis=-1) @ np.linalg.inv(grid.steps)
    folds = np.linalg.det(np.eye(3) + slopes).min() < 0.3
    failure = "Neighbouring regions disagree so much that tissue would fold." if folds else None
    return Registration(_after_field(rigid.transform, displacement, grid), summary, failure)


def align_locally(
    pet: sitk.Image, anatomy: sitk.Image, center_lps: np.ndarray, radius_mm: float, base: sitk.Transform
) -> Registration:
    """``base``, with the PET shifted onto the anatomy around one lesion. The shift fades out beyond the lesion."""
    pet_grid = Grid.of(pet)
    if np.shape(center_lps) != (3,) or not pet_grid.contains(center_lps):
        raise InputError("The centre of a local alignment must be three numbers that lie inside the PET. Check it.")
    if not 0 < radius_mm < np.ptp(pet_grid.corners(), axis=0).max():
        raise InputError(f"The radius of a local alignment must be positive and within the PET, but is {radius_mm!r}.")
    matrix, target = jacobian(base, center_lps), move_points(base, center_lps)
    if not Grid.of(anatomy).contains(target):
        raise InputError("The lesion lies outside the anatomical image, so there is nothing to align it with.")
    voxel_mm = pet_grid.voxel_mm
    inner_mm, reach_mm = max(radius_mm + 2 * voxel_mm, 4 * voxel_mm), _LESION_REACH_VOXELS * voxel_mm
    cube = np.array(list(itertools.product((-1, 1), repeat=3))) * (inner_mm + 2 * reach_mm)
    views = Views.of(Pair.of(pet, anatomy, (center_lps + cube, target + cube)))
    region = views.enhanced.pet.grid.ball(center_lps, inner_mm)
    best = _best_shift(views, [affine(matrix, center_lps, target + step * reach_mm / 2) for step in _STARTS], region)
    shift = np.linalg.solve(matrix, move_points(best, center_lps) - target)
    length_mm = float(np.linalg.norm(shift))
    failure = None
    if length_mm > reach_mm:
        failure = f"The best fit is {length_mm:.0f} mm away, further than breathing moves a lesion."
    elif distinctness(views.details, best, region) < _LESION_DISTINCTNESS:
        failure = "The anatomy shows nothing here that matches the lesion's shape."
    fade_mm = max(3 * length_mm, 2 * voxel_mm)  # tissue is then compressed by half at most
    grid = pet_grid.lattice(center_lps, min(fade_mm, inner_mm) / 4, inner_mm + 1.25 * fade_mm)
    closeness = np.clip(1 - (grid.distance_to(center_lps)[..., None] - inner_mm) / fade_mm, 0, 1)
    transform = _after_field(base, closeness**2 * (3 - 2 * closeness) * shift, grid)
    return Registration(transform, f"The PET was moved {length_mm:.1f} mm around one lesion.", failure)


def _best_shift(views: Views, starts: list[sitk.Transform], region: np.ndarray) -> sitk.Transform:
    pair = views.enhanced
    fits = [fit(pair, start, "shift", 3 * pair.voxel_mm, 10_000, region) for start in starts]
    return max(fits, key=lambda transform: match(pair, transform, region).evidence)


def _block_correction(
    views: Views, rigid: sitk.Transform, center: np.ndarray, region: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Strain and shift in the PET's frame, unless the block has too little structure to be believed."""
    pair = views.enhanced
    reach_mm = 4 * pair.voxel_mm
    shifted = fit(pair, rigid, "shift", reach_mm, 5000, region)
    back = np.linalg.inv(jacobian(rigid, center))
    needed = _LEAST_GAIN * match(pair, rigid, region).information
    for local in (fit(pair, shifted, "affine", reach_mm, 5000, region), shifted):
        strain = back @ jacobian(local, center) - np.eye(3)
        shift = back @ (move_points(local, center) - move_points(rigid, center))
        if (
            np.linalg.norm(strain, 2) <= _MOST_STRAIN
            and np.linalg.norm(shift) <= reach_mm
            and match(pair, local, region).information > needed
            and distinctness(views.details, local, region) >= CLEAR_DISTINCTNESS
        ):
            return strain, shift
    return None


def _points(grid: Grid) -> np.ndarray:
    return grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))


def _after_field(base: sitk.Transform, displacement: np.ndarray, grid: Grid) -> sitk.Transform:
    field = sitk.GetImageFromArray(displacement.astype(np.float64), isVector=True)
    origin, spacing, direction = grid.sitk_geometry()
    field.SetOrigin(origin)
    field.SetSpacing(spacing)
    field.SetDirection(direction)
    composite = sitk.CompositeTransform([base, sitk.DisplacementFieldTransform(field)])  # the last acts first
    composite.FlattenTransform()
    return composite
