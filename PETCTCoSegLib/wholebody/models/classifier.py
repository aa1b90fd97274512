"""The tracer from a YOLOv8 classifier of the coronal MIP (Liu et al. 2024)."""

import json
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

from ...errors import InputError
from ...image.projection import inverted_grey
from ..body import Body
from ..options import TRACERS, ModelOptions, Progress
from ..tracer import TracerCall
from .child import require_trust, run_worker

_SURE = 0.9
_PIXELS = 640
_BLACK_PER_TISSUE = 15.0


def classifier_picture(body: Body) -> Image.Image:
    """Stretched to a square, as in the paper. The window follows soft tissue, so the units do not matter."""
    grey = inverted_grey(body.fine.array.max(axis=1)[::-1], _BLACK_PER_TISSUE * body.tissue)
    return Image.fromarray(grey).resize((_PIXELS, _PIXELS), Image.Resampling.BILINEAR)


def classify(body: Body, weights: Path, options: ModelOptions, progress: Progress) -> TracerCall:
    if not weights.is_file() or weights.suffix != ".pt":
        raise InputError(f"There is no classifier {weights}. Give the .pt file that training left.")
    require_trust(weights, options.trust)
    with tempfile.TemporaryDirectory(prefix="petctcoseg-") as folder:
        picture, answer = Path(folder, "mip.png"), Path(folder, "answer.json")
        classifier_picture(body).save(picture)
        run_yolo({"task": "classify", "weights": weights.resolve(), "picture": picture, "answer": answer}, progress)
        chances = {name.upper(): chance for name, chance in json.loads(answer.read_bytes()).items()}
    if list(chances) == ["0", "1"]:  # the paper's own classes
        chances = dict(zip(TRACERS, chances.values(), strict=True))
    if set(chances) != set(TRACERS):
        raise InputError(f"The classifier's classes must be FDG and PSMA, but begin {', '.join(list(chances)[:4])}.")
    name = max(chances, key=chances.__getitem__)
    return TracerCall(name, "classifier", chances[name] >= _SURE, f"score {chances[name]:.2f}")


def run_yolo(request: dict[str, Any], progress: Progress) -> None:
    """Offline, and with settings of its own, so that no account or logging service of the user's is picked up."""
    with tempfile.TemporaryDirectory(prefix="petctcoseg-") as settings:
        variables = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ULTRALYTICS_API_KEY": ""}
        run_worker("yolo", "classifier", request, progress, YOLO_CONFIG_DIR=settings, **variables)
