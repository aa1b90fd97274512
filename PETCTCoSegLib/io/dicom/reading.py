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


def read_series(
    series: Series, entered: SuvInputs | None = None, time_frame: int | None = None
) -> tuple[sitk.Image, Stack, SuvDerivation | None]:
    """A PET comes in SUVbw where that can be had, and otherwise in the scanner's units."""
    stack = stack_of(series, time_frame)
    suv = derive_suv(stack.series, entered, series) if series.modality == "PT" else None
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
        expected = frames[0].number("NumberOfSlices") or 0
        if stack.series.modality == "PT" and expected > len(frames):
            notes.append(f"{name} has {len(frames)} of the {expected:g} slices that its header counts: an end is cut.")
        if any(frame.text("LossyImageCompression") == "01" for frame in frames):
            notes.append(f"{name} was compressed with loss, so its values are not the scanner's own.")
    return notes
