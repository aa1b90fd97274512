"""Registering a PET to a CT or MR."""

from collections.abc import Callable

import SimpleITK as sitk

from ..errors import InputError
from ..image.study import Registration
from .local import refine_locally_affine
from .pair import Pair, Views
from .rigid import register_rigidly

METHODS = ("rigid", "locally-affine")


def register(
    pet: sitk.Image, anatomy: sitk.Image, method: str = "rigid", report: Callable[[float], None] = lambda _done: None
) -> Registration:
    """Find the transform from PET to anatomy. The images may lie any distance apart, and neither is changed.

    ``report`` is given the share of the work that is done, and may raise to end it.
    """
    if method not in METHODS:
        raise InputError(f"The registration method must be one of {', '.join(METHODS)}, but is {method!r}.")
    views = Views.of(Pair.of(pet, anatomy))
    rigid_share = 1.0 if method == "rigid" else 0.25
    rigid = register_rigidly(views, lambda done: report(rigid_share * done))
    if method == "rigid" or rigid.failure:
        return rigid
    return refine_locally_affine(views, rigid, lambda done: report(rigid_share + (1 - rigid_share) * done))
