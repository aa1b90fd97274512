"""Registering a PET to a CT or MR."""

import SimpleITK as sitk

from ..errors import InputError
from ..image.study import Registration
from .local import refine_locally_affine
from .pair import Pair, Views
from .rigid import register_rigidly

METHODS = ("rigid", "locally-affine")


def register(pet: sitk.Image, anatomy: sitk.Image, method: str = "rigid") -> Registration:
    """Find the transform from PET to anatomy. The images may lie any distance apart, and neither is changed."""
    if method not in METHODS:
        raise InputError(f"The registration method must be one of {', '.join(METHODS)}, but is {method!r}.")
    views = Views.of(Pair.of(pet, anatomy))
    rigid = register_rigidly(views)
    return rigid if method == "rigid" or rigid.failure else refine_locally_affine(views, rigid)
