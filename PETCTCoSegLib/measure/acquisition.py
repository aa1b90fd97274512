"""What a PET's DICOM header says about the scan. Text is empty where it says nothing."""

from dataclasses import dataclass, field

from ..image.study import Study
from ..wholebody.tracer import header_names, tracer_from

_IDENTITY = {
    "Patient": "PatientName",
    "Patient ID": "PatientID",
    "Birth date": "PatientBirthDate",
    "Scan date": "StudyDate",
}


@dataclass(frozen=True)
class Acquisition:
    tracer: str = ""
    """FDG, PSMA, or the header's own words."""
    scanner: str = ""
    reconstruction: str = ""
    date: str = field(default="", repr=False)
    identity: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @staticmethod
    def of(study: Study) -> "Acquisition":
        if study.pet_slices is None:
            return Acquisition()
        from ..io.dicom import tags

        header, names = study.pet_slices.series.header, header_names(study, None)[0]

        def words(*keywords: str) -> str:
            return " ".join(str(header.get(keyword) or "").replace("^", " ") for keyword in keywords).strip()

        with tags.parsing("the PET's header"):
            return Acquisition(
                tracer_from(names),
                words("Manufacturer", "ManufacturerModelName"),
                words("ReconstructionMethod", "ConvolutionKernel"),
                words("StudyDate"),
                tuple(
                    (label, _dashed(words(keyword), keyword)) for label, keyword in _IDENTITY.items() if words(keyword)
                ),
            )


def _dashed(text: str, keyword: str) -> str:
    return f"{text[:4]}-{text[4:6]}-{text[6:]}" if keyword.endswith("Date") and len(text) == 8 else text
