"""The voxels of a stack of slices."""

import functools
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import cast

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from scipy import ndimage

from ...errors import InputError
from ...image.grid import Grid, blank_image
from ..parallel import THREADS, at_once
from ..sources import opener
from . import tags
from .decoding import Format, format_of, stored_planes
from .headers import DicomFile
from .series import Frame
from .stack import Stack


class _BeyondInt16(Exception):
    """A slice's values need floating point."""


def read_volume(stack: Stack, factors: np.ndarray | None = None) -> sitk.Image:
    """Rescaled values, times each slice's factor if given, on ``stack.grid``. PET is always floating point."""
    return volume_reader(stack, factors)()


def volume_reader(stack: Stack, factors: np.ndarray | None = None) -> Callable[[], sitk.Image]:
    """Checks the headers now. The function that it returns reads the pixels, and seldom holds Python's lock."""
    with tags.parsing(f"the headers of {stack.series.name}"):
        scales = np.array([rescale_of(frame) for frame in stack.series.frames])
        if factors is not None:
            scales *= factors[:, None]
        return _Reader(stack, scales).read


class _Reader:
    def __init__(self, stack: Stack, scales: np.ndarray) -> None:
        self._stack, self._scales = stack, scales.tolist()
        self._whole_numbers = stack.series.modality != "PT" and all(
            slope == 1 and intercept.is_integer() and abs(intercept) < 2**15 for slope, intercept in self._scales
        )
        self._slices: dict[DicomFile, dict[int, int]] = defaultdict(dict)
        self._headers: dict[DicomFile, tuple[Dataset, Format]] = {}
        for index, frame in enumerate(stack.series.frames):
            file = cast(DicomFile, frame.file)
            self._slices[file][frame.index or 0] = index
            if file not in self._headers:
                with tags.parsing(self._pixels_of(file)):
                    self._headers[file] = frame.header, format_of(file, frame.header)

    def read(self) -> sitk.Image:
        with tags.parsing(f"the pixels of {self._stack.series.name}"):
            self._probe()
            if self._whole_numbers:
                try:
                    return self._read_as(np.int16)
                except _BeyondInt16:
                    pass
            return self._read_as(np.float32)

    def _pixels_of(self, file: DicomFile) -> str:
        return f"the pixels of {file.name}, in {self._stack.series.name}"

    def _probe(self) -> None:
        """Only decoding shows whether a compressed slice is of the size that its header claims."""
        file = next(iter(self._headers))
        with tags.parsing(self._pixels_of(file)), opener() as open_file, open_file(file) as stream:
            next(stored_planes(file, *self._headers[file], stream))

    def _read_as(self, dtype: type) -> sitk.Image:
        stack, files, failed = self._stack, list(self._slices), threading.Event()
        shape = (len(self._scales), *stack.plane_shape)
        image, values = blank_image(Grid(shape, stack.grid.origin, stack.grid.steps), dtype)
        shares = [files[first::THREADS] for first in range(min(THREADS, len(files)))]
        at_once([functools.partial(self._fill, values, share, failed) for share in shares])
        return image if stack.is_even and not stack.is_tilted else _regridded(values, stack)

    def _fill(self, values: np.ndarray, files: list[DicomFile], failed: threading.Event) -> None:
        try:
            with opener() as open_file, np.errstate(over="raise"):
                for file in files:
                    if failed.is_set():
                        return
                    slices = self._slices[file]
                    with tags.parsing(self._pixels_of(file)), open_file(file) as stream:
                        for number, stored in enumerate(stored_planes(file, *self._headers[file], stream)):
                            if number in slices:
                                self._rescale(stored, values, slices[number])
        except BaseException:
            failed.set()
            raise

    def _rescale(self, stored: np.ndarray, values: np.ndarray, index: int) -> None:
        slope, intercept = self._scales[index]
        if slope == 0 and stored.any():  # some scanners do give an empty slice a slope of 0
            name = self._stack.series.name
            raise InputError(f"{tags.label('RescaleSlope')} is 0 in a slice of {name}. Export it again.")
        if values.dtype == np.int16:
            same_type = stored.dtype == np.int16 and not intercept
            if not (same_type or -(2**15) <= int(stored.min()) + intercept <= int(stored.max()) + intercept < 2**15):
                raise _BeyondInt16
            np.add(stored, np.int16(intercept), out=values[index], dtype=np.int16, casting="unsafe")
        elif intercept:
            values[index] = stored * slope + intercept
        else:
            np.multiply(stored, slope, out=values[index], dtype=float, casting="unsafe")


def rescale_of(frame: Frame) -> tuple[float, float]:
    """Slope and intercept. MONOCHROME1 says only how values are shown, and changes nothing here."""
    if (mapping := frame.value_mapping) is not None:
        slope, intercept = (tags.number(mapping, f"RealWorldValue{name}") for name in ("Slope", "Intercept"))
    else:
        slope, intercept = (
            frame.number(keyword, "PixelValueTransformationSequence")
            for keyword in ("RescaleSlope", "RescaleIntercept")
        )
    if slope is None and intercept is None and frame.text("Modality") == "MR":
        return 1.0, 0.0
    if slope is None or intercept is None or not (0 <= slope < 1e20 and abs(intercept) < 1e20):
        raise InputError(
            f"{tags.label('RescaleSlope')} or {tags.label('RescaleIntercept')} is missing or damaged in "
            f"{frame.file.name}. Export the series again."
        )
    return slope, intercept


def _regridded(values: np.ndarray, stack: Stack) -> sitk.Image:
    """Tilted or unevenly spaced slices, interpolated linearly from where each one really is."""
    grid = stack.grid
    places = grid.to_index(stack.positions)
    outside = float(values.min())

    @functools.lru_cache(2)
    def placed(index: int) -> np.ndarray:
        if not stack.is_tilted:
            return values[index]
        return ndimage.affine_transform(
            values[index], [1, 1], -places[index, 1:], grid.shape[1:], np.float32, 1, "grid-constant", outside
        )

    image, result = blank_image(grid, values.dtype)
    levels = np.arange(len(values))
    for plane, level in enumerate(levels if stack.is_even else np.interp(range(grid.shape[0]), places[:, 0], levels)):
        below, weight = int(level), float(level) % 1
        mixed = placed(below) if weight < 1e-6 else (1 - weight) * placed(below) + weight * placed(below + 1)
        result[plane] = mixed if values.dtype.kind == "f" else np.rint(mixed)
    return image
