"""Finding series by their headers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

import pydicom
from pydicom import Dataset, uid

from ...errors import InputError
from ..sources import MAGIC_END, File, Paths, list_files, looks_like_dicom, opener
from . import tags

_IMAGE_CLASSES = {
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
    uid.PositronEmissionTomographyImageStorage,
    uid.EnhancedPETImageStorage,
    uid.LegacyConvertedEnhancedPETImageStorage,
}
# Legacy Converted images keep the old attributes in these two groups.
_UNASSIGNED = ("UnassignedPerFrameConvertedAttributesSequence", "UnassignedSharedConvertedAttributesSequence")


@dataclass(frozen=True, eq=False)
class Frame:
    """One slice: a classic file, or a frame of an enhanced one."""

    file: File
    header: Dataset = field(repr=False)
    index: int | None = None
    """Its place in an enhanced file."""
    groups: tuple[Dataset, ...] = field(default=(), repr=False)
    """Its own functional groups, then the shared ones."""

    def holder(self, key: tags.Key, group: str | None = None) -> Dataset:
        """Where this frame's value of an element is: in the functional group of that name, or else in the header."""
        for groups in self.groups:
            for name in (group, *_UNASSIGNED) if group else _UNASSIGNED:
                if name in groups and key in (item := tags.first_item(groups, name)):
                    return item
        return self.header

    def text(self, key: tags.Key, group: str | None = None) -> str:
        return tags.text(self.holder(key, group), key)

    def number(self, key: tags.Key, group: str | None = None) -> float | None:
        return tags.number(self.holder(key, group), key)

    @property
    def value_mapping(self) -> Dataset | None:
        """The Real World Value Mapping of an enhanced PET frame, which gives its units and its scale."""
        if self.text("Modality") != "PT":
            return None
        mappings = [item for groups in self.groups for item in tags.items(groups, "RealWorldValueMappingSequence")]
        return next((item for item in mappings if "RealWorldValueSlope" in item), None)


@dataclass(frozen=True, eq=False)
class Series:
    """The headers of one series of CT, MR or PET slices."""

    frames: tuple[Frame, ...] = field(repr=False)
    uid: str
    modality: str
    number: str
    description: str
    frame_of_reference: str
    attenuation_corrected: bool

    @property
    def header(self) -> Dataset:
        return self.frames[0].header

    @property
    def name(self) -> str:
        """For messages."""
        return f"{'PET' if self.modality == 'PT' else self.modality} series {self.number}".strip()


def find_series(source: Paths) -> list[Series]:
    """The CT, MR and PET series in a folder, a zip or a list of files. No pixels are read."""
    instances: dict[str, dict[object, list[Frame]]] = defaultdict(dict)
    with tags.parsing("the DICOM headers"):
        for file, header in read_headers(source):
            if _is_slice(file, header):
                frames = frames_of(file, header)
                # Copies of a file count once. The position tells apart slices that were given one UID.
                key = (tags.text(header, "SOPInstanceUID") or file, tags.text(header, "ImagePositionPatient"))
                instances[tags.text(header, "SeriesInstanceUID")].setdefault(key, frames)
        return [
            _series(series_uid, [frame for frames in found.values() for frame in frames])
            for series_uid, found in sorted(instances.items())
        ]


def read_headers(source: Paths) -> Iterator[tuple[File, Dataset]]:
    """Every DICOM file's header. Other files are skipped."""
    with opener() as open_file:
        for file in list_files(source):
            with tags.parsing(f"the file {file.name}"), open_file(file) as stream:
                header, end = _header(stream), stream.tell()
            if header is not None:
                yield File(file.path, file.member, end), header


def read_dataset(stream: IO[bytes], stop_before_pixels: bool = False) -> Dataset:
    dataset = pydicom.dcmread(stream, stop_before_pixels=stop_before_pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    dataset.buffer = None  # a member of a zip, which would keep the header from being copied or pickled
    return dataset


def require_one_patient(*series: Series) -> None:
    """Names are spelt differently from system to system, so they count only where an ID is missing."""
    headers = [frame.header for one in series for frame in one.frames]
    identified = all(tags.text(header, "PatientID") for header in headers)
    for keyword in ("PatientID" if identified else "PatientName", "PatientBirthDate"):
        if len({tags.text(header, keyword).rstrip("^").casefold() for header in headers} - {""}) > 1:
            raise InputError(
                f"The images are of different patients: {tags.label(keyword)} differs. Give one patient's scans."
            )


def _header(stream: IO[bytes]) -> Dataset | None:
    start = stream.read(MAGIC_END)
    if not looks_like_dicom(start):
        return None
    stream.seek(0)
    if start.endswith(b"DICM"):
        header = read_dataset(stream, stop_before_pixels=True)
        if not header:
            raise EOFError("nothing follows the file's meta information")
        return header
    try:
        return read_dataset(stream, stop_before_pixels=True)
    except tags.DAMAGE:
        return None  # it only began like DICOM


def _is_slice(file: File, header: Dataset) -> bool:
    sop_classes = {tags.text(header, "SOPClassUID"), tags.text(header.file_meta, "MediaStorageSOPClassUID")}
    if "LOCALIZER" in tags.texts(header, "ImageType"):
        return False
    complete = tags.text(header, "Modality") in ("CT", "MR", "PT") and tags.text(header, "SeriesInstanceUID") != ""
    if not sop_classes & _IMAGE_CLASSES:
        return complete and "ImagePositionPatient" in header and tags.number(header, "SamplesPerPixel") == 1
    if not complete or "Rows" not in header:
        raise InputError(f"The header of the file {file.name} is truncated or damaged. Copy or export it again.")
    return True


def frames_of(file: File, header: Dataset) -> list[Frame]:
    per_frame = tags.items(header, "PerFrameFunctionalGroupsSequence")
    if (tags.number(header, "NumberOfFrames") or 1) != max(len(per_frame), 1):
        return [Frame(file, header, 0)]  # refused, for want of positions, only if this series is chosen
    if not per_frame:
        return [Frame(file, header)]
    shared = tags.first_item(header, "SharedFunctionalGroupsSequence")
    return [Frame(file, header, index, (groups, shared)) for index, groups in enumerate(per_frame)]


def _series(series_uid: str, frames: list[Frame]) -> Series:
    first = frames[0]
    corrected = "ATTN" in first.text("CorrectedImage").split("\\") or first.text("AttenuationCorrected") == "YES"
    return Series(
        frames=tuple(frames),
        uid=series_uid,
        modality=first.text("Modality"),
        number=first.text("SeriesNumber"),
        description=str(first.header.get("SeriesDescription") or ""),
        frame_of_reference=first.text("FrameOfReferenceUID"),
        attenuation_corrected=corrected,
    )
