"""Writing an RT Structure Set."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from . import contours, derived
from .derived import image_reference, item
from .placing import Placed
from .stack import Stack

_DETACHED_STUDY_MANAGEMENT = "1.2.840.10008.3.1.2.3.1"
_CONTOUR_DATA = Tag("ContourData")


def build_rtstruct(placed: Sequence[Placed], stack: Stack, version: str, keyhole: bool = False) -> Dataset:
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
            ReferencedFrameOfReferenceSequence=[_referenced_frame(dataset, stack)],
            StructureSetROISequence=[],
            ROIContourSequence=[],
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
    derived.declare_character_set(dataset)
    dataset.ROIContourSequence = [
        item(
            ReferencedROINumber=number,
            ROIDisplayColor=[int(value) for value in one.structure.color],
            ContourSequence=_contours(one, stack, keyhole),
        )
        for number, one in enumerate(placed, start=1)
    ]
    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return dataset


def _referenced_frame(dataset: Dataset, stack: Stack) -> Dataset:
    images = [image_reference(frame) for frame in stack.series.frames]
    study = item(
        ReferencedSOPClassUID=_DETACHED_STUDY_MANAGEMENT,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[item(SeriesInstanceUID=stack.series.uid, ContourImageSequence=images)],
    )
    return item(FrameOfReferenceUID=dataset.FrameOfReferenceUID, RTReferencedStudySequence=[study])


def _contours(placed: Placed, stack: Stack, keyhole: bool) -> list[Dataset]:
    found: list[Dataset] = []
    for index, plane in enumerate(placed.pixels, start=placed.start[0]):
        for polygon in contours.trace(plane, keyhole):
            points = stack.plane(index).to_lps(np.pad(polygon + placed.start[1:], ((0, 0), (1, 0))))
            contour = item(
                ContourImageSequence=[image_reference(stack.series.frames[index])],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
                ContourNumber=len(found) + 1,
            )
            # Five decimals keep within the 16 characters of a decimal string. As bytes, with the encoding declared,
            # pydicom writes them without making an object of each number.
            text = "\\".join(map(repr, (np.round(points, 5) + 0.0).ravel().tolist()))
            value = (text + " " * (len(text) % 2)).encode()
            contour[_CONTOUR_DATA] = RawDataElement(_CONTOUR_DATA, "DS", len(value), value, 0, True, True)
            contour.set_original_encoding(True, True, "iso8859")
            found.append(contour)
    return found
