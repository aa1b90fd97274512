"""Reading the structures of an RT Structure Set or a DICOM Segmentation."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels import iter_pixels

from ...errors import InputError
from ...image.grid import Grid
from ...image.structure import MAX_NAME_LENGTH, Structure
from .. import limits
from ..sources import File
from . import contours, tags
from .rasterising import rasterise
from .series import frames_of, read_dataset
from .stack import Stack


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
    with tags.parsing(f"the file {path.name}"):
        if path.stat().st_size > limits.MAX_FILE_BYTES:
            raise InputError(f"{path.name} is larger than {limits.MAX_FILE_BYTES / 2**30:g} GiB. Export less of it.")
        with path.open("rb") as stream:
            dataset = read_dataset(stream)
        modality = tags.text(dataset, "Modality")
        if modality not in ("RTSTRUCT", "SEG"):
            raise InputError(f"{path.name} is neither an RTSTRUCT nor a DICOM SEG. Give one of those.")
        found = _rois(dataset) if modality == "RTSTRUCT" else _segments(dataset, path)
        outlines = [outline for outline in found if outline.polygons]
        if not outlines:
            raise InputError(f"{path.name} holds no closed contour. Export it again.")
        return [_structure(outline, number, images) for number, outline in enumerate(outlines, start=1)]


def _structure(outline: _Outline, number: int, images: Sequence[tuple[Grid, Stack | None]]) -> Structure:
    name = "".join(letter if letter.isprintable() and letter != "\\" else " " for letter in outline.name)
    name = name.encode()[:MAX_NAME_LENGTH].decode(errors="ignore").strip() or f"Structure {number}"
    for grid, stack in images:  # noqa: B007
        if len({outline.frame_of_reference, stack.series.frame_of_reference if stack else ""} - {""}) < 2:
            break
    else:
        raise InputError(f"{name} lies in another frame of reference than the image. Give the series it was drawn on.")
    if not all((np.abs(polygon) < 1e6).all() for polygon in outline.polygons):
        raise InputError(f"The contours of {name} are damaged. Export them again.")
    known = outline.rgb.size == 3 and np.isfinite(outline.rgb).all()
    red, green, blue = np.clip(outline.rgb, 0, 255).astype(int).tolist() if known else Structure.color
    return Structure(
        name, rasterise(outline.polygons, grid, stack, outline.thickness_mm).to_image(), (red, green, blue)
    )


def _rois(dataset: Dataset) -> Iterator[_Outline]:
    declared = {roi.ROINumber: roi for roi in tags.items(dataset, "StructureSetROISequence")}
    if "RTROIObservationsSequence" not in dataset:
        raise EOFError("what follows the contours is missing, and so some of them may be")
    for roi in tags.items(dataset, "ROIContourSequence"):
        polygons = [
            tags.numbers(contour, "ContourData").reshape(-1, 3)
            for contour in tags.items(roi, "ContourSequence")
            if tags.text(contour, "ContourGeometricType") in ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
        ]
        about = declared[roi.ReferencedROINumber]
        yield _Outline(
            str(about.get("ROIName") or ""),
            tags.numbers(roi, "ROIDisplayColor"),
            [polygon for polygon in polygons if len(polygon) >= 3],
            tags.text(about, "ReferencedFrameOfReferenceUID"),
        )


def _segments(dataset: Dataset, path: Path) -> Iterator[_Outline]:
    """Frames become contours, which then find their place as an RTSTRUCT's do, on tilted and uneven slices too."""
    from highdicom.color import CIELabColor  # slow to import, and an RTSTRUCT does without

    frames = frames_of(File(path), dataset)
    limits.require_voxels((dataset.Rows, dataset.Columns, 8), "segmentation")
    kind = tags.text(dataset, "SegmentationType")
    threshold = dataset.MaximumFractionalValue / 2 if kind == "FRACTIONAL" else 0.5
    polygons: dict[int, list[np.ndarray]] = defaultdict(list)
    for frame, plane in zip(frames, _planes(dataset), strict=True):
        position, orientation, spacing = (
            tags.numbers(frame.holder(keyword, group), keyword)
            for keyword, group in (
                ("ImagePositionPatient", "PlanePositionSequence"),
                ("ImageOrientationPatient", "PlaneOrientationSequence"),
                ("PixelSpacing", "PixelMeasuresSequence"),
            )
        )
        steps = orientation.reshape(2, 3)[::-1] * spacing.reshape(2, 1)
        if kind == "LABELMAP":
            masks = {int(label): plane == label for label in np.unique(plane) if label}
        else:
            masks = {
                int(frame.number("ReferencedSegmentNumber", "SegmentIdentificationSequence") or 0): plane > threshold
            }
        for number, mask in masks.items():
            polygons[number] += [position.reshape(3) + polygon @ steps for polygon in contours.trace(mask)]
    apart, thick = (
        frames[0].number(key, "PixelMeasuresSequence") for key in ("SpacingBetweenSlices", "SliceThickness")
    )
    thickness_mm = next((abs(value) for value in (apart, thick) if value and np.isfinite(value)), None)
    for segment in tags.items(dataset, "SegmentSequence"):
        lab = segment.get("RecommendedDisplayCIELabValue")
        yield _Outline(
            str(segment.get("SegmentLabel") or ""),
            np.array(CIELabColor.from_dicom_value(lab).to_rgb(clip=True) if lab else ()),
            polygons[segment.SegmentNumber],
            tags.text(dataset, "FrameOfReferenceUID"),
            thickness_mm,
        )


def _planes(dataset: Dataset) -> Iterator[np.ndarray]:
    """One frame at a time. pydicom's own iterator takes one-bit frames to begin on whole bytes."""
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        yield from iter_pixels(dataset, raw=True)
        return
    data, size = np.frombuffer(dataset.PixelData, np.uint8), dataset.Rows * dataset.Columns
    for start in range(0, size * int(dataset.NumberOfFrames), size):
        bits = np.unpackbits(data[start // 8 : (start + size + 7) // 8], bitorder="little")
        yield bits[start % 8 :][:size].reshape(dataset.Rows, dataset.Columns)
