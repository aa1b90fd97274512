"""What an exported object takes over from the series that it refers to."""

from pydicom import Dataset
from pydicom.multival import MultiValue

from ...errors import InputError
from . import tags
from .series import Series

MANUFACTURER = "PETCTCoSeg"
DESCRIPTION = "PETCTCoSeg contours (research use)"
_TEXT = ("SH", "LO", "ST", "LT", "UT", "PN")
UTF_8 = "ISO_IR 192"
# Type 2: they must be there, and may be empty.
PATIENT_AND_STUDY = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "PositionReferenceIndicator",
)
_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")
_IDENTIFIERS = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "SOPClassUID", "SOPInstanceUID")


def require_referable(series: Series) -> None:
    headers = {id(frame.header): frame.header for frame in series.frames}.values()
    for keyword in _IDENTIFIERS:
        values = {tags.text(header, keyword) for header in headers}
        if not all(value and value.isascii() and value.isprintable() and len(value) < 256 for value in values):
            raise InputError(f"{series.name} has no sound {tags.label(keyword)} to refer to. Export it again.")
    if len({tags.text(header, "SOPInstanceUID") for header in headers}) < len(headers):
        raise InputError(f"Slices of {series.name} share one {tags.label('SOPInstanceUID')}. Export it again.")


def inherited(series: Series) -> Dataset:
    """The patient, study and frame of reference, as text that is free of the source's character set."""
    dataset = Dataset()
    with tags.parsing(f"the headers of {series.name}"):
        for keyword in (*PATIENT_AND_STUDY, "StudyInstanceUID", "FrameOfReferenceUID", *_IF_PRESENT):
            value = series.header.get(keyword) or ""
            if value or keyword not in _IF_PRESENT:
                setattr(dataset, keyword, list(map(str, value)) if isinstance(value, MultiValue) else str(value))
    return dataset


def declare_character_set(dataset: Dataset) -> None:
    """The simplest that will do, as older planning systems do not read UTF-8."""
    text = "".join(str(element.value) for element in dataset.iterall() if element.VR in _TEXT)
    dataset.SpecificCharacterSet = "ISO_IR 100" if max(text, default="") <= "\xff" else UTF_8


def item(**values: object) -> Dataset:
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset
