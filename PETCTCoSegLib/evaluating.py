"""Contours against references, from whatever holds them."""

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, TypeAlias

import SimpleITK as sitk

from .errors import InputError
from .image.grid import Volume
from .io.sources import is_dicom_source
from .io.staging import require_free, staged_folder
from .io.tables import Line, read_table, unused_columns, write_records
from .loading import Source, load_structures
from .measure.consensus import Consensus, staple
from .measure.detection import Evaluation, evaluation
from .measure.volume_agreement import VolumeAgreement, plot_volumes, volume_agreement
from .results import label_values, read_labels

Contour: TypeAlias = str | os.PathLike[str] | sitk.Image
Label: TypeAlias = str | int | None

_COHORT_FILES = ("evaluation.csv", "volumes.json", "volumes.png")
_FURTHER_READER = re.compile(r"reference_?\d+")
_COLUMNS = re.compile(f"id|mask|reference|label|reference_label|image|{_FURTHER_READER.pattern}")


@dataclass(frozen=True)
class CohortEvaluation:
    cases: dict[str, Evaluation]
    volumes: VolumeAgreement
    notes: tuple[str, ...]


def evaluate(
    mask: Contour,
    reference: Contour | Sequence[Contour],
    label: Label = None,
    reference_label: Label = None,
    image: Source | None = None,
) -> Evaluation:
    """Each is a label image, its file, an RTSTRUCT or a DICOM SEG. A label is a value, or a structure's name.

    Several references are joined by STAPLE. DICOM contours are drawn on ``image``, or else on another argument's grid.
    """
    readers = list(reference) if isinstance(reference, list | tuple) else [reference]
    image = _grid_source(image, [mask, *readers])
    if len(readers) == 1:
        true = _read(readers[0], reference_label, image, "reference")
    else:
        true = Volume.of(consensus(readers, reference_label, image).mask)
    return evaluation(_read(mask, label, image, "mask"), true)


def consensus(readers: Sequence[Contour], label: Label = None, image: Source | None = None) -> Consensus:
    """STAPLE's estimate of the true contour, and of each reader's sensitivity and specificity."""
    image = _grid_source(image, readers)
    return staple([_read(one, label, image, f"contour of reader {n}").trimmed() for n, one in enumerate(readers, 1)])


def evaluate_cohort(
    table: str | os.PathLike[str], folder: str | os.PathLike[str], *, overwrite: bool = False
) -> CohortEvaluation:
    """Write each case's figures, and the regression and Bland-Altman plots of their volumes.

    The columns are id, mask and reference, and optionally reference_2 and so on, label, reference_label and image.
    """
    require_free(folder, () if overwrite else _COHORT_FILES)
    columns, lines = read_table(Path(table), ("id", "mask", "reference"))
    cases: dict[str, Evaluation] = {}
    problems = []
    for line in lines:
        try:
            if line.text("id") in cases:
                raise InputError(f"{line} repeats this id. Give each case its own.")
            cases[line.text("id")] = _evaluate_line(line)
        except InputError as error:
            problems.append(f"Case {line.cells.get('id', 'without an id')}: {error}")
    if problems:  # statistics of the rest would pass for those of the cohort
        raise InputError(" ".join(problems))
    volumes = [one.volume_ml for one in cases.values()], [one.reference_volume_ml for one in cases.values()]
    found = CohortEvaluation(cases, volume_agreement(*volumes), unused_columns(columns, _COLUMNS.fullmatch))
    with staged_folder(folder, overwrite, _COHORT_FILES) as stage:
        header = ("id", *(figure.name for figure in fields(Evaluation)))
        write_records(stage / "evaluation.csv", header, ({"id": name, **vars(one)} for name, one in cases.items()))
        (stage / "volumes.json").write_text(as_json(found.volumes), encoding="utf-8")
        plot_volumes(*volumes, stage / "volumes.png")
    return found


def _evaluate_line(line: Line) -> Evaluation:
    readers = [line.path(column) for column in ("reference", *filter(_FURTHER_READER.fullmatch, line.cells))]
    image = line.path("image") if "image" in line.cells else None
    return evaluate(line.path("mask"), readers, line.cells.get("label"), line.cells.get("reference_label"), image)


def as_json(figures: Any, **more: object) -> str:
    """Of a dataclass of numbers. JSON has no NaN."""
    return json.dumps({name: None if math.isnan(value) else value for name, value in asdict(figures).items()} | more)


def _grid_source(image: Source | None, contours: Sequence[Contour]) -> Source | None:
    return next((source for source in contours if not is_dicom_source(source)), None) if image is None else image


def _read(source: Contour, label: Label, on: Source | None, name: str) -> Volume:
    if is_dicom_source(source):
        if on is None:
            raise InputError("Both contours are DICOM. Give the image that they lie on too.")
        structures = load_structures(source, on)
        chosen = [one for one in structures if label is None or one.name.casefold() == str(label).casefold()]
        if len(chosen) != 1:
            names = ", ".join(one.name for one in structures) or "none"
            raise InputError(f"Name one structure of the {name} as its label. It has: {names}.")
        return Volume.of(chosen[0].mask)
    labels = read_labels(source, name)
    if label is None:
        return labels
    values = label_values(labels)
    if not str(label).isdecimal() or int(label) not in values:
        raise InputError(f"The {name} has no label {label}. It has: {', '.join(f'{v:g}' for v in values) or 'none'}.")
    return Volume(labels.array == int(label), labels.grid)
