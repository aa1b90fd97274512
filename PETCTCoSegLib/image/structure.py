"""A named, coloured mask, as a planning system knows it."""

import dataclasses
import re
from dataclasses import dataclass

import SimpleITK as sitk

from ..errors import InputError
from .margins import with_margin

MAX_NAME_LENGTH = 64
TG263_NAME_LENGTH = 16
PET_COLOR, ANATOMY_COLOR = (255, 150, 0), (0, 220, 120)


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    mask: sitk.Image
    """Its voxels are those that are not 0. Any grid will do."""
    color: tuple[int, int, int] = (255, 0, 0)
    """Red, green and blue, from 0 to 255."""
    to_series: sitk.Transform | None = None
    """Takes a point of the mask to the frame of the series that it is exported on; ``None`` if they share one."""

    def __post_init__(self) -> None:
        name = self.name
        if not name.strip() or len(name.encode()) > MAX_NAME_LENGTH or "\\" in name or not name.isprintable():
            raise InputError(
                f"A structure's name must have 1 to {MAX_NAME_LENGTH} printable characters (fewer beyond ASCII) and no "
                f"backslash. Rename {name!r}."
            )
        if len(self.color) != 3 or not all(value in range(256) for value in self.color):
            raise InputError(f"The colour of {name} must be three whole numbers from 0 to 255, but is {self.color!r}.")
        if not isinstance(self.mask, sitk.Image) or self.mask.GetDimension() != 3:
            raise InputError(f"The mask of {name} must be a 3D SimpleITK image.")

    @property
    def target_type(self) -> str:
        """GTV, CTV or PTV if the name begins so, or else nothing."""
        return self.name[:3].upper() if re.match(r"[GCP]TV", self.name, re.IGNORECASE) else ""

    def grown(self, margin_mm: float, color: tuple[int, int, int] = (0, 160, 255)) -> "Structure":
        """The clinical target volume around this one: ``GTV1_CT1`` gives ``CTV1_CT1``."""
        name = f"CTV{self.name[3:]}" if self.target_type == "GTV" else f"CTV^{self.name}"
        return dataclasses.replace(self, name=name, mask=with_margin(self.mask, margin_mm), color=color)


def tg263_name(number: int, modality: str | None = None, target_type: str = "GTV") -> str:
    """A target's name after AAPM TG-263, such as ``GTV2_PT1``: the second target, as seen on the first PET.

    ``modality`` is DICOM's: PT, CT or MR.
    """
    return f"{target_type}{number}" + (f"_{modality}1" if modality else "")
