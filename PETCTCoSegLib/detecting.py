"""All the lesions of a whole-body scan (after Liu et al. 2024), and the folder of results."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from . import outputs
from .errors import InputError
from .exporting import Export
from .image.filters import single_threaded
from .image.grid import Grid, Volume
from .image.study import Study
from .io.segmentation import write_segmentation
from .io.staging import staged_folder
from .io.tables import write_table
from .lesion.settings import require_choice
from .measure.patient import Measurements, quantify
from .measure.projection import Projection
from .reporting import ANONYMOUS, ReportOptions
from .wholebody import rules
from .wholebody.body import Body
from .wholebody.landmarks import Landmarks
from .wholebody.models import nnunet
from .wholebody.models.classifier import classify
from .wholebody.options import PRESETS, ModelOptions, Progress, tracer_named, unreported
from .wholebody.result import Detection
from .wholebody.tracer import TracerCall, from_pattern, header_names, with_header

FILES = (*outputs.FILES, "detection.json", "set_aside.csv", "mip.png", "organs.seg.nrrd")
_FORMAT_VERSION = 1
_CAUTIOUS = ModelOptions()


@single_threaded
def detect(
    study: Study,
    *,
    tracer: str | None = None,
    preset: str = "default",
    model: nnunet.Model | None = None,
    classifier: str | os.PathLike[str] | None = None,
    options: ModelOptions = _CAUTIOUS,
    dicom_file: str | os.PathLike[str] | None = None,
    progress: Progress = unreported,
) -> Detection:
    """Find the tracer, then the lesions. A reader must check both the lesions and what was set aside.

    :param tracer: FDG or PSMA, to overrule the DICOM header and the picture.
    :param preset: For the built-in detector. "suv4" is the benchmark's preselection: SUV 4 or more, and 3 mL or more.
    :param model: An nnU-Net in its place: a folder, "lion", "lion-fdg", "lion-psma", or a dict by tracer.
    :param classifier: A trained ``.pt`` file, which reads the tracer in place of the built-in rules.
    :param dicom_file: One of the PET's files, to read the tracer from, where another program loaded the image.
    """
    if not isinstance(study, Study):
        raise InputError(f"The study must be what load() returns, but is a {type(study).__name__}.")
    require_choice("preset", preset, PRESETS)
    if model is not None and preset != "default":
        raise InputError("A preset applies only to the built-in detector. Leave out the preset or the model.")
    stated = None if tracer is None else TracerCall(tracer_named(tracer), "user")
    progress(0.0, "Reading the uptake pattern")
    landmarks = Landmarks.of(Body.of(Volume.of(study.pet), study.pet_units == "SUVbw"))
    header = header_names(study, dicom_file)
    call = stated or with_header(from_pattern(landmarks), *header)
    if classifier is not None and call.source == "uptake pattern":
        call = with_header(classify(landmarks.body, Path(classifier), options, progress), *header)
    if model is not None:
        return nnunet.find_lesions(study, model, call, options, progress)
    if preset == "suv4":
        return rules.preselect(study, landmarks, call)
    return rules.find_lesions(study, landmarks, call, progress)


def save_detection(
    found: Detection,
    folder: str | os.PathLike[str],
    *,
    liver_ras: Iterable[float] | None = None,
    blood_pool_ras: Iterable[float] | None = None,
    report: ReportOptions = ANONYMOUS,
    overwrite: bool = False,
) -> Export:
    """Write all of :data:`FILES` that apply, or nothing. Without lesions the mask is empty."""
    measured = quantify(found.study, found.lesions, liver_ras=liver_ras, blood_pool_ras=blood_pool_ras)
    with staged_folder(folder, overwrite, FILES) as stage:
        warnings = write_detection(found, measured, stage, ReportOptions.checked(report))
        files = tuple(Path(folder, name) for name in FILES if (stage / name).exists())
    return Export(files, warnings)


def write_detection(found: Detection, measured: Measurements, folder: Path, report: ReportOptions) -> tuple[str, ...]:
    warnings = outputs.write_results(measured, folder, report.noting(found.cautions))
    if found.organs:
        write_segmentation([found.organs], Grid.of(found.study.pet), folder / "organs.seg.nrrd")
    _write_summary(found, folder)
    set_aside = [("", spot.region) for spot in found.set_aside]
    Projection.of(found.study).with_outlines(measured.masks, set_aside).save(folder / "mip.png", compress_level=1)
    return warnings


def _write_summary(found: Detection, folder: Path) -> None:
    summary = {
        "format_version": _FORMAT_VERSION,
        "tracer": asdict(found.tracer_call),
        "lesion_count": len(found.lesions),
        "total_volume_ml": found.total_ml,
        "pet_units": found.study.pet_units,
        "notes": found.notes,
    }
    (folder / "detection.json").write_text(json.dumps(summary, indent=1), encoding="utf-8")
    header = ("number", "reason", "volume_ml", "pet_max", "peak_r_mm", "peak_a_mm", "peak_s_mm")
    spots = enumerate(found.set_aside, start=1)
    rows = [(number, spot.reason, spot.volume_ml, spot.peak, *spot.peak_ras) for number, spot in spots]
    write_table(folder / "set_aside.csv", header, rows)
