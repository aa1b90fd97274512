"""Writing an RT Structure Set."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from pydicom import Dataset, uid

from . import contours, derived
from .derived import item
from .encoding import Encoder, decimals
from .placing import Placed
from .stack import Stack

_DETACHED_STUDY_MANAGEMENT = "1.2.840.10008.3.1.2.3.1"
_ENCODER = Encoder(implicit_vr=True)


def write_rtstruct(placed: Sequence[Placed], stack: Stack, version: str, path: Path, keyhole: bool = False) -> None:
    """In implicit VR, which has no 64 kB limit on a contour."""
    now = datetime.now()
    dataset = derived.inherited(stack.series)
    dataset.update(
        item(
            SOPClassUID=uid.RTStructureSetStorage,
            SOPInstanceUID=uid.generate_uid(None),
            SeriesInstanceUID=uid.generate_uid(None),
            Modality="RTSTRUCT",
            SeriesNumber=900,
            InstanceNumber=1,
            SeriesDescription=derived.DESCRIPTION,
            OperatorsName="",
            Manufacturer=derived.MANUFACTURER,
            ManufacturerModelName=derived.MANUFACTURER,
            SoftwareVersions=version,
            StructureSetLabel=derived.MANUFACTURER,
            StructureSetDate=f"{now:%Y%m%d}",
            StructureSetTime=f"{now:%H%M%S}",
            ApprovalStatus="UNAPPROVED",
            StructureSetROISequence=[],
            RTROIObservationsSequence=[],
        )
    )
    for number, one in enumerate(placed, start=1):
        dataset.StructureSetROISequence.append(
            item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=dataset.FrameOfReferenceUID,
                ROIName=one.structure.name,
                ROIGenerationAlgorithm="SEMIAUTOMATIC",
            )
        )
        dataset.RTROIObservationsSequence.append(
            item(
                ObservationNumber=number,
                ReferencedROINumber=number,
                RTROIInterpretedType=one.structure.target_type,
                ROIInterpreter="",
            )
        )
    images = [_ENCODER.image_reference(frame) for frame in stack.series.frames]
    rois = (
        _ENCODER.elements(
            ROIDisplayColor=[int(value) for value in one.structure.color],
            ContourSequence=_contours(one, stack, images, keyhole),
            ReferencedROINumber=number,
        )
        for number, one in enumerate(placed, start=1)
    )
    frame = _referenced_frame(dataset, stack, images)
    path.write_bytes(_ENCODER.file(dataset, ReferencedFrameOfReferenceSequence=[frame], ROIContourSequence=rois))


def _referenced_frame(dataset: Dataset, stack: Stack, images: list[bytes]) -> bytes:
    series = _ENCODER.elements(SeriesInstanceUID=stack.series.uid, ContourImageSequence=images)
    study = _ENCODER.elements(
        ReferencedSOPClassUID=_DETACHED_STUDY_MANAGEMENT,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    return _ENCODER.elements(FrameOfReferenceUID=dataset.FrameOfReferenceUID, RTReferencedStudySequence=[study])


def _contours(placed: Placed, stack: Stack, images: list[bytes], keyhole: bool) -> Iterator[bytes]:
    planes = enumerate(placed.pixels, start=placed.start[0])
    polygons = ((index, polygon) for index, plane in planes for polygon in contours.trace(plane, keyhole))
    steps = stack.grid.steps[:, 1:].T
    for number, (index, polygon) in enumerate(polygons, start=1):
        yield _ENCODER.elements(
            ContourImageSequence=[images[index]],
            ContourGeometricType="CLOSED_PLANAR",
            NumberOfContourPoints=len(polygon),
            ContourNumber=number,
            ContourData=decimals(stack.positions[index] + (polygon + placed.start[1:]) @ steps),
        )
