"""Recovering a diseased organ from what is left of it and a healthy template."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .errors import InputError
from .image import checks
from .image.grid import Grid, Volume, paste
from .image.structure import Structure
from .io.files import read_image, write_labels
from .io.segmentation import write_segmentation
from .io.sources import Paths, is_dicom_source
from .io.staging import staged_folder
from .io.tables import write_table
from .measure.organ_picture import LESION_COLOR, ORGAN_COLOR, organ_picture
from .registration.template import lungs
from .registration.template.methods import METHODS
from .registration.template.recovery import Organ, recover

File = str | os.PathLike[str]
FILES = (
    "organ_mask.nii.gz",
    "recovered_mask.nii.gz",
    "partial_mask.nii.gz",
    "organ.seg.nrrd",
    "organ.csv",
    "organ.png",
    "template_transform.h5",
)


def recover_organ(
    partial_mask: File | sitk.Image,
    template_mask: File | sitk.Image,
    *,
    method: str = METHODS[0],
    progress: Callable[[float], None] = lambda _fraction: None,
) -> Organ:
    """Deform a healthy organ's mask onto what disease has left of another. The two may differ in grid and size.

    :param method: "local" lets the tolerance for missing parts vary over the organ, and "published" has one for all
        of it. "squared-difference" and "affine" are the paper's baselines.
    :param progress: Is told the share of the work that is done. It may raise to cancel.
    """
    return recover(read_mask(partial_mask, "partial mask"), read_mask(template_mask, "template"), method, progress)


def aerated_lungs(ct: Paths | sitk.Image, threshold_hu: float | None = None) -> sitk.Image:
    """The lungs' air-filled part on a CT: the partial mask of a patient, or the template of a healthy subject."""
    return lungs.aerated_lungs(Volume.of(read_ct(ct)), threshold_hu).to_image()


def read_ct(source: Paths | sitk.Image, series: str | None = None) -> sitk.Image:
    """A file, a DICOM folder or zip, or an image."""
    if is_dicom_source(source):
        from .io.dicom.choosing import choose_any
        from .io.dicom.reading import read_series
        from .io.dicom.series import find_series

        found = [one for one in find_series(source) if one.modality == "CT" and len(one.frames) > 2]
        if not found:
            raise InputError("There is no DICOM CT series among these files. Check the path.")
        return read_series(choose_any(found, series))[0]
    image, _ = checks.fill_missing(_read(source, "CT"), "CT")
    if checks.guess_anatomy_kind(image) != "CT":
        raise InputError("The CT has no negative values, so it is not in HU. Calibrate it, or give a mask as a mask.")
    return image


def read_mask(source: File | sitk.Image, name: str, labels: Sequence[int] = ()) -> Volume:
    """An image of 0 and one other value. ``labels`` picks those of a label map that make up the organ."""
    image = _read(source, name)
    used = Volume.of(image).trimmed(1)
    values = used.array
    marked = np.isin(values, labels) if labels else values != 0
    inside = values[marked]
    if not inside.size:
        raise InputError(f"The {name} is empty. Check that it is the right file, segment or label.")
    if values.min() < 0 or not np.array_equal(inside, np.round(inside)) or len(np.unique(inside)) > 200:
        raise InputError(f"The {name} is a grey image, not a mask. Segment the organ first, or give a CT as a CT.")
    if not labels and inside.min() != inside.max():
        raise InputError(
            f"The {name} has several values, but a mask has only 0 and one other. Choose the organ's label."
        )
    if inside.size == values.size:
        raise InputError(f"The {name} fills its whole image, so it shows no shape. Check that it is the organ's mask.")
    return Volume(paste(Volume(marked, used.grid), Grid.of(image)), Grid.of(image))


def save_organ(organ: Organ, folder: File, *, ct: sitk.Image | None = None, overwrite: bool = False) -> None:
    """Write all of :data:`FILES`, or nothing. ``ct`` is the picture's background."""
    with staged_folder(folder, overwrite, FILES) as stage:
        masks = {name: organ.crops[name].to_image() for name in ("mask", "lesions", "partial")}
        for name, mask in zip(FILES, masks.values(), strict=False):
            write_labels([mask], organ.grid, stage / name)
        layers = [
            [Structure("Whole organ", masks["mask"], ORGAN_COLOR)],
            [Structure("Recovered", masks["lesions"], LESION_COLOR)],
        ]
        write_segmentation(layers, organ.grid, stage / "organ.seg.nrrd")
        _write_table(organ, stage / "organ.csv")
        organ_picture(organ, ct).save(stage / "organ.png")
        try:
            sitk.WriteTransform(organ.transform, str(stage / "template_transform.h5"))
        except RuntimeError as error:
            raise OSError("template_transform.h5 could not be written") from error


def _read(source: object, name: str) -> sitk.Image:
    if isinstance(source, str | os.PathLike):
        source = read_image(source)
    if not isinstance(source, sitk.Image):
        raise InputError(f"Give the {name} as a path or a SimpleITK image, not as a {type(source).__name__}.")
    return checks.scalar_volume(source, name)


def _write_table(organ: Organ, path: Path) -> None:
    figures = ("volume_ml", "lesion_volume_ml", "diseased_fraction")
    write_table(path, (*figures, "warnings"), [(*(getattr(organ, name) for name in figures), " ".join(organ.warnings))])
