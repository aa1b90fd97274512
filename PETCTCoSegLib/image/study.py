"""A PET with its anatomical image."""

from dataclasses import dataclass, field
from typing import Any, Literal

import SimpleITK as sitk

from .uptake import SuvDerivation

AnatomyKind = Literal["CT", "MR"]


@dataclass(frozen=True, eq=False)
class Registration:
    """The outcome of aligning two images. Do not apply it if there is a ``failure``."""

    transform: sitk.Transform
    """Takes a point of the PET to the same tissue in the anatomical image, in LPS millimetres."""
    summary: str
    """What was moved and how far, for the user."""
    failure: str | None = None
    """Why the result is not to be trusted."""


@dataclass(frozen=True, eq=False)
class Study:
    """What :func:`load` returns. Each image keeps its own grid. Do not change their voxels: load again instead."""

    pet: sitk.Image
    anatomy: sitk.Image | None = None
    anatomy_kind: AnatomyKind | None = None
    pet_units: str = "unknown"
    pet_to_anatomy: sitk.Transform = field(default_factory=sitk.Transform)
    """Takes a point of the PET to the same tissue in the anatomical image, in LPS millimetres."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the images were read."""
    suv: SuvDerivation | None = None
    """For a PET from DICOM: how its SUV was derived, or why it has none."""
    registration: Registration | None = None
    """Where ``pet_to_anatomy`` came from, if the images were registered."""
    pet_slices: Any = field(default=None, repr=False)
    anatomy_slices: Any = field(default=None, repr=False)
    """For an image from DICOM, the ``io.dicom.stack.Stack`` of its headers, which exports refer to."""
