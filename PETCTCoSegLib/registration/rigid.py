"""Rigid registration by mutual information, as Song et al. (IEEE Trans Med Imaging 2013;32:1685) align PET and CT."""

from collections.abc import Callable

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ..image.study import Registration
from ..image.transforms import jacobian, move_points, move_points_back
from .fitting import affine, distinctness, fit, match
from .pair import Pair, Views
from .search import likely_shifts

_MOST_ROUNDS = 3
_CLOSE_CALL, _TRIES = 0.1, 5
CLEAR_DISTINCTNESS = 1.5
# Both images are in patient coordinates, and a limb may be turned. But unrelated outlines can often be turned until
# they match, so a larger turn needs stronger evidence.
_DEGREES, _DISTINCTNESS_NEEDED = (10, 50), (1.15, CLEAR_DISTINCTNESS)


def register_rigidly(views: Views, report: Callable[[float], None]) -> Registration:
    report(0.3)
    coarse, voxel_mm, origin = views.outlines.halved(), views.outlines.voxel_mm, np.zeros(3)
    starts = [affine(np.eye(3), origin, shift) for shift in (origin, *likely_shifts(views.outlines, 3))]
    report(0.5)
    transform, score = _fitted(views, coarse, starts, 0)
    report(0.7)
    if abs(_margin(transform, score)) < _CLOSE_CALL:  # which the chance of the sample should not decide, either way
        tries = [(transform, score), *(_fitted(views, coarse, starts, seed) for seed in range(1, _TRIES))]
        transform, score = sorted(tries, key=lambda one: _margin(*one))[_TRIES // 2]
    report(0.9)
    if score >= CLEAR_DISTINCTNESS:  # otherwise the body has changed shape, and its fine edges would mislead
        transform = fit(views.edges, transform, "rigid", 2 * voxel_mm, 50_000)
    middle = move_points_back(transform, views.outlines.anatomy.grid.corners().mean(axis=0))
    shift_mm = np.linalg.norm(move_points(transform, middle) - middle)
    rotation = Rotation.from_matrix(jacobian(transform, middle))
    degrees = _degrees(transform)
    result = sitk.Euler3DTransform(middle.tolist(), 0, 0, 0, (move_points(transform, middle) - middle).tolist())
    result.SetMatrix(rotation.as_matrix().ravel().tolist())
    summary = (
        f"The PET was registered rigidly to the anatomy: moved {shift_mm:.1f} mm and turned {degrees:.1f} degrees."
    )
    if score < CLEAR_DISTINCTNESS:
        summary += " The match is weak."
    return Registration(result, summary, _failure(transform, score))


def _fitted(views: Views, coarse: Pair, starts: list[sitk.Transform], seed: int) -> tuple[sitk.Transform, float]:
    """The best fit on one sample of the voxels, and its distinctness."""
    voxel_mm = views.outlines.voxel_mm
    rough = [fit(coarse, start, "rigid", 8 * voxel_mm, 4000, seed=seed) for start in starts]
    best = max(rough, key=lambda candidate: match(coarse, candidate).evidence)
    # Outlines can lead astray where the skin lay differently, so the images' own placement gets a second chance.
    fits = [fit(views.enhanced, start, "rigid", 5 * voxel_mm, 8000, seed=seed) for start in (best, starts[0])]
    transform = max(fits, key=lambda candidate: match(views.enhanced, candidate).evidence)
    for _ in range(_MOST_ROUNDS):  # each round reaches only so far, and then chooses its voxels afresh
        before, transform = transform, fit(views.enhanced, transform, "rigid", 3 * voxel_mm, 25_000, seed=seed)
        if _apart_mm(views, before, transform) < voxel_mm:
            break
    return transform, distinctness(views.details, transform)


def _apart_mm(views: Views, a: sitk.Transform, b: sitk.Transform) -> float:
    """How far two transforms differ at the corners of the smaller image."""
    pet, anatomy = (volume.grid.corners() for volume in (views.outlines.pet, views.outlines.anatomy))
    return min(
        float(np.linalg.norm(move_points(a, points) - move_points(b, points), axis=1).mean())
        for points in (pet, move_points_back(a, anatomy))
    )


def _degrees(transform: sitk.Transform) -> float:
    return float(np.degrees(Rotation.from_matrix(jacobian(transform, np.zeros(3))).magnitude()))


def _margin(transform: sitk.Transform, score: float) -> float:
    return score - float(np.interp(_degrees(transform), _DEGREES, _DISTINCTNESS_NEEDED))


def _failure(transform: sitk.Transform, score: float) -> str | None:
    if _degrees(transform) > _DEGREES[-1]:
        return f"The best fit turns the patient by {_degrees(transform):.0f} degrees."
    if _margin(transform, score) < 0:
        return "The images' details agree hardly better at the best fit than beside it."
    return None
