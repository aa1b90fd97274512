"""Trains or runs the YOLOv8 classifier. Nothing here asks for a download: no pretrained weights, fonts or AMP check."""

import json
import shutil
import socket
import sys
from pathlib import Path
from typing import Any

_REPORTING = ("sync", "hub", "clearml", "comet", "dvc", "mlflow", "neptune", "raytune", "tensorboard", "wandb")


def refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    """Holds whatever a later release of Ultralytics makes of its settings."""
    is_connection = event == "socket.connect" and arguments[0].family in (socket.AF_INET, socket.AF_INET6)
    if is_connection or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        raise OSError("PETCTCoSeg runs Ultralytics offline")


def classify(request: dict[str, Any]) -> None:
    from ultralytics import YOLO

    (result,) = YOLO(request["weights"], task="classify").predict(request["picture"], device="cpu", verbose=False)
    chances = dict(zip(result.names.values(), result.probs.data.tolist(), strict=True))
    Path(request["answer"]).write_text(json.dumps(chances))


def train(request: dict[str, Any]) -> None:
    from ultralytics import YOLO

    recipe, model = request["recipe"], YOLO("yolov8n-cls.yaml")

    def report(trainer: Any) -> None:
        print(f"\n@progress {trainer.epoch / trainer.epochs:.4f} Epoch {trainer.epoch + 1} of {trainer.epochs}")

    model.add_callback("on_train_epoch_start", report)
    model.train(
        data=request["pictures"],
        project=str(Path.cwd() / "runs"),
        device=None if request["device"] == "auto" else request["device"],
        epochs=recipe["epochs"],
        batch=recipe["batch"],
        nbs=recipe["batch"],
        imgsz=recipe["size"],
        optimizer="AdamW",  # "auto" would overrule the learning rate
        lr0=recipe["learning_rate"],
        warmup_epochs=0,
        # Flips and crops only: grey levels are what tells the tracers apart.
        auto_augment=None,
        erasing=0.0,
        hsv_v=0.0,
        val=False,
        pretrained=False,
        amp=False,
        plots=False,
    )
    shutil.copyfile(model.trainer.last, request["weights"])


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    from ultralytics import settings

    settings.update({key: False for key in _REPORTING if key in settings})
    asked = json.loads(Path(sys.argv[1]).read_bytes())
    {"classify": classify, "train": train}[asked["task"]](asked)
