"""One PET onto another. CT is not needed, and the two may be of different tracers."""

from collections.abc import Callable

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.grid import Volume
from ..image.projection import axial_grid
from ..image.resample import in_view, sample, thinned
from ..image.study import Registration
from ..measure.similarity import cw_ssim
from ..registration.fitting import match
from ..registration.local import refine_locally_affine
from ..registration.pair import Pair, Views
from ..registration.rigid import register_rigidly
from ..wholebody.body import SKIN, tissue_level

REGISTRATIONS = ("locally-affine", "rigid", "none")
_MOST_VOXELS = 8e5
# Mutual information of the details, in nats. Simulated scans of one body share 0.1 or more, even with two tracers.
# Real scans of unrelated parts share 0.03 or less.
_LEAST_INFORMATION, _WEAK_INFORMATION = 0.04, 0.1
WEAK_MATCH = (
    "The two scans match weakly. Check that they are of one patient, and that the pictures show the same sites."
)


def reduced(pet: Volume) -> Volume:
    """The body without the air around it, in voxels no finer than registration needs."""
    pet = pet.upright()
    sparse = thinned(pet, _affordable_mm(pet))
    body = Volume(sparse.array > SKIN * tissue_level(sparse.array), sparse.grid).trimmed(4)
    pet = pet.crop(pet.grid.box_around(body.grid.corners()))
    grid = pet.grid.lattice(pet.grid.corners(), max(pet.grid.voxel_mm, _affordable_mm(pet)))
    return Volume(sample(pet, grid), grid)


def _affordable_mm(pet: Volume) -> float:
    return pet.grid.voxel_mm * float(np.cbrt(pet.array.size / _MOST_VOXELS))


def align(
    baseline: Volume, follow_up: Volume, how: str | sitk.Transform, report: Callable[[float], None]
) -> Registration:
    """The transform takes a point of the baseline PET to the follow-up PET."""
    if isinstance(how, sitk.Transform):
        return Registration(how, "The scans were aligned by a given transform.")
    if how not in REGISTRATIONS:
        raise InputError(f"register must be a transform or one of {', '.join(REGISTRATIONS)}, but is {how!r}.")
    if how == "none":
        return Registration(sitk.Transform(), "The scans were not registered.")
    views = Views.of(Pair.of_pets(baseline, follow_up))
    result = register_rigidly(views, lambda done: report(0.3 * done))
    information = match(views.details, result.transform).information
    if result.failure or information < _LEAST_INFORMATION:
        raise InputError(
            f"The two scans could not be registered: {result.failure or 'They have too little in common.'} Check that "
            'they show the same part of one patient, or give a transform or "none" as register.'
        )
    doubt = f" {WEAK_MATCH}" if information < _WEAK_INFORMATION else ""
    if how == "locally-affine":
        refined = refine_locally_affine(views, result, lambda done: report(0.3 + 0.7 * done))
        if not refined.failure:
            return Registration(refined.transform, f"The PETs were registered rigidly, then corrected smoothly.{doubt}")
    return Registration(result.transform, f"The PETs were registered rigidly.{doubt}")


def similarity(baseline: Volume, follow_up: Volume, transform: sitk.Transform) -> float:
    """CW-SSIM in the axial slices of the body that both scans show."""
    grid = axial_grid(baseline.grid.corners(), max(baseline.grid.voxel_mm, follow_up.grid.voxel_mm))
    seen = Volume(in_view(baseline.grid, grid) & in_view(follow_up.grid, grid, transform), grid).trimmed()
    first, second = np.maximum(sample(baseline, seen.grid), 0), np.maximum(sample(follow_up, seen.grid, transform), 0)
    body = seen.array & (first > SKIN * tissue_level(baseline.array))
    if not second[body].any():
        raise InputError("The two scans do not overlap. Register them, or check the transform.")
    return cw_ssim(first, second, body)
