"""Training a segmenter for one tracer, or the tracer classifier, from a table of cases."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from .errors import InputError
from .image.checks import scalar_volume
from .image.grid import Grid, Volume
from .image.resample import sample_mask
from .image.study import Study
from .io.files import read_image, write_image
from .io.staging import require_free, staged_folder
from .io.tables import read_table
from .loading import load
from .wholebody.body import Body
from .wholebody.models.child import run_worker
from .wholebody.models.classifier import classifier_picture, run_yolo
from .wholebody.models.nnunet import channel
from .wholebody.options import TRACERS, ClassifierRecipe, Progress, SegmenterRecipe, tracer_named, unreported

PAPER_SEGMENTER, PAPER_CLASSIFIER = SegmenterRecipe(), ClassifierRecipe()
_DATASET = "Dataset001_Lesions"
_FILE_COLUMNS = ("pet", "ct", "lesions", "organs")
_SMALLEST_PATCH = 16
Case = dict[str, str]


def train_segmenter(
    cases: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    tracer: str,
    *,
    organs: Sequence[str] = (),
    recipe: SegmenterRecipe = PAPER_SEGMENTER,
    device: str = "auto",
    resume: bool = False,
    progress: Progress = unreported,
) -> Path:
    """Returns the model's folder, which appears only when training has ended.

    ``cases`` is a CSV file with the columns pet, lesions and tracer, and optionally ct and organs. The rows of
    ``tracer`` are used. ``organs`` names the labels 1, 2, ... of the organ maps; higher labels are left out.
    """
    folder, tracer = Path(folder).resolve(), tracer_named(tracer)
    if recipe.patch < _SMALLEST_PATCH:
        raise InputError(f"The patch must have at least {_SMALLEST_PATCH} voxels along its edge.")
    if len({*organs, "background", "lesion"}) != len(organs) + 2:
        raise InputError("Each organ needs a name of its own, other than background and lesion.")
    required = ("pet", "lesions", "organs") if organs else ("pet", "lesions")
    rows = [case for case in _read_cases(Path(cases), required) if case["tracer"] == tracer]
    if not rows:
        raise InputError(f"{cases} lists no {tracer} case. Check its tracer column.")
    if not organs and any(case.get("organs") for case in rows):
        raise InputError("The cases have organ maps. Name their labels 1, 2, ... in order (--organs).")
    require_free(folder, ("model",) if resume else ("model", "raw", "preprocessed", "results"))
    if not (folder / "raw").exists():
        with staged_folder(folder) as stage:
            _write_dataset(rows, stage / "raw" / _DATASET, tracer, organs, progress)
    request = {"recipe": asdict(recipe), "device": device, "resume": resume, "model": folder / "model"}
    request["preprocessed"] = folder / "preprocessed" / _DATASET
    variables = {f"nnUNet_{name}": str(folder / name) for name in ("raw", "preprocessed", "results")}
    run_worker("train", "nnunet", request, progress, **variables)
    return folder / "model"


def train_classifier(
    cases: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    recipe: ClassifierRecipe = PAPER_CLASSIFIER,
    device: str = "auto",
    progress: Progress = unreported,
) -> Path:
    """Returns the classifier's file. ``cases`` is a CSV file with the columns pet and tracer."""
    rows = _read_cases(Path(cases), ("pet",))
    if {case["tracer"] for case in rows} != set(TRACERS):
        raise InputError(f"The classifier needs cases of both FDG and PSMA. Add some to {cases}.")
    require_free(folder, ("classifier.pt",))
    with staged_folder(folder) as stage, tempfile.TemporaryDirectory(prefix="petctcoseg-") as pictures:
        for number, case in enumerate(rows):
            progress(number / len(rows), "Reading cases")
            path = Path(pictures, "train", case["tracer"], f"{number}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            with _blamed_on(case):
                study = load(case["pet"], anatomy_series="none")
                classifier_picture(Body.of(Volume.of(study.pet), is_suv=False)).save(path)
        # Ultralytics insists on a validation folder. It selects nothing here: the last weights are kept.
        shutil.copytree(Path(pictures, "train"), Path(pictures, "val"))
        request = {"task": "train", "pictures": pictures, "recipe": asdict(recipe), "device": device}
        run_yolo({**request, "weights": stage / "classifier.pt"}, progress)
    return Path(folder, "classifier.pt")


def _read_cases(table: Path, required: Sequence[str]) -> list[Case]:
    """Paths are relative to the table."""
    needed, cases = (*required, "tracer"), []
    for line in read_table(table, needed)[1]:
        case = line.cells | {name: line.text(name) for name in needed}
        case.update({name: str(line.path(name)) for name in _FILE_COLUMNS if name in case})
        with _blamed_on(case):
            cases.append({**case, "tracer": tracer_named(case["tracer"])})
    return cases


@contextmanager
def _blamed_on(case: Case) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Case {case['pet']}: {error}") from error


def _write_dataset(cases: Sequence[Case], folder: Path, tracer: str, organs: Sequence[str], progress: Progress) -> None:
    channels = ("CT", "PET") if any(case.get("ct") for case in cases) else ("PET",)
    for name in ("imagesTr", "labelsTr"):
        (folder / name).mkdir(parents=True)
    for number, case in enumerate(cases):
        progress(number / len(cases), "Reading cases")
        with _blamed_on(case):
            study = load(case["pet"], case.get("ct") or None)
            for index, kind in enumerate(channels):
                write_image(channel(study, kind).to_image(), folder / "imagesTr" / f"case{number}_{index:04}.nii.gz")
            labels = _merged_labels(case, study, len(organs))
            write_image(labels.to_image(), folder / "labelsTr" / f"case{number}.nii.gz")
    description = {
        "channel_names": dict(enumerate(channels)),
        "labels": {name: label for label, name in enumerate(("background", *organs, "lesion"))},
        "numTraining": len(cases),
        "file_ending": ".nii.gz",
        "tracer": tracer,
    }
    (folder / "dataset.json").write_text(json.dumps(description, indent=1), encoding="utf-8")


def _merged_labels(case: Case, study: Study, organ_count: int) -> Volume:
    """Organs keep their labels, and lesions take the next one, also where they lie within an organ."""
    grid = channel(study, "PET").grid
    merged = np.zeros(grid.shape, np.uint8)
    if organ_count:
        organs = Volume.of(scalar_volume(read_image(case["organs"]), "organ map"))
        for label in range(1, organ_count + 1):
            merged[_on_grid(Volume(organs.array == label, organs.grid), grid)] = label
    lesions = Volume.of(scalar_volume(read_image(case["lesions"]), "lesion mask"))
    is_lesion = _on_grid(lesions, grid)
    if lesions.array.any() and not is_lesion.any():
        raise InputError("Its lesions lie outside the PET, or are smaller than a voxel. Check that the files match.")
    merged[is_lesion] = organ_count + 1
    return Volume(merged, grid)


def _on_grid(mask: Volume, grid: Grid) -> np.ndarray:
    return sample_mask(mask.trimmed().upright(), grid) >= 0.5
