"""Writing a DICOM Segmentation."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid
from pydicom.valuerep import format_number_as_ds

from ...errors import InputError
from ...image.grid import Volume, overlapping_pairs
from .. import limits
from . import derived
from .derived import item
from .encoding import Encoder, decimals
from .placing import Placed
from .stack import Stack

_ALTERED_STRUCTURE = hd.sr.CodedConcept("49755003", "SCT", "Morphologically Abnormal Structure")
_NEOPLASM = hd.sr.CodedConcept("108369006", "SCT", "Neoplasm")
_TISSUE = hd.sr.CodedConcept("85756007", "SCT", "Tissue")
_ALGORITHM_FAMILY = hd.sr.CodedConcept("123105", "DCM", "Histogram Analysis")
_SOURCE = hd.sr.CodedConcept("121322", "DCM", "Source image for image processing operation")
_SEGMENTATION = hd.sr.CodedConcept("113076", "DCM", "Segmentation")
_ENCODER = Encoder(implicit_vr=False)


def write_seg(placed: Sequence[Placed], stack: Stack, version: str, path: Path) -> None:
    """A binary segmentation with a full-size frame for each slice of each structure.

    highdicom takes one dense array of slices by pixels by segments, which for a whole body is tens of gigabytes. So
    it lays out the header from one slice of one pixel, and the real frames and references are put in afterwards.
    """
    frames = [
        (number, int(index) + one.start[0])
        for number, one in enumerate(placed, start=1)
        for index in np.flatnonzero(one.pixels.any(axis=(1, 2)))[::-1]
    ]
    size = -(-len(frames) * stack.plane_shape[0] * stack.plane_shape[1] // 8)
    if size + 1 >= limits.MAX_FILE_BYTES - 1:
        raise InputError(
            f"A DICOM SEG holds under {limits.MAX_FILE_BYTES / 2**30:g} GiB of pixels, and these structures need "
            f"{size / 2**30:.1f} GiB. Export fewer at a time, or only the RTSTRUCT."
        )
    used = sorted({index for _, index in frames}, reverse=True)
    images = dict.fromkeys(_ENCODER.image_reference(stack.series.frames[index], whole_file=True) for index in used)
    header = _ENCODER.file(
        _header(placed, stack, version, len(frames)),
        ReferencedSeriesSequence=[
            _ENCODER.elements(ReferencedInstanceSequence=images, SeriesInstanceUID=stack.series.uid)
        ],
        PerFrameFunctionalGroupsSequence=_frame_groups(frames, used, stack),
    )
    with path.open("wb") as file:
        file.write(header)
        file.write(_ENCODER.head("PixelData", size + size % 2))
        file.writelines(_packed(frames, placed, stack.plane_shape))
        file.write(bytes(size % 2))


def _header(placed: Sequence[Placed], stack: Stack, version: str, frames: int) -> Dataset:
    descriptions = [_description(number, one, version) for number, one in enumerate(placed, start=1)]
    dataset = hd.seg.Segmentation(
        source_images=[_stand_in(stack)],
        pixel_array=np.ones((1, 1, 1), bool),
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=descriptions[:1],
        series_instance_uid=uid.generate_uid(None),
        series_number=901,
        sop_instance_uid=uid.generate_uid(None),
        instance_number=1,
        manufacturer=derived.MANUFACTURER,
        manufacturer_model_name=derived.MANUFACTURER,
        software_versions=version,
        device_serial_number="0",
        series_description=derived.DESCRIPTION,
        content_label="LESIONS",
    )
    for keyword in ("PixelData", "SourceImageSequence", "DimensionOrganizationType"):
        dataset.pop(keyword, None)
    dataset.update(derived.inherited(stack.series))
    shared = dataset.SharedFunctionalGroupsSequence[0]
    dataset.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=shared.PlaneOrientationSequence, PixelMeasuresSequence=shared.PixelMeasuresSequence
        )
    ]
    dataset.SegmentSequence, dataset.NumberOfFrames = descriptions, frames
    dataset.Rows, dataset.Columns = stack.plane_shape
    boxes = [tuple(map(slice, one.start, np.add(one.start, one.pixels.shape))) for one in placed]
    masks = [Volume(one.pixels, stack.grid.crop(box)) for one, box in zip(placed, boxes, strict=True)]
    dataset.SegmentsOverlap = "YES" if any(overlapping_pairs(masks)) else "NO"
    return dataset


def _description(number: int, placed: Placed, version: str) -> hd.seg.SegmentDescription:
    structure = placed.structure
    tumour = structure.target_type == "GTV"
    return hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=structure.name,
        segmented_property_category=_ALTERED_STRUCTURE if tumour else _TISSUE,
        segmented_property_type=_NEOPLASM if tumour else _TISSUE,
        algorithm_type=hd.seg.SegmentAlgorithmTypeValues.SEMIAUTOMATIC,
        algorithm_identification=hd.AlgorithmIdentificationSequence(derived.MANUFACTURER, _ALGORITHM_FAMILY, version),
        display_color=hd.color.CIELabColor.from_rgb(*structure.color),
    )


def _stand_in(stack: Stack) -> Dataset:
    """Of no patient, since highdicom refuses the irregular dates and sexes that archives hold."""

    def precise(*values: float) -> list[str]:
        return [format_number_as_ds(round(float(value), 8)) for value in values]

    spacing = precise(stack.grid.spacing[0] if stack.is_even else np.median(np.diff(stack.offsets_mm[:, 0])))[0]
    lossy = any(frame.text("LossyImageCompression") == "01" for frame in stack.series.frames)
    dataset = item(**dict.fromkeys(derived.PATIENT_AND_STUDY, ""))
    dataset.update(
        item(
            StudyInstanceUID="2.25.1",
            FrameOfReferenceUID="2.25.1",
            SOPClassUID=uid.CTImageStorage,
            SOPInstanceUID="2.25.1",
            SeriesInstanceUID="2.25.1",
            Modality=stack.series.modality,
            Rows=1,
            Columns=1,
            ImagePositionPatient=precise(*stack.positions[0]),
            ImageOrientationPatient=precise(*stack.axes[:, 2], *stack.axes[:, 1]),
            PixelSpacing=precise(*stack.pixel_mm),
            SliceThickness=spacing,
            SpacingBetweenSlices=spacing,
            LossyImageCompression="01" if lossy else "00",
        )
    )
    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _frame_groups(frames: Sequence[tuple[int, int]], used: list[int], stack: Stack) -> Iterator[bytes]:
    """The dimensions are those that highdicom declares: the segment, then the position."""
    elements = _ENCODER.elements
    purpose, derivation = (
        [elements(CodeValue=code.value, CodingSchemeDesignator=code.scheme_designator, CodeMeaning=code.meaning)]
        for code in (_SOURCE, _SEGMENTATION)
    )
    slices = {}
    for rank, index in enumerate(used, start=1):
        source = _ENCODER.image_reference(stack.series.frames[index])
        source += elements(SpatialLocationsPreserved="YES", PurposeOfReferenceCodeSequence=purpose)
        origin = elements(SourceImageSequence=[source], DerivationCodeSequence=derivation)
        slices[index] = rank, origin, elements(ImagePositionPatient=decimals(stack.positions[index]))
    for number, index in frames:
        rank, origin, position = slices[index]
        yield elements(
            DerivationImageSequence=[origin],
            FrameContentSequence=[elements(DimensionIndexValues=(number, rank))],
            PlanePositionSequence=[position],
            SegmentIdentificationSequence=[elements(ReferencedSegmentNumber=number)],
        )


def _packed(frames: Sequence[tuple[int, int]], placed: Sequence[Placed], shape: tuple[int, int]) -> Iterator[bytes]:
    """Frames follow one another bit by bit, so eight at a time end on a whole byte."""
    for first in range(0, len(frames), 8):
        planes = np.zeros((len(frames[first : first + 8]), *shape), bool)
        for plane, (number, index) in zip(planes, frames[first : first + 8], strict=True):
            one = placed[number - 1]
            start, row, column = one.start
            plane[row : row + one.pixels.shape[1], column : column + one.pixels.shape[2]] = one.pixels[index - start]
        yield np.packbits(planes, bitorder="little").tobytes()
