"""What every method returns."""

from dataclasses import dataclass

import SimpleITK as sitk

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
