"""From what the user has to a :class:`Study`."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from .errors import InputError
from .image import checks
from .image.grid import Grid, Volume, ras_to_lps
from .image.stated import stated_derivation
from .image.structure import Structure
from .image.study import AnatomyKind, Registration, Study
from .image.uptake import SuvDerivation, SuvInputs
from .io.files import layout_of, read_laid_out
from .io.limits import enough_memory
from .io.parallel import at_once
from .io.sources import Paths, is_dicom_source

if TYPE_CHECKING:
    from .io.dicom.series import Series
    from .io.dicom.stack import Stack

Source: TypeAlias = Paths | sitk.Image

PET_UNITS = ("SUVbw", "SUL", "Bq/mL", "unknown")
REGISTRATIONS = ("auto", "none", "rigid", "locally-affine")


@dataclass(frozen=True, eq=False)
class _Scan:
    image: sitk.Image
    notes: tuple[str, ...] = ()
    slices: Stack | None = None
    suv: SuvDerivation | None = None


@enough_memory("load the images")
def load(
    pet: Source,
    anatomy: Source | None = None,
    pet_units: str | None = None,
    *,
    suv: SuvInputs | None = None,
    register: str | sitk.Transform = "auto",
    pet_series: str | int | None = None,
    anatomy_series: str | int | None = None,
    time_frame: int | None = None,
) -> Study:
    """Read a PET and its CT or MR: each a file, a DICOM folder, zip or list of files, or a SimpleITK image.

    Without ``anatomy``, a CT or MR among the PET's DICOM files is used, unless ``anatomy_series`` is "none".

    :param pet_units: For files that carry no units. With DICOM, "SUL" asks for that in place of SUVbw.
    :param suv: Weight, dose and times that the DICOM headers lack or have wrong. For a file in SUV, they give SUL.
    :param register: "auto" registers rigidly if the DICOM frames of reference differ. Otherwise "none", "rigid",
        "locally-affine", or a transform from PET to anatomy.
    :param pet_series: A series' number, description or UID, where there is a choice. Likewise ``anatomy_series``.
    :param time_frame: Which frame of a dynamic PET, counted from 1.
    """
    units = _known_units(pet_units)
    if not isinstance(register, sitk.Transform) and register not in REGISTRATIONS:
        raise InputError(f"register must be a transform or one of {', '.join(REGISTRATIONS)}, but is {register!r}.")
    if suv is not None and not isinstance(suv, SuvInputs):
        raise InputError(f"suv must be a SuvInputs, but is a {type(suv).__name__}.")
    if not is_dicom_source(pet) and (pet_series, time_frame) != (None, None):
        raise InputError("A series and a frame apply only to a DICOM PET. Leave them out.")
    stated = None if is_dicom_source(pet) else stated_derivation(units, suv)
    pet_headers, anatomy_headers = _choose(pet, anatomy, pet_series, anatomy_series)
    if pet_headers is None:
        readers = [_file_reader(pet, "PET")]
    else:
        read_pet, units = _dicom_reader(pet_headers, units, suv, time_frame)
        readers = [read_pet]
    if anatomy_headers is not None:
        readers.append(_dicom_reader(anatomy_headers)[0])
    elif anatomy is not None:
        readers.append(_file_reader(anatomy, "anatomical image"))
    pet_scan, *others = at_once(readers)
    scan = others[0] if others else None
    if pet_headers is None:
        checks.require_pet_first(pet_scan.image, scan.image if scan and anatomy_headers is None else None)
    study = Study(
        pet_scan.image,
        scan.image if scan else None,
        _kind(scan) if scan else None,
        units,
        notes=(*pet_scan.notes, *(scan.notes if scan else ())),
        suv=pet_scan.suv or stated,
        pet_slices=pet_scan.slices,
        anatomy_slices=scan.slices if scan else None,
    )
    study = _aligned(study, register)
    checks.require_overlap(study)
    return study


def align_lesion(study: Study, center_ras: ArrayLike, radius_mm: float) -> Study:
    """The study with the PET shifted onto the anatomy around one lesion, as breathing may call for.

    ``center_ras`` is on the PET, and ``radius_mm`` encloses the lesion. Tissue far from it stays where it was.
    """
    from .registration.local import align_locally

    if study.anatomy is None:
        raise InputError("There is no anatomical image to align the lesion with. Load a CT or MR too.")
    result = align_locally(study.pet, study.anatomy, ras_to_lps(center_ras), radius_mm, study.pet_to_anatomy)
    return _with_registration(study, result, "Try another radius, or go on without it.")


def load_structures(path: str | os.PathLike[str], on: Source | Study) -> list[Structure]:
    """The contours of an RTSTRUCT or a DICOM SEG, as crops of an image's grid.

    ``on`` is that image, or a DICOM series. Of a study, it is the anatomy, or else the PET, whichever is in the
    contours' frame of reference.
    """
    from .io.dicom.reading import open_series
    from .io.dicom.structures import read_structures

    if isinstance(on, Study):
        images = ((on.anatomy, on.anatomy_slices), (on.pet, on.pet_slices))
        return read_structures(path, [(Grid.of(image), slices) for image, slices in images if image is not None])
    if is_dicom_source(on):
        stack = open_series(on)
        return read_structures(path, [(stack.grid, stack)])
    grid = layout_of(on).grid if isinstance(on, str | os.PathLike) else Grid.of(_file_reader(on, "image")().image)
    return read_structures(path, [(grid, None)])


def _known_units(stated: str | None) -> str:
    for units in PET_UNITS:
        if str(stated or "unknown").lower() == units.lower():
            return units
    raise InputError(f"pet_units must be one of {', '.join(PET_UNITS)}, but is {stated!r}.")


def _choose(
    pet: Source, anatomy: Source | None, pet_choice: str | int | None, anatomy_choice: str | int | None
) -> tuple[Series | None, Series | None]:
    """The headers of each image that comes from DICOM."""
    pet_alone = str(anatomy_choice).lower() == "none" and anatomy_choice is not None
    anatomy_source = pet if anatomy is None else anatomy
    if pet_alone and anatomy is not None:
        raise InputError('anatomy_series is "none", but an anatomical image is given. Leave out one of the two.')
    if anatomy_choice is not None and not pet_alone and not is_dicom_source(anatomy_source):
        raise InputError("anatomy_series applies only to DICOM. Leave it out.")
    if not is_dicom_source(pet) and not is_dicom_source(anatomy):
        return None, None
    from .io.dicom.choosing import choose_anatomy, choose_pet
    from .io.dicom.series import find_series, require_one_patient

    found = find_series(pet) if is_dicom_source(pet) else []
    pet_headers = choose_pet(found, pet_choice) if is_dicom_source(pet) else None
    if pet_alone or not is_dicom_source(anatomy_source):
        return pet_headers, None
    anatomy_headers = choose_anatomy(found if anatomy is None else find_series(anatomy), pet_headers, anatomy_choice)
    if anatomy is not None and anatomy_headers is None:
        raise InputError("There is no DICOM series of CT or MR among the files given as anatomy. Check the path.")
    if pet_headers and anatomy_headers:
        require_one_patient(pet_headers, anatomy_headers)
    return pet_headers, anatomy_headers


def _file_reader(source: Source, name: str) -> Callable[[], _Scan]:
    """Checks the header now, so that neither image is read if either is refused."""
    if not isinstance(source, str | os.PathLike | sitk.Image | Volume):
        raise InputError(f"The {name} must be a path or a SimpleITK image, but is a {type(source).__name__}.")
    layout = layout_of(source) if isinstance(source, str | os.PathLike) else None

    def read() -> _Scan:
        image = checks.scalar_volume(source, name) if layout is None else read_laid_out(cast(str, source), layout)
        image, missing = checks.fill_missing(image, name)
        notes = [f"The {name} {note}" for note in (layout.notes if layout else ())]
        if missing:
            notes.append(f"{missing} NaN or infinite voxels of the {name} were filled from their neighbours.")
        return _Scan(image, tuple(notes))

    return read


def _dicom_reader(
    series: Series, stated: str = "unknown", entered: SuvInputs | None = None, time_frame: int | None = None
) -> tuple[Callable[[], _Scan], str]:
    """Likewise. For a PET, also the units that its values will have."""
    from .io.dicom.pixels import volume_reader
    from .io.dicom.reading import notes_on, prepare_series

    slices, suv = prepare_series(series, entered, time_frame)
    units, factors, unit_notes = (stated, None, ()) if suv is None else _in_units(suv, stated)
    notes = (*notes_on(slices), *(suv.warnings if suv else ()), *unit_notes)
    read = volume_reader(slices, factors)
    return lambda: _Scan(read(), notes, slices, suv), units


def _kind(scan: _Scan) -> AnatomyKind:
    if scan.slices is None:
        return checks.guess_anatomy_kind(scan.image)
    return "CT" if scan.slices.series.modality == "CT" else "MR"


def _in_units(suv: SuvDerivation, stated: str) -> tuple[str, np.ndarray | None, tuple[str, ...]]:
    """The units, each slice's factor, and notes. What the user states never relabels units that the headers give."""
    if suv.units == "unknown" and stated != "unknown":
        return stated, None, ()
    if stated in ("unknown", suv.units):
        return suv.units, suv.factors, (suv.problem,) if suv.problem else ()
    if stated == "SUL" and suv.factors is not None and suv.sul_per_suv:
        return "SUL", suv.factors * suv.sul_per_suv, ()
    cause = suv.problem or (stated == "SUL" and suv.sul_problem) or "Leave pet_units out."
    raise InputError(f"This PET cannot be had in {stated}: its headers give {suv.units}. {cause}")


def _aligned(study: Study, register: str | sitk.Transform) -> Study:
    if study.anatomy is None:
        if register not in ("auto", "none"):
            raise InputError("There is no anatomical image to register the PET to. Give a CT or MR too.")
        return study
    if isinstance(register, sitk.Transform):
        return dataclasses.replace(study, pet_to_anatomy=register)
    frames = {slices.series.frame_of_reference for slices in (study.pet_slices, study.anatomy_slices) if slices}
    apart = len(frames - {""}) > 1
    if register == "none" and apart:
        note = "PET and anatomy are in different frames of reference and were not registered. Check that they line up."
        return dataclasses.replace(study, notes=(*study.notes, note))
    if register == "none" or (register == "auto" and not apart):
        return study
    from .registration.methods import register as registered

    result = registered(study.pet, study.anatomy, "rigid" if register == "auto" else register)
    remedy = 'Check that the images show the same part of one patient, give a transform or "none" as register, '
    return _with_registration(study, result, remedy + "or load the PET alone.")


def _with_registration(study: Study, result: Registration, remedy: str) -> Study:
    if result.failure:
        raise InputError(f"Registration failed and was not applied: {result.failure} {remedy}")
    notes = (*study.notes, f"{result.summary} Check the overlay.")
    return dataclasses.replace(study, pet_to_anatomy=result.transform, registration=result, notes=notes)
