"""A contour against a reference, from whatever holds them."""

import os
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from .errors import InputError
from .image.checks import scalar_volume
from .image.grid import Volume
from .io.files import read_image
from .io.sources import is_dicom_source
from .loading import Source, load_structures
from .measure.detection import Evaluation, evaluation

Contour: TypeAlias = str | os.PathLike[str] | sitk.Image

_MOST_LABELS = 1000


def evaluate(
    mask: Contour,
    reference: Contour,
    label: str | int | None = None,
    reference_label: str | int | None = None,
    image: Source | None = None,
) -> Evaluation:
    """Each is a label image, its file, an RTSTRUCT or a DICOM SEG. A label is a value, or a structure's name.

    DICOM contours are drawn on ``image``, or else on the grid of the other argument.
    """
    if image is None:
        image = next((source for source in (mask, reference) if not is_dicom_source(source)), None)
    return evaluation(_read(mask, label, image, "mask"), _read(reference, reference_label, image, "reference"))


def _read(source: Contour, label: str | int | None, on: Source | None, name: str) -> Volume:
    if is_dicom_source(source):
        if on is None:
            raise InputError("Both contours are DICOM. Give the image that they lie on too.")
        structures = load_structures(source, on)
        chosen = [one for one in structures if label is None or one.name.casefold() == str(label).casefold()]
        if len(chosen) != 1:
            names = ", ".join(one.name for one in structures) or "none"
            raise InputError(f"Name one structure of the {name} as its label. It has: {names}.")
        return Volume.of(chosen[0].mask)
    labels = Volume.of(scalar_volume(source if isinstance(source, sitk.Image) else read_image(source), name))
    values = np.unique(labels.array[labels.array != 0])
    if len(values) > _MOST_LABELS or (values < 0).any() or (values != np.rint(values)).any():
        raise InputError(f"The {name} is a grey image, not a mask of whole-number labels. Threshold it first.")
    if label is None:
        return labels
    if not str(label).isdecimal() or int(label) not in values:
        raise InputError(f"The {name} has no label {label}. It has: {', '.join(f'{v:g}' for v in values) or 'none'}.")
    return Volume(labels.array == int(label), labels.grid)
