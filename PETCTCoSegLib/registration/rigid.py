"""Rigid registration by mutual information, as Song et al. (IEEE Trans Med Imaging 2013;32:1685) align PET and CT."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ..image.study import Registration
from ..image.transforms import jacobian, move_points, move_points_back
from .fitting import affine, distinctness, fit, match
from .pair import Views
from .search import likely_shifts

MOST_DEGREES = 25.0
"""Both images are in patient coordinates. A fit that turns further has matched unrelated outlines."""
LEAST_DISTINCTNESS = 1.15


def register_rigidly(views: Views) -> Registration:
    coarse, voxel_mm, origin = views.outlines.halved(), views.outlines.voxel_mm, np.zeros(3)
    starts = [affine(np.eye(3), origin, shift) for shift in (origin, *likely_shifts(views.outlines, 3))]
    rough = [fit(coarse, start, sitk.Euler3DTransform(), 5 * voxel_mm, 15, 3000) for start in starts]
    transform = max(rough, key=lambda candidate: match(coarse, candidate).evidence)
    for samples in (8000, 40_000):
        transform = fit(views.enhanced, transform, sitk.Euler3DTransform(), 2.5 * voxel_mm, 15, samples)
    middle = move_points_back(transform, views.outlines.anatomy.grid.corners().mean(axis=0))
    shift_mm = np.linalg.norm(move_points(transform, middle) - middle)
    rotation = Rotation.from_matrix(jacobian(transform, middle))
    degrees = float(np.degrees(rotation.magnitude()))
    result = sitk.Euler3DTransform(middle.tolist(), 0, 0, 0, (move_points(transform, middle) - middle).tolist())
    result.SetMatrix(rotation.as_matrix().ravel().tolist())
    summary = (
        f"The PET was registered rigidly to the anatomy: moved {shift_mm:.1f} mm and turned {degrees:.1f} degrees."
    )
    return Registration(result, summary, _failure(views, result, degrees))


def _failure(views: Views, transform: sitk.Transform, degrees: float) -> str | None:
    if not match(views.outlines, transform).voxels:
        return "The images have too little in common."
    if degrees > MOST_DEGREES:
        return f"The best fit turns the patient by {degrees:.0f} degrees."
    if distinctness(views.details, transform) < LEAST_DISTINCTNESS:
        return "The images' details agree no better at the best fit than beside it."
    return None
