"""Reading the structures of an RT Structure Set or a DICOM Segmentation."""

import math
import os
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from pydicom import Dataset, uid

from ...errors import InputError
from ...image.checks import FARTHEST_MM, VOXEL_RANGE_MM
from ...image.grid import Grid, bounding_box
from ...image.structure import MAX_NAME_LENGTH, Structure
from .. import limits
from ..sources import File
from . import contours, tags
from .decoding import format_of, stored_planes
from .headers import DicomFile, open_body, read_header
from .rasterising import rasterise
from .series import Frame, differing_identity, frames_of
from .stack import Stack

_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_WITHOUT_VOLUME = ("POINT", "OPEN_PLANAR", "OPEN_NONPLANAR")
_LESS = "Export fewer structures."


@dataclass(frozen=True, eq=False)
class _Outline:
    name: str
    rgb: np.ndarray
    polygons: list[np.ndarray]
    frame_of_reference: str
    thickness_mm: float | None = None


def read_structures(path: str | os.PathLike[str], images: Sequence[tuple[Grid, Stack | None]]) -> list[Structure]:
    """Each structure that encloses a volume, as a crop of the first image that shares its frame of reference.

    An image is its grid and, if it came from DICOM, its slices. One that did not is taken to share any frame.
    """
    path = Path(path)
    name = f"the file {path.name}"
    with tags.parsing(name), path.open("rb") as stream:
        found = read_header(File(path, None, path.stat().st_size, name), stream)
        if found is None or tags.text(found[1], "Modality") not in ("RTSTRUCT", "SEG"):
            raise InputError(f"{path.name} is neither an RTSTRUCT nor a DICOM SEG. Give one of those.")
        file, dataset = found
        if keyword := differing_identity([dataset, *(stack.series.header for _, stack in images if stack)]):
            raise InputError(
                f"The structures and the image are of different patients: {tags.label(keyword)} differs. "
                "Give the series that they were drawn on."
            )
        stream.seek(0)
        read = (_rois if tags.text(dataset, "Modality") == "RTSTRUCT" else _segments)(file, dataset, stream)
        outlines = [outline for outline in read if outline.polygons]
        if not outlines:
            raise InputError(f"{path.name} holds no closed contour. Export it again.")
        names = [_name(outline, number) for number, outline in enumerate(outlines, start=1)]
        places = [_image_of(outline, name, images) for outline, name in zip(outlines, names, strict=True)]
        _require_voxels(sum(_voxels_under(one, grid) for one, (grid, _) in zip(outlines, places, strict=True)))
        return [_structure(outline, name, *place) for outline, name, place in zip(outlines, names, places, strict=True)]


def _name(outline: _Outline, number: int) -> str:
    name = "".join(letter if letter.isprintable() and letter != "\\" else " " for letter in outline.name)
    return name.encode()[:MAX_NAME_LENGTH].decode(errors="ignore").strip() or f"Structure {number}"


def _image_of(outline: _Outline, name: str, images: Sequence[tuple[Grid, Stack | None]]) -> tuple[Grid, Stack | None]:
    if not all((np.abs(polygon) < FARTHEST_MM).all() for polygon in outline.polygons):
        raise InputError(f"The contours of {name} are damaged. Export them again.")
    for grid, stack in images:
        if len({outline.frame_of_reference, stack.series.frame_of_reference if stack else ""} - {""}) < 2:
            return grid, stack
    raise InputError(f"{name} lies in another frame of reference than the image. Give the series it was drawn on.")


def _voxels_under(outline: _Outline, grid: Grid) -> int:
    return math.prod(grid.crop(grid.box_around(np.concatenate(outline.polygons), outline.thickness_mm or 0)).shape)


def _structure(outline: _Outline, name: str, grid: Grid, stack: Stack | None) -> Structure:
    known = outline.rgb.size == 3 and np.isfinite(outline.rgb).all()
    red, green, blue = np.clip(outline.rgb, 0, 255).astype(int).tolist() if known else Structure.color
    return Structure(
        name, rasterise(outline.polygons, grid, stack, outline.thickness_mm).to_image(), (red, green, blue)
    )


def _require_voxels(count: int) -> None:
    limits.require_at_most(limits.MAX_STRUCTURE_VOXELS, count, "voxels around its structures", "file", _LESS)


def _require_points(count: int) -> None:
    limits.require_at_most(limits.MAX_POINTS, count, "contour points", "file", _LESS)


def _listed(dataset: Dataset, keyword: str) -> list[Dataset]:
    found = tags.items(dataset, keyword)
    limits.require_at_most(limits.MAX_STRUCTURES, len(found), "structures", "file", _LESS)
    return found


def _rois(file: DicomFile, dataset: Dataset, stream: IO[bytes]) -> Iterator[_Outline]:
    declared = {roi.ROINumber: roi for roi in _listed(dataset, "StructureSetROISequence")}
    if "RTROIObservationsSequence" not in dataset:
        raise EOFError("what follows the contours is missing, and so some of them may be")
    rois = [(roi, tags.items(roi, "ContourSequence")) for roi in _listed(dataset, "ROIContourSequence")]
    if _contours_in(file, stream) > sum(len(items) for _, items in rois):
        raise ValueError("some contours were passed over")
    _require_points(sum(tags.count(contour, "ContourData") // 3 for _, items in rois for contour in items))
    for roi, items in rois:
        about = declared[roi.ReferencedROINumber]
        yield _Outline(
            str(about.get("ROIName") or ""),
            tags.numbers(roi, "ROIDisplayColor"),
            [polygon for polygon in map(_polygon, items) if len(polygon) >= 3],
            tags.text(about, "ReferencedFrameOfReferenceUID"),
        )


def _contours_in(file: DicomFile, stream: IO[bytes]) -> int:
    """By their tag among the bytes. Where a length is damaged, pydicom leaves out what follows without a word."""
    order = ">HH" if file.syntax == uid.ExplicitVRBigEndian else "<HH"
    first, data, last = (struct.pack(order, 0x3006, element) for element in (0x39, 0x50, 0x80))
    body = open_body(file, stream).read(file.header_size)
    return body.count(data, body.find(first), body.rfind(last))


def _polygon(contour: Dataset) -> np.ndarray:
    kind = tags.text(contour, "ContourGeometricType")
    if kind in _WITHOUT_VOLUME:
        return np.zeros((0, 3))
    points, stated = tags.numbers(contour, "ContourData").reshape(-1, 3), tags.number(contour, "NumberOfContourPoints")
    # Writers differ on whether a repeated first point counts.
    if kind not in _CLOSED or (stated is not None and not abs(stated - len(points)) <= 1):
        raise ValueError("a contour is not what it says")
    return points


def _segments(file: DicomFile, dataset: Dataset, stream: IO[bytes]) -> Iterator[_Outline]:
    """Frames become contours, which then find their place as an RTSTRUCT's do, on tilted and uneven slices too."""
    from highdicom.color import CIELabColor  # slow to import, and an RTSTRUCT does without

    segments = _listed(dataset, "SegmentSequence")
    frames = frames_of(file, dataset)
    sections = _sections(file, frames, stream)
    numbers = [segment.SegmentNumber for segment in segments]
    if not set(sections) <= set(numbers) or len(set(numbers)) < len(numbers):
        raise ValueError("a frame's segment is not described once")
    apart, thick = (
        frames[0].number(key, "PixelMeasuresSequence") for key in ("SpacingBetweenSlices", "SliceThickness")
    )
    thickness_mm = next((abs(value) for value in (apart, thick) if value), None)
    if thickness_mm is not None and not VOXEL_RANGE_MM[0] <= thickness_mm <= VOXEL_RANGE_MM[1]:
        raise ValueError("the frames' thickness is damaged")
    for segment in segments:
        lab = segment.get("RecommendedDisplayCIELabValue")
        yield _Outline(
            str(segment.get("SegmentLabel") or ""),
            np.array(CIELabColor.from_dicom_value(lab).to_rgb(clip=True) if lab else ()),
            [
                corner + polygon @ steps
                for mask, corner, steps in sections.pop(segment.SegmentNumber, [])
                for polygon in contours.trace(mask)
            ],
            tags.text(dataset, "FrameOfReferenceUID"),
            thickness_mm,
        )


def _sections(
    file: DicomFile, frames: list[Frame], stream: IO[bytes]
) -> dict[int, list[tuple[np.ndarray, np.ndarray, np.ndarray]]]:
    """Each segment's pixels in each frame, cropped; with the position of the first, and the steps to the next."""
    dataset = frames[0].header
    form = format_of(file, dataset)
    if form.frames != len(frames):
        raise ValueError("some frames have no position")
    sections, points, voxels = defaultdict(list), 0, 0
    for frame, plane in zip(frames, stored_planes(file, dataset, form, stream), strict=True):
        position, steps = _place_of(frame)
        for number, mask in _masks(frame, plane):
            box = bounding_box(mask[None])[1:]
            part = mask[box].copy()
            points, voxels = points + contours.most_points(part), voxels + part.size
            _require_points(points)
            _require_voxels(voxels)
            sections[number].append((part, position + [axis.start for axis in box] @ steps, steps))
    return sections


def _place_of(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    position, orientation, spacing = (
        tags.numbers(frame.holder(keyword, group), keyword)
        for keyword, group in (
            ("ImagePositionPatient", "PlanePositionSequence"),
            ("ImageOrientationPatient", "PlaneOrientationSequence"),
            ("PixelSpacing", "PixelMeasuresSequence"),
        )
    )
    directions = orientation.reshape(2, 3)[::-1]
    if not (np.abs(directions @ directions.T - np.eye(2)).max() < 1e-3 and (spacing > 0).all()):
        raise ValueError("a frame's orientation or spacing is damaged")
    return position.reshape(3), directions * spacing.reshape(2, 1)


def _masks(frame: Frame, plane: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    kind = frame.text("SegmentationType")
    if kind == "LABELMAP":
        yield from ((int(label), plane == label) for label in np.unique(plane[plane > 0]))
        return
    full = {"BINARY": 1, "FRACTIONAL": frame.number("MaximumFractionalValue")}[kind]
    if not full or not full > 0:
        raise ValueError("the value of a full voxel is damaged")
    number = frame.number("ReferencedSegmentNumber", "SegmentIdentificationSequence")
    yield int(number or 0), plane > int(full // 2)
