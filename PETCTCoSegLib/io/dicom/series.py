"""Finding series by their headers."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pydicom import Dataset, uid

from ...errors import InputError
from .. import limits
from ..sources import File, Paths, list_files, opener
from . import tags
from .headers import DicomFile, read_header
from .privacy import quotable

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
_OF_ONE_SERIES = ("Modality", "SeriesNumber", "FrameOfReferenceUID", "ImageOrientationPatient", "PixelSpacing")
_NOT_OF_A_COPY = ("ImagePositionPatient", "PatientID", "FrameReferenceTime")
# Legacy Converted images keep the old attributes in these two groups.
_UNASSIGNED = ("UnassignedPerFrameConvertedAttributesSequence", "UnassignedSharedConvertedAttributesSequence")


@dataclass(frozen=True, eq=False)
class Frame:
    """One slice: a classic file, or a frame of an enhanced one."""

    file: File
    """A :class:`DicomFile`, unless the header came from elsewhere."""
    header: Dataset = field(repr=False)
    index: int | None = None
    """Its place in an enhanced file."""
    groups: tuple[Dataset, ...] = field(default=(), repr=False)
    """Its own functional groups, then the shared ones."""

    def holder(self, key: tags.Key, group: str | None = None) -> Dataset:
        """Where this frame's value of an element is: in the functional group of that name, or else in the header."""
        for groups in self.groups:
            for name in (group, *_UNASSIGNED) if group else _UNASSIGNED:
                if tags.has(groups, name) and tags.has(item := tags.first_item(groups, name), key):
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
    other_images: int = 0
    """How many more files it has that are no slices, such as scouts."""
    has_stray: bool = False
    """Whether a slice that continues it bears another series' UID, as after damage."""

    @property
    def header(self) -> Dataset:
        return self.frames[0].header

    @property
    def name(self) -> str:
        """For messages."""
        return f"{'PET' if self.modality == 'PT' else self.modality} series {self.number}".strip()

    @property
    def public_description(self) -> str:
        """For messages."""
        with tags.parsing(f"the headers of {self.name}"):
            return quotable(self.description, self.header)


def find_series(source: Paths) -> list[Series]:
    """The CT, MR and PET series in a folder, a zip or a list of files. No pixels are read."""
    instances: dict[str, dict[object, list[Frame]]] = defaultdict(dict)
    others: Counter[str] = Counter()
    with tags.parsing("the DICOM headers"):
        for file, header in _read_headers(source):
            series_uid = tags.text(header, "SeriesInstanceUID")
            if not _is_slice(file, header):
                others[series_uid] += 1
                continue
            # Copies of a file count once. The rest tells apart slices that were given one UID.
            key = tags.text(header, "SOPInstanceUID") or file, *(tags.text(header, name) for name in _NOT_OF_A_COPY)
            instances[series_uid].setdefault(key, frames_of(file, header))
        found = [
            _series(series_uid, [frame for frames in files.values() for frame in frames], others[series_uid])
            for series_uid, files in sorted(instances.items())
        ]
        singles = {_place_in_series(one.frames[0]) for one in found if len(one.frames) == 1}
        return [replace(one, has_stray=True) if singles and _goes_on_in(one, singles) else one for one in found]


def require_one_patient(*series: Series) -> None:
    if keyword := differing_identity([frame.header for one in series for frame in one.frames]):
        raise InputError(
            f"The images are of different patients: {tags.label(keyword)} differs. Give one patient's scans."
        )


def differing_identity(headers: Sequence[Dataset]) -> str | None:
    """The element that shows two patients. Systems spell names differently, so those count only for want of an ID."""
    headers = list({id(header): header for header in headers}.values())
    issuers = {tags.text(header, "IssuerOfPatientID").casefold() for header in headers} - {""}
    identified = all(tags.text(header, "PatientID") for header in headers) and len(issuers) < 2
    with tags.parsing("the DICOM headers"):
        for keyword in ("PatientID", "PatientBirthDate", *(() if identified else ("PatientName",))):
            spellings = {tags.text(header, keyword): header for header in headers}.values()
            if len(spellings) > 1 and len({_spelt_alike(header.get(keyword)) for header in spellings} - {""}) > 1:
                return keyword
    return None


def _spelt_alike(value: object) -> str:
    return re.sub(r"[\^\s]+", " ", str(value or "")).strip().casefold()


def _read_headers(source: Paths) -> Iterator[tuple[DicomFile, Dataset]]:
    """Files that are not DICOM are skipped."""
    last_size = total_size = 0
    with opener() as open_file:
        for file in list_files(source):
            with tags.parsing(file.name), open_file(file) as stream:
                found = read_header(file, stream, only_images=True, likely_size=last_size)
            if found is not None:
                last_size = found[0].header_size
                total_size += last_size
                if total_size > limits.MAX_ALL_HEADERS_BYTES:
                    raise InputError(
                        f"The headers of these files are over {limits.MAX_ALL_HEADERS_BYTES / 2**30:g} GiB. "
                        "Give the folder of one examination."
                    )
                yield found


def _place_in_series(frame: Frame) -> tuple[tuple[str, ...], float]:
    return tuple(map(frame.text, _OF_ONE_SERIES)), frame.number("InstanceNumber") or 0


def _goes_on_in(series: Series, singles: set[tuple[tuple[str, ...], float]]) -> bool:
    places = sorted(map(_place_in_series, series.frames), key=lambda place: place[1])
    (alike, first), (_, last) = places[0], places[-1]
    return last > first and bool({(alike, first - 1), (alike, last + 1)} & singles)


def _is_slice(file: DicomFile, header: Dataset) -> bool:
    sop_classes = {tags.text(header, "SOPClassUID"), file.sop_class}
    if "LOCALIZER" in tags.texts(header, "ImageType"):
        return False
    complete = tags.text(header, "Modality") in ("CT", "MR", "PT") and tags.text(header, "SeriesInstanceUID") != ""
    # A file that has meta information says what it is, unless a damaged length there has derailed the reading.
    unnamed = file.meta_end > 0 and not complete and not any(re.fullmatch(r"[\d.]+", name) for name in sop_classes)
    if not sop_classes & _IMAGE_CLASSES and not unnamed:
        return complete and "ImagePositionPatient" in header and tags.number(header, "SamplesPerPixel") == 1
    if not complete or "Rows" not in header:
        raise InputError(f"The header of {file.name} is truncated or damaged. Copy or export it again.")
    return True


def frames_of(file: DicomFile, header: Dataset) -> list[Frame]:
    per_frame = tags.items(header, "PerFrameFunctionalGroupsSequence")
    if (tags.number(header, "NumberOfFrames") or 1) != max(len(per_frame), 1):
        return [Frame(file, header, 0)]  # refused, for want of positions, only if this series is chosen
    if not per_frame:
        return [Frame(file, header)]
    shared = tags.first_item(header, "SharedFunctionalGroupsSequence")
    return [Frame(file, header, index, (groups, shared)) for index, groups in enumerate(per_frame)]


def _series(series_uid: str, frames: list[Frame], other_images: int) -> Series:
    first = frames[0]
    corrected = "ATTN" in first.text("CorrectedImage").split("\\") or first.text("AttenuationCorrected") == "YES"
    return Series(
        frames=tuple(frames),
        uid=series_uid,
        modality=first.text("Modality"),
        number=number if re.fullmatch(r"[+-]?\d{1,12}", number := first.text("SeriesNumber")) else "",
        description=str(first.header.get("SeriesDescription") or ""),
        frame_of_reference=first.text("FrameOfReferenceUID"),
        attenuation_corrected=corrected,
        other_images=other_images,
    )
