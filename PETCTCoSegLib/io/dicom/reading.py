"""Whole jobs on DICOM files: a series as an image, and the SUV of a PET."""

import SimpleITK as sitk

from ...image.uptake import SuvDerivation, SuvInputs
from ..sources import Paths
from . import tags
from .choosing import Choice, choose_any, choose_pet
from .pixels import read_volume
from .series import Series, find_series
from .stack import Stack, stack_of
from .suv import derive_suv


def open_series(source: Paths, series: Choice = None, time_frame: int | None = None) -> Stack:
    """The checked headers of one series, of any modality. No pixels are read."""
    return stack_of(choose_any(find_series(source), series), time_frame)


def suv_of(
    source: Paths, entered: SuvInputs | None = None, series: Choice = None, time_frame: int | None = None
) -> tuple[SuvDerivation, Stack]:
    """From a PET's headers alone. ``factors[i]`` belongs to the slice at ``stack.positions[i]``."""
    whole = choose_pet(find_series(source), series)
    stack = stack_of(whole, time_frame)
    return derive_suv(stack.series, entered, whole), stack


def prepare_series(
    series: Series, entered: SuvInputs | None = None, time_frame: int | None = None
) -> tuple[Stack, SuvDerivation | None]:
    """All that the headers give. Only a PET has a derivation."""
    stack = stack_of(series, time_frame)
    return stack, derive_suv(stack.series, entered, series) if series.modality == "PT" else None


def read_series(
    series: Series, entered: SuvInputs | None = None, time_frame: int | None = None
) -> tuple[sitk.Image, Stack, SuvDerivation | None]:
    """A PET comes in SUVbw where that can be had, and otherwise in the scanner's units."""
    stack, suv = prepare_series(series, entered, time_frame)
    return read_volume(stack, suv.factors if suv else None), stack, suv


def notes_on(stack: Stack) -> list[str]:
    """What the user should know about how a series became an image."""
    name, frames = stack.series.name, stack.series.frames
    notes = []
    if stack.is_tilted:
        notes.append(f"{name} is tilted, and was resampled to right angles from each slice's position.")
    if not stack.is_even:
        notes.append(f"{name} is unevenly spaced, and was resampled to {stack.grid.spacing[0]:.2f} mm slices.")
    with tags.parsing(f"the headers of {name}"):
        notes += _signs_of_a_cut(stack.series)
        if any(frame.text("LossyImageCompression") == "01" for frame in frames):
            notes.append(f"{name} was compressed with loss, so its values are not the scanner's own.")
    return notes


def _signs_of_a_cut(series: Series) -> list[str]:
    """Slices lost from an end leave no gap, so only the headers' counts can tell."""
    first, count = series.frames[0], len(series.frames)
    if series.modality == "PT":
        expected = first.number("NumberOfSlices") or 0
    else:
        expected = (first.number("ImagesInAcquisition") or 0) - series.other_images
    if expected > count:
        return [f"{series.name} has {count} of the {expected:g} slices that its header counts: an end may be cut."]
    numbers = {frame.number("InstanceNumber") or 0 for frame in series.frames}
    if series.modality != "PT" and len(numbers) == count and min(numbers) > 1 + series.other_images:
        return [f"The slices of {series.name} are numbered from {min(numbers):g}: an end may be cut."]
    return []
