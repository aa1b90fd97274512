"""Registration as tasks: the nodes are read first, the work runs on any thread, and the result becomes a transform."""

from collections.abc import Callable

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.grid import Volume, lps_to_ras, ras_to_lps
from ..image.study import Registration
from . import frames, studies, transform_nodes
from .alignment import Alignments, State, parent_of
from .i18n import tr as _
from .jobs import Progress, Task
from .masks import Place
from .nodes import Node, present
from .sources import series_frame
from .tilt import true_shape

METHODS = ("rigid", "locally-affine", "none")
_Result = tuple[Registration, sitk.Image | None]
"""With the inverse of its displacement field, if it has one."""


def whole_images(alignments: Alignments, pet: Node, anatomy: Node | None, method: str) -> Task:
    """Starts afresh, whatever the PET is under. "none" says that the images' own coordinates are right."""
    if method not in METHODS:
        raise InputError(_("The registration method must be one of {methods}.").format(methods=", ".join(METHODS)))
    anatomy = _checked(alignments, pet, anatomy)
    images = true_shape(pet), true_shape(anatomy)

    def work(progress: Progress) -> Registration:
        from ..registration.methods import register

        if method == "none":
            return Registration(sitk.Transform(), _("The images' own coordinates are taken as right."))
        return register(*images, method, progress.report)

    return _task(alignments, pet, anatomy, work, afresh=True)


def around_lesion(alignments: Alignments, pet: Node, anatomy: Node | None, place: Place) -> Task:
    """Adds to the present alignment, which may be the user's own."""
    anatomy = _checked(alignments, pet, anatomy)
    if reason := alignments.why_not_use(pet, anatomy):
        raise InputError(reason)
    pet_image, anatomy_image = true_shape(pet), true_shape(anatomy)
    base = frames.to_sitk(series_frame(pet), series_frame(anatomy), pet_image.grid)
    center_lps = ras_to_lps(frames.move(place.world_ras, None, series_frame(pet)))

    def work(_progress: Progress) -> Registration:
        from ..registration.local import align_locally

        return align_locally(pet_image, anatomy_image, center_lps, place.radius_mm, base)

    return _task(alignments, pet, anatomy, work, afresh=False)


def ball_around(pet_mask: Volume, pet: Node) -> Place:
    points = pet_mask.grid.to_lps(np.argwhere(pet_mask.array))
    center = points.mean(axis=0)
    radius_mm = np.linalg.norm(points - center, axis=1).max() + pet_mask.grid.voxel_mm / 2
    return Place(frames.move(lps_to_ras(center), pet, None), float(radius_mm))


def _checked(alignments: Alignments, pet: Node, anatomy: Node | None) -> Node:
    if anatomy is None:
        raise InputError(_("Choose a CT or MR first."))
    studies.require_pair(pet, anatomy)
    if alignments.state(pet, anatomy) is State.OTHER_PATIENT:
        raise InputError(alignments.describe(pet, anatomy))
    alignments.select(pet, anatomy)
    return anatomy


def _task(
    alignments: Alignments, pet: Node, anatomy: Node, find: Callable[[Progress], Registration], afresh: bool
) -> Task:
    state = studies.state_of(pet, anatomy)

    def work(progress: Progress) -> _Result:
        result = find(progress)
        if result.failure:
            raise InputError(_("Registration failed, and was not applied. {why}").format(why=result.failure))
        if result.transform.IsLinear():
            return result, None
        return result, transform_nodes.inverse_field(sitk.CompositeTransform(result.transform).GetBackTransform())

    def done(outcome: _Result) -> None:
        if not (present(pet) and present(anatomy)) or studies.state_of(pet, anatomy) != state:
            raise InputError(_("The images were changed during the registration, so it was not applied."))
        (result, field), scene, nodes = outcome, pet.GetScene(), []
        if afresh:
            whole = result.transform
            rigid = whole if field is None else sitk.CompositeTransform(whole).GetNthTransform(0)
            nodes.append(transform_nodes.add_linear(scene, _("PET registration"), rigid))
        if field is not None:
            name = _("PET registration, local part") if afresh else _("PET alignment around a lesion")
            nodes.append(transform_nodes.add_warp(scene, name, field))
        alignments.apply(pet, anatomy, nodes, parent_of(anatomy if afresh else pet), result.summary)

    return Task(_("Registering"), work, done)
