"""Writing a DICOM Segmentation."""

import itertools
from collections.abc import Sequence

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid
from pydicom.valuerep import format_number_as_ds

from . import derived
from .derived import image_reference, item
from .placing import Placed
from .stack import Stack

_ALTERED_STRUCTURE = hd.sr.CodedConcept("49755003", "SCT", "Morphologically Abnormal Structure")
_NEOPLASM = hd.sr.CodedConcept("108369006", "SCT", "Neoplasm")
_TISSUE = hd.sr.CodedConcept("85756007", "SCT", "Tissue")
_ALGORITHM_FAMILY = hd.sr.CodedConcept("123105", "DCM", "Histogram Analysis")
_STAND_IN_UID = "2.25."


def build_seg(placed: Sequence[Placed], stack: Stack, version: str) -> Dataset:
    """A binary segmentation with a full-size frame for each slice of each structure.

    highdicom takes one dense array of slices by pixels by segments, which for a whole body is tens of gigabytes. So
    it lays out the header from slices of one pixel, and the real frames and references are put in afterwards.
    """
    occupied = np.zeros((len(stack.positions), 1, 1, len(placed)), bool)
    for segment, one in enumerate(placed):
        occupied[one.start[0] : one.start[0] + len(one.pixels), 0, 0, segment] = one.pixels.any(axis=(1, 2))
    dataset = hd.seg.Segmentation(
        source_images=[_stand_in(stack, int(index)) for index in np.flatnonzero(occupied.any(axis=(1, 2, 3)))],
        pixel_array=occupied[occupied.any(axis=(1, 2, 3))],
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[_description(number, one, version) for number, one in enumerate(placed, start=1)],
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
    _fill_in(dataset, placed, stack)
    derived.declare_character_set(dataset)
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


def _stand_in(stack: Stack, index: int) -> Dataset:
    def decimals(*values: float) -> list[str]:
        return [format_number_as_ds(round(float(value), 8)) for value in values]

    spacing = decimals(stack.grid.spacing[0] if stack.is_even else np.median(np.diff(stack.offsets_mm[:, 0])))[0]
    dataset = derived.inherited(stack.series)
    dataset.update(
        item(
            SOPClassUID=uid.CTImageStorage,
            SOPInstanceUID=f"{_STAND_IN_UID}{index}",
            SeriesInstanceUID=stack.series.uid,
            Modality=stack.series.modality,
            Rows=1,
            Columns=1,
            ImagePositionPatient=decimals(*stack.positions[index]),
            ImageOrientationPatient=decimals(*stack.axes[:, 2], *stack.axes[:, 1]),
            PixelSpacing=decimals(*stack.pixel_mm),
            SliceThickness=spacing,
            SpacingBetweenSlices=spacing,
            LossyImageCompression=stack.series.frames[index].text("LossyImageCompression") or "00",
        )
    )
    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _fill_in(dataset: Dataset, placed: Sequence[Placed], stack: Stack) -> None:
    frames, references = [], {}
    for groups in dataset.PerFrameFunctionalGroupsSequence:
        derivation = groups.DerivationImageSequence[0]
        stand_in = derivation.SourceImageSequence[0]  # shared by the frames on this slice, so left as it is
        index = int(stand_in.ReferencedSOPInstanceUID.removeprefix(_STAND_IN_UID))
        source = image_reference(stack.series.frames[index])
        source.update(item(PurposeOfReferenceCodeSequence=stand_in.PurposeOfReferenceCodeSequence))
        source.SpatialLocationsPreserved = "YES"
        groups.DerivationImageSequence = [
            item(SourceImageSequence=[source], DerivationCodeSequence=derivation.DerivationCodeSequence)
        ]
        references[source.ReferencedSOPInstanceUID] = image_reference(stack.series.frames[index], whole_file=True)
        number = groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber if len(placed) > 1 else 1
        frames.append((placed[number - 1], index))
    dataset.ReferencedSeriesSequence[0].ReferencedInstanceSequence = list(references.values())
    dataset.pop("SourceImageSequence", None)  # each frame names its own
    dataset.Rows, dataset.Columns = stack.plane_shape
    dataset.SegmentsOverlap = "YES" if any(_overlap(*pair) for pair in itertools.combinations(placed, 2)) else "NO"
    # Frames follow one another bit by bit, so eight at a time end on a whole byte.
    data = b"".join(_packed(frames[first : first + 8], stack.plane_shape) for first in range(0, len(frames), 8))
    dataset.PixelData = data + b"\0" * (len(data) % 2)


def _packed(frames: Sequence[tuple[Placed, int]], shape: tuple[int, int]) -> bytes:
    planes = np.zeros((len(frames), *shape), bool)
    for plane, (one, index) in zip(planes, frames, strict=True):
        first, row, column = one.start
        plane[row : row + one.pixels.shape[1], column : column + one.pixels.shape[2]] = one.pixels[index - first]
    return np.packbits(planes, bitorder="little").tobytes()


def _overlap(a: Placed, b: Placed) -> bool:
    start = np.maximum(a.start, b.start)
    stop = np.maximum(start, np.minimum(np.add(a.start, a.pixels.shape), np.add(b.start, b.pixels.shape)))
    in_a, in_b = (one.pixels[tuple(map(slice, start - one.start, stop - one.start))] for one in (a, b))
    return bool(in_a.size and (in_a & in_b).any())
