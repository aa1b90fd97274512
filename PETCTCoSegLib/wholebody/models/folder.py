"""What an nnU-Net model folder says about itself. Only its JSON files are read here, which run no code."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError

_CHECKPOINTS = ("checkpoint_final.pth", "checkpoint_best.pth")
_LESION = re.compile(r"lesion|tumou?r|cancer|metasta", re.IGNORECASE)


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    checkpoints: tuple[Path, ...]
    """One for each fold."""
    channels: tuple[str, ...]
    """Each is PET or CT."""
    lesion_labels: tuple[int, ...]
    organs: dict[int, str]
    tracer: str | None
    needs_suv: bool

    @staticmethod
    def read(root: Path, lesion_label: int | None = None, takes_pet: bool = False) -> ModelFolder:
        """``root`` holds the model, or one folder that does. ``takes_pet`` overrules the name of a single channel."""
        path = _find(root)
        try:
            dataset, plans = (json.loads((path / f"{name}.json").read_bytes()) for name in ("dataset", "plans"))
            names = dataset.get("channel_names") or dataset["modality"]
            channels = ("PET",) if takes_pet else _channels([names[key] for key in sorted(names, key=int)])
            labels = {name: _values(value) for name, value in dataset["labels"].items() if name != "ignore"}
            schemes = {
                configuration["normalization_schemes"][channels.index("PET")]
                for configuration in plans["configurations"].values()
                if "normalization_schemes" in configuration
            }
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"Cannot read the JSON files of the model {path} ({error!r}). Copy it again.") from error
        labels = {name: values for name, values in labels.items() if values != (0,)}
        lesion = _lesion_labels(labels, lesion_label)
        organs = {values[0]: name for name, values in labels.items() if len(values) == 1 and values[0] not in lesion}
        needs_suv = schemes != {"ZScoreNormalization"}
        return ModelFolder(path, _checkpoints(path), channels, lesion, organs, dataset.get("tracer"), needs_suv)


def _find(root: Path) -> Path:
    for depth in range(4):
        plans = root.glob("*/" * depth + "plans.json")
        found = sorted(
            file.parent for file in plans if any(file.parent.glob("fold_*")) and "__MACOSX" not in file.parts
        )
        if len(found) > 1:
            raise InputError(f"{root} holds several models: {', '.join(path.name for path in found)}. Give one.")
        if found:
            return found[0].resolve()
    raise InputError(
        f"{root} is no nnU-Net v2 model. Give the folder with dataset.json, plans.json and fold_*, or a published name."
    )


def _values(label: int | str | list[int]) -> tuple[int, ...]:
    return tuple(map(int, label)) if isinstance(label, list) else (int(label),)


def _channels(names: list[str]) -> tuple[str, ...]:
    def kind(name: str) -> str:
        if re.search(r"pet|suv|\bpt\b|fdg|psma", name.replace("_", " "), re.IGNORECASE):
            return "PET"
        return "CT" if name.upper().startswith("CT") else name

    kinds = tuple(map(kind, names))
    if sorted(kinds) not in (["PET"], ["CT", "PET"]):
        raise InputError(
            f"The model takes the channels {', '.join(names)}, but only PET, or CT and PET, can be given. "
            "If that is what they are, name them so in a copy of its dataset.json."
        )
    return kinds


def _lesion_labels(labels: dict[str, tuple[int, ...]], stated: int | None) -> tuple[int, ...]:
    named = [values for name, values in labels.items() if _LESION.search(name) or len(labels) == 1]
    if stated is None and named:
        return tuple(sorted({value for values in named for value in values}))
    if stated is not None and any(stated in values for values in labels.values()):
        return (stated,)
    listed = ", ".join(f"{name} {values[0]}" for name, values in labels.items())
    raise InputError(f"State which of the model's labels is the lesion. It has: {listed}.")


def _checkpoints(path: Path) -> tuple[Path, ...]:
    """The folds of cross-validation are averaged, as nnU-Net does; without them, the fold trained on all cases."""
    for name in _CHECKPOINTS:
        if found := sorted(path.glob(f"fold_[0-9]*/{name}")) or sorted(path.glob(f"fold_all/{name}")):
            return tuple(found)
    raise InputError(f"The model {path} has no fold with a {_CHECKPOINTS[0]}. Finish its training, or copy it again.")
