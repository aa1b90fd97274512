"""A series as a stack of parallel slices, each at its own position."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import InputError
from ...image.checks import FARTHEST_MM, require_sound
from ...image.grid import Grid
from .. import limits
from . import tags
from .series import Frame, Series, require_one_patient

POSITION_TOLERANCE_MM = 0.1
"""Scanners round their positions: slices this close to a regular grid are on it."""
_SAME_PLANE_MM = 1e-3


@dataclass(frozen=True, eq=False)
class Stack:
    series: Series
    """Its frames are those of one volume, in order along ``axes[:, 0]``."""
    positions: np.ndarray
    """Each slice's first pixel, in LPS millimetres."""
    axes: np.ndarray
    """Columns: unit vectors across slices, down rows and along a row."""
    pixel_mm: np.ndarray
    """Between rows, and between columns."""
    plane_shape: tuple[int, int]

    @cached_property
    def offsets_mm(self) -> np.ndarray:
        """Each slice's position from the first, along ``axes``."""
        return (self.positions - self.positions[0]) @ np.linalg.inv(self.axes).T

    @cached_property
    def is_tilted(self) -> bool:
        return bool((np.abs(self.offsets_mm[:, 1:]) > np.minimum(POSITION_TOLERANCE_MM, self.pixel_mm / 8)).any())

    @cached_property
    def is_even(self) -> bool:
        depths = self.offsets_mm[:, 0]
        even, step = np.linspace(0, depths[-1], len(depths), retstep=True)
        return bool(np.abs(depths - even).max() <= min(POSITION_TOLERANCE_MM, step / 8))

    @cached_property
    def is_exact(self) -> bool:
        """Whether the planes of :attr:`grid` are the slices themselves, to well within a position's last digit."""
        planes = self.grid.origin + np.outer(np.arange(len(self.positions)), self.grid.steps[:, 0])
        return bool(np.abs(self.positions - planes).max() < 1e-5)

    @cached_property
    def slab_edges_mm(self) -> np.ndarray:
        """Where each slice's share of the stack begins and ends: one more value than there are slices."""
        depths = self.offsets_mm[:, 0]
        padded = np.pad(depths, 1, mode="reflect", reflect_type="odd")
        return (padded[1:] + padded[:-1]) / 2

    @cached_property
    def grid(self) -> Grid:
        """The right-angled grid of the loaded image. Its planes are parallel to the slices."""
        depths = self.offsets_mm[:, 0]
        count = len(depths)
        if not self.is_even:
            gaps = np.diff(depths)
            count = round(depths[-1] / max(gaps.min(), gaps.mean() / 4)) + 1
        low = high = np.zeros(2)
        if self.is_tilted:
            shifts = self.offsets_mm[:, 1:] / self.pixel_mm
            low, high = np.floor(shifts.min(axis=0) + 1e-3), np.ceil(shifts.max(axis=0) - 1e-3)
        steps = self.axes * (depths[-1] / (count - 1), *self.pixel_mm)
        shape = (count, *(int(n) for n in self.plane_shape + high - low))
        return Grid(shape, self.positions[0] + steps @ (0, *low), steps)

    def plane(self, index: int) -> Grid:
        """The pixels of one original slice."""
        return Grid((1, *self.plane_shape), self.positions[index], self.grid.steps)

    def slice_at(self, points_lps: np.ndarray) -> np.ndarray:
        """The slice whose share of the stack holds each point: -1 before the first, their count after the last."""
        depths = (points_lps - self.positions[0]) @ np.linalg.inv(self.axes)[0]
        return np.searchsorted(self.slab_edges_mm, depths) - 1

    def contains(self, points_lps: np.ndarray) -> np.ndarray:
        index = self.slice_at(points_lps)
        nearest = np.clip(index, 0, len(self.positions) - 1)
        pixel = (points_lps - self.positions[nearest]) @ np.linalg.inv(self.axes)[1:].T / self.pixel_mm
        return (index == nearest) & np.all((pixel >= -0.5) & (pixel <= np.subtract(self.plane_shape, 0.5)), axis=-1)


def stack_of(series: Series, time_frame: int | None = None) -> Stack:
    """Order and check a series' slices. ``time_frame`` counts from 1, and picks one volume of a dynamic series."""
    with tags.parsing(f"the headers of {series.name}"):
        require_one_patient(series)
        if series.has_stray:
            raise InputError(
                f"An end slice of {series.name} has another {tags.label('SeriesInstanceUID')}. Export it again."
            )
        if any(frame.index is not None and not frame.groups for frame in series.frames):
            raise InputError(f"{series.name} has frames without positions. Export it as single slices.")
        for keyword in ("FrameOfReferenceUID", "Modality"):
            if len({frame.text(keyword) for frame in series.frames}) > 1:
                raise InputError(f"The slices of {series.name} differ in {tags.label(keyword)}. Export it again.")
        axes = _axes(series)
        pixel_mm = _shared(series, "PixelSpacing", "PixelMeasuresSequence", 2)
        rows, columns = (int(_shared(series, keyword, None, 1)[0]) for keyword in ("Rows", "Columns"))
        if min(*pixel_mm, rows, columns) <= 0:
            raise InputError(f"The pixel spacing or size of {series.name} is not positive. Export it again.")
        positions = _values(series, "ImagePositionPatient", "PlanePositionSequence", 3)
        order = _one_volume(series, positions @ axes[:, 0], time_frame)
        series = dataclasses.replace(series, frames=tuple(series.frames[i] for i in order))
        stack = Stack(series, positions[order], axes, pixel_mm, (rows, columns))
        _require_no_gap(stack)
        _require_straight(stack)
        limits.require_voxels(stack.grid.shape, series.name)
        require_sound(stack.grid, series.name)
    return stack


def _values(series: Series, keyword: str, group: str | None, count: int) -> np.ndarray:
    values = [tags.numbers(frame.holder(keyword, group), keyword) for frame in series.frames]
    if any(value.size != count for value in values) or not (np.abs(values) < FARTHEST_MM).all():
        raise InputError(f"{tags.label(keyword)} is missing or damaged in {series.name}. Export it again.")
    return np.array(values)


def _shared(series: Series, keyword: str, group: str | None, count: int) -> np.ndarray:
    values = _values(series, keyword, group, count)
    if np.ptp(values, axis=0).max() > 2e-4:
        raise InputError(f"The slices of {series.name} differ in {tags.label(keyword)}. Export one volume by itself.")
    return np.median(values, axis=0)


def _axes(series: Series) -> np.ndarray:
    directions = _shared(series, "ImageOrientationPatient", "PlaneOrientationSequence", 6).reshape(2, 3)
    if not np.allclose(directions @ directions.T, np.eye(2), atol=1e-3):
        raise InputError(f"{tags.label('ImageOrientationPatient')} is damaged in {series.name}. Export it again.")
    along_row, down_rows = directions
    axes = np.column_stack([np.cross(along_row, down_rows), down_rows, along_row])
    return axes / np.linalg.norm(axes, axis=0)


def _one_volume(series: Series, depths: np.ndarray, time_frame: int | None) -> list[int]:
    order = np.argsort(depths)
    planes = np.split(order, np.flatnonzero(np.diff(depths[order]) > _SAME_PLANE_MM) + 1)
    if len(planes) < 2:
        raise InputError(f"{series.name} is a single slice. Give the folder that holds the whole series.")
    count = len(planes[0])
    if any(len(plane) != count for plane in planes):
        raise InputError(f"{series.name} has missing or repeated slices at some positions. Export it again.")
    if time_frame is None and count > 1:
        remedy = f"Say which is meant: time_frame from 1 to {count}" if series.modality == "PT" else "Export only one"
        raise InputError(f"{series.name} is dynamic, with {count} frames at each position. {remedy}.")
    if time_frame is not None and time_frame not in range(1, count + 1):
        raise InputError(f"time_frame must be from 1 to {count} for {series.name}, but is {time_frame!r}.")
    if count == 1:
        return order.tolist()
    return [sorted(plane, key=lambda i: _time_order(series.frames[i]))[int(time_frame or 1) - 1] for plane in planes]


def _time_order(frame: Frame) -> tuple[float | str, ...]:
    return (
        frame.number("TemporalPositionIndex", "FrameContentSequence") or 0,
        frame.number("FrameReferenceTime") or 0,
        frame.text("FrameAcquisitionDateTime", "FrameContentSequence"),
        frame.text("AcquisitionDate") + frame.text("AcquisitionTime"),
        frame.number("ImageIndex") or 0,
        frame.number("InstanceNumber") or 0,
        frame.index or 0,
    )


def _require_no_gap(stack: Stack) -> None:
    """PET is evenly spaced. CT and MR need not be, so there the numbering tells a wide step from a lost slice."""
    if stack.is_even:
        return
    gaps = np.diff(stack.offsets_mm[:, 0])
    padded = np.pad(gaps, 1, mode="reflect")
    before, after = padded[:-2], padded[2:]
    counted = np.abs(np.diff([frame.number("InstanceNumber") or 0 for frame in stack.series.frames]))
    if stack.series.modality == "PT":
        missing = gaps > 1.5 * gaps.min()
    elif counted.min() > 0:
        missing = (counted > counted.min()) & (gaps > 1.5 * np.minimum(before, after))
        missing |= gaps > 4.5 * np.maximum(before, after)
    else:
        missing = gaps > 1.5 * np.maximum(before, after)
    if missing.any():
        first = int(np.argmax(missing))
        raise InputError(
            f"{stack.series.name} has missing slices: a gap of {gaps[first]:.1f} mm follows slice {first + 1}, where "
            f"{np.median(gaps):.1f} mm is usual. Copy or export the whole series again."
        )


def _require_straight(stack: Stack) -> None:
    """A tilt shifts slices in proportion to their depth. A slice that strays from that has a damaged position."""
    offsets = stack.offsets_mm
    strays = offsets[:, 1:] - np.outer(offsets[:, 0] / offsets[-1, 0], offsets[-1, 1:])
    if np.abs(strays).max() > max(1.0, stack.pixel_mm.max()):
        raise InputError(f"The slice positions of {stack.series.name} do not lie on one line. Export it again.")
