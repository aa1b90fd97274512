"""A PET with its anatomical image."""

from dataclasses import dataclass, field
from typing import Literal

import SimpleITK as sitk

AnatomyKind = Literal["CT", "MR"]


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
