"""What every method returns."""

from dataclasses import dataclass

import SimpleITK as sitk

from ..errors import InputError
from ..image.grid import Volume


@dataclass(frozen=True, eq=False)
class Contours:
    """A method's own result: one mask on a crop of each upright image, in the order of ``Images.sides``."""

    masks: list[Volume]
    probability: Volume | None = None


@dataclass(frozen=True, eq=False)
class Lesion:
    """Masks hold 0 and 1. Each is a crop of its own image's grid, placed in that image's frame."""

    pet_mask: sitk.Image
    anatomy_mask: sitk.Image | None
    warnings: tuple[str, ...] = ()
    probability: sitk.Image | None = None
    """The random walk's chance that a voxel is lesion, before corrections: in the anatomy's frame, or else PET's."""
    made_by: str = ""
    """For the report: the options of ``petctcoseg segment`` that give it, or where else it came from."""
    name: str = ""
    """For tables and reports. Without one, a lesion goes by its number."""

    def __post_init__(self) -> None:
        for mask in (self.pet_mask,) if self.anatomy_mask is None else (self.pet_mask, self.anatomy_mask):
            if not isinstance(mask, sitk.Image) or mask.GetDimension() != 3:
                raise InputError(f"A lesion's masks must be 3D SimpleITK images, but one is a {type(mask).__name__}.")
