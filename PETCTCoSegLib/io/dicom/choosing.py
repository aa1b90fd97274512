"""Which of the series in a folder are meant."""

import re
from collections import Counter

from ...errors import InputError
from . import tags
from .series import Series

Choice = str | int | None
"""A series' number, UID, description or modality."""


def choose_pet(found: list[Series], choice: Choice = None) -> Series:
    candidates = [series for series in found if series.modality == "PT"]
    if not candidates:
        others = f", only {_listing(found)}" if found else ""
        raise InputError(f"There is no DICOM PET series among the files given as PET{others}. Give the PET first.")
    if choice is None:
        candidates = _volumes(candidates)
        candidates = [series for series in candidates if series.attenuation_corrected] or candidates
    return _only(candidates, choice, "pet_series")


def choose_anatomy(found: list[Series], pet: Series | None, choice: Choice = None) -> Series | None:
    """The one that shares the PET's frame of reference is preferred, and then CT to MR."""
    candidates = [series for series in found if series.modality != "PT"]
    if choice is None:
        candidates = _volumes(candidates)
        aligned = [series for series in candidates if pet and series.frame_of_reference == pet.frame_of_reference]
        candidates = aligned or candidates
        candidates = [series for series in candidates if series.modality == "CT"] or candidates
    return _only(candidates, choice, "anatomy_series") if candidates or choice is not None else None


def choose_any(found: list[Series], choice: Choice = None) -> Series:
    if not found:
        raise InputError("There is no DICOM series of CT, MR or PET among these files. Check the path.")
    return _only(found, choice, "series")


def _volumes(candidates: list[Series]) -> list[Series]:
    """Without scouts and projections, unless there is nothing else."""
    return [
        series
        for series in candidates
        if len(series.frames) > 2 and "REPROJECTION" not in tags.texts(series.header, "SeriesType")
    ] or candidates


def _only(candidates: list[Series], choice: Choice, option: str) -> Series:
    matching = candidates
    if choice is not None:
        wanted = str(choice).strip().casefold()
        matching = [
            series
            for series in candidates
            if wanted in (name.casefold() for name in (series.number, series.uid, series.description, series.modality))
        ]
    if len(matching) == 1:
        return matching[0]
    cause = "Several series would do" if matching else f"No series matches {choice!r}"
    raise InputError(
        f"{cause}. Give a number or description as {option}. There are: {_listing(matching or candidates) or 'none'}."
    )


def _listing(found: list[Series]) -> str:
    names = [f"{series.name} {series.public_description!r} ({len(series.frames)} slices)" for series in found]
    counts = Counter(names)
    return "; ".join(
        name if counts[name] == 1 or not re.fullmatch(r"[\d.]+", series.uid) else f"{name} with UID {series.uid}"
        for name, series in zip(names, found, strict=True)
    )
