"""From what the user has to a :class:`Study`."""

import os

import SimpleITK as sitk

from .errors import InputError
from .image import checks
from .image.study import Study
from .io.files import read_image

Source = str | os.PathLike[str] | sitk.Image

PET_UNITS = ("SUVbw", "SUL", "Bq/mL", "unknown")


def load(pet: Source, anatomy: Source | None = None, pet_units: str | None = None) -> Study:
    """Read a PET and, if given, its CT or MR. Files carry no units: state them as ``pet_units``."""
    units = _known_units(pet_units)
    notes: list[str] = []
    pet_image = _volume(pet, "PET", notes)
    anatomy_image = None if anatomy is None else _volume(anatomy, "anatomical image", notes)
    checks.require_pet_first(pet_image, anatomy_image)
    kind = None if anatomy_image is None else checks.guess_anatomy_kind(anatomy_image)
    study = Study(pet_image, anatomy_image, kind, units, notes=tuple(notes))
    checks.require_overlap(study)
    return study


def _known_units(stated: str | None) -> str:
    for units in PET_UNITS:
        if str(stated or "unknown").lower() == units.lower():
            return units
    raise InputError(f"pet_units must be one of {', '.join(PET_UNITS)}, but is {stated!r}.")


def _volume(source: Source, name: str, notes: list[str]) -> sitk.Image:
    if not isinstance(source, str | os.PathLike | sitk.Image):
        raise InputError(f"The {name} must be a path or a SimpleITK image, but is a {type(source).__name__}.")
    image = source if isinstance(source, sitk.Image) else read_image(source)
    image, missing = checks.fill_missing(checks.scalar_volume(image, name), name)
    if missing:
        notes.append(f"{missing} NaN or infinite voxels of the {name} were filled from their neighbours.")
    return image
