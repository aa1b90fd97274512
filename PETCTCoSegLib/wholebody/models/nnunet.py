"""Lesions and organs from an nnU-Net (Isensee et al., Nat Methods 2021;18:203), one for each tracer."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...image.components import components
from ...image.grid import Grid, Volume
from ...image.resample import in_view, sample
from ...image.structure import Structure
from ...image.study import Study
from ..delineate import from_mask
from ..options import ModelOptions, Progress, tracer_named
from ..result import Detection
from ..tracer import TracerCall
from .child import require_trust, run_worker
from .folder import ModelFolder
from .published import PUBLISHED, Published, fetch

OneModel = str | os.PathLike[str] | Published
Model = OneModel | Mapping[str, OneModel]

_AIR_HU = -1000
_ORGAN_COLORS = ((120, 160, 220), (150, 200, 140), (190, 150, 210), (110, 200, 200), (200, 190, 130))


def open_model(model: Model, tracer: str, options: ModelOptions, progress: Progress) -> ModelFolder:
    """The model for a tracer: a folder, a published name, "lion" for either of LION's, or one for each tracer."""
    if isinstance(model, Mapping):
        by_tracer = {tracer_named(name): one for name, one in model.items()}
        if tracer not in by_tracer:
            raise InputError(f"The scan is {tracer}, and no model is given for that. Give one, or state the tracer.")
        model = by_tracer[tracer]
    if isinstance(model, str):
        model = PUBLISHED.get(model) or PUBLISHED.get(f"{model}-{tracer.lower()}") or model
    if isinstance(model, Published):
        _require_tracer(model.tracer, tracer)
        return ModelFolder.read(fetch(model, options.download, progress), model.lesion_label, takes_pet=True)
    folder = ModelFolder.read(Path(model), options.lesion_label)
    _require_tracer(folder.tracer, tracer)
    require_trust(folder.path, options.trust)
    return folder


def _require_tracer(trained_on: str | None, tracer: str) -> None:
    if trained_on not in (None, tracer):
        raise InputError(
            f"The model is for {trained_on}, but the scan is {tracer}. Choose another, or state the tracer."
        )


def channel(study: Study, kind: str) -> Volume:
    """A model's input, in training and in use alike: on the PET's grid, turned upright."""
    pet = Volume.of(study.pet).upright()
    if kind == "PET":
        return Volume(pet.array.astype(np.float32, copy=False), pet.grid)
    if study.anatomy_kind != "CT":
        raise InputError("The model takes CT and PET, but there is no CT. Load it, or choose a model for PET alone.")
    ct, to_ct = Volume.of(study.anatomy).upright(), study.pet_to_anatomy
    return Volume(np.where(in_view(ct.grid, pet.grid, to_ct), sample(ct, pet.grid, to_ct), _AIR_HU), pet.grid)


def predict(study: Study, model: ModelFolder, options: ModelOptions, progress: Progress) -> Volume:
    """The model's labels on the PET's grid."""
    if model.needs_suv and study.pet_units != "SUVbw":
        raise InputError(f"The model needs PET in SUVbw, but its units are {study.pet_units}. State the units.")
    inputs = [channel(study, kind) for kind in model.channels]
    with tempfile.TemporaryDirectory(prefix="petctcoseg-") as folder:
        image, labels = Path(folder, "image.npy"), Path(folder, "labels.npy")
        np.save(image, np.stack([volume.array for volume in inputs]))
        request = {
            "model": model.path,
            "checkpoints": model.checkpoints,
            "image": image,
            "spacing_mm": inputs[0].grid.spacing.tolist(),
            "pet_channel": model.channels.index("PET"),
            "lesion_labels": model.lesion_labels,
            "mirror": options.mirror,
            "device": options.device,
            "labels": labels,
        }
        run_worker("predict", "nnunet", request, progress)
        return Volume(np.load(labels), inputs[0].grid).reoriented(Grid.of(study.pet).steps)


def find_lesions(
    study: Study, model: Model, tracer: TracerCall, options: ModelOptions, progress: Progress
) -> Detection:
    folder = open_model(model, tracer.name, options, progress)
    labels = predict(study, folder, options, progress)
    parts = components(Volume(np.isin(labels.array, folder.lesion_labels), labels.grid))
    masks = {name: Volume(labels.array == label, labels.grid).trimmed() for label, name in folder.organs.items()}
    organs = tuple(
        Structure(name, mask.to_image(), _ORGAN_COLORS[number % len(_ORGAN_COLORS)])
        for number, (name, mask) in enumerate(masks.items())
        if mask.array.any()
    )
    notes = ("The model contours on PET's voxels. The anatomical contours are copies of those.",)
    lesions = tuple(from_mask(study, part) for part in parts)
    return Detection(study, tracer, lesions, organs=organs, notes=() if study.anatomy is None else notes)
