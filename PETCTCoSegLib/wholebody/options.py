"""What a user can choose. Imports nothing heavy: the command line builds its options from this file."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from ..errors import InputError
from ..lesion.settings import require_choice

TRACERS = ("FDG", "PSMA")
PRESETS = ("default", "suv4")
DEVICES = ("auto", "cpu", "cuda", "mps")

Progress = Callable[[float, str], None]
"""Told the share done and the step, several times a second. To cancel, it raises: the exception passes through."""


def unreported(share: float, step: str) -> None:
    """The progress of a caller who does not watch."""


@dataclass(frozen=True)
class ModelOptions:
    """How trained models are loaded and run."""

    trust: bool = False
    """A model is code, and runs with your rights. This says that you trust the source of those that you name."""
    download: bool = False
    """Consent to download a published model that is not yet on this machine."""
    device: str = "auto"
    mirror: bool = True
    """nnU-Net's averaging over mirror images, which is applied around possible lesions."""
    lesion_label: int | None = None
    """For a model whose labels do not say which is the lesion."""

    def __post_init__(self) -> None:
        require_choice("device", self.device, DEVICES)


def _setting(default: Any, description: str) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class _Recipe:
    def __post_init__(self) -> None:
        for option in fields(self):
            value, kind = getattr(self, option.name), type(option.default)
            if type(value) not in (int, kind) or not 0 < value < math.inf:
                raise InputError(f"{option.name} must be a positive {kind.__name__}, but is {value!r}.")


@dataclass(frozen=True)
class SegmenterRecipe(_Recipe):
    """The defaults are those of Liu et al. 2024, or nnU-Net's where the paper gives none."""

    epochs: int = _setting(1000, "passes of training")
    iterations: int = _setting(250, "batches in an epoch")
    batch: int = _setting(4, "patches in a batch")
    patch: int = _setting(160, "voxels along a patch's edge")
    features: int = _setting(32, "channels of the first stage")
    learning_rate: float = _setting(0.01, "at the start")


@dataclass(frozen=True)
class ClassifierRecipe(_Recipe):
    """The defaults are those of Liu et al. 2024."""

    epochs: int = _setting(200, "passes of training")
    batch: int = _setting(16, "pictures in a batch")
    size: int = _setting(640, "pixels along a picture's edge")
    learning_rate: float = _setting(0.0001, "at the start")


def tracer_named(name: object) -> str:
    require_choice("The tracer", str(name).upper(), TRACERS)
    return str(name).upper()
