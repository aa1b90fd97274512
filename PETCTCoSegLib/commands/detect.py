"""Find all lesions in a whole-body FDG or PSMA scan."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..errors import InputError
from ..lesion.prompts import Click
from ..wholebody.options import DEVICES, PRESETS, TRACERS, ModelOptions, unreported
from .options import (
    POINT,
    add_output_options,
    add_reference_options,
    add_report_options,
    add_study_options,
    load_study,
    report_options,
    warn,
)
from .printing import print_lesions
from .progress import StepPrinter

if TYPE_CHECKING:
    from ..wholebody.result import Detection

Item = TypeVar("Item")


def add_arguments(parser: ArgumentParser) -> None:
    add_study_options(parser)
    add_output_options(parser)
    add_reference_options(add_report_options(parser))
    parser.add_argument("--tracer", type=str.upper, choices=TRACERS, help="(default: from the header or the picture)")
    parser.add_argument("--preset", choices=PRESETS, default=PRESETS[0], help="suv4: all of SUV >= 4 and >= 3 mL")
    review = parser.add_argument_group("review", "Numbers are those of a run without these options.")
    numbers = {"action": "extend", "nargs": "+", "type": int, "default": [], "metavar": "N"}
    for option, text in (("--remove", "lesions, as in lesions.csv"), ("--restore", "spots, as in set_aside.csv")):
        review.add_argument(option, help=text, **numbers)  # type: ignore[arg-type]
    review.add_argument("--click", action="append", default=[], nargs=3, type=float, metavar=POINT, help="add a lesion")
    models = parser.add_argument_group("trained models", "Optional, in place of the built-in rules.")
    models.add_argument("--model", help="an nnU-Net folder, or lion for LION's published model of the tracer")
    for tracer in TRACERS:
        models.add_argument(
            f"--{tracer.lower()}-model", metavar="MODEL", help=f"likewise, only if the scan is {tracer}"
        )
    models.add_argument("--classifier", type=Path, metavar="FILE", help="a YOLOv8 classifier of the tracer")
    models.add_argument("--trust-model", action="store_true", help="a model is code: say that you trust its source")
    models.add_argument("--download", action="store_true", help="consent to download a published model")
    models.add_argument("--device", choices=DEVICES, default=DEVICES[0], help="(default: a CUDA GPU if there is one)")
    models.add_argument("--no-mirror", action="store_true", help="skip nnU-Net's averaging over mirror images")
    models.add_argument("--lesion-label", type=int, metavar="N", help="if the model's label names do not say")


def run(arguments: Namespace) -> None:
    from ..detecting import FILES, detect, save_detection
    from ..io.staging import require_free

    require_free(arguments.out, () if arguments.overwrite else FILES)
    given = {tracer: getattr(arguments, f"{tracer.lower()}_model") or arguments.model for tracer in TRACERS}
    models = {tracer: model for tracer, model in given.items() if model}
    found = detect(
        load_study(arguments),
        tracer=arguments.tracer,
        preset=arguments.preset,
        model=models or None,
        classifier=arguments.classifier,
        options=ModelOptions(
            arguments.trust_model, arguments.download, arguments.device, not arguments.no_mirror, arguments.lesion_label
        ),
        progress=StepPrinter() if sys.stderr.isatty() else unreported,
    )
    found = _reviewed(found, arguments)
    saved = save_detection(
        found,
        arguments.out,
        liver_ras=arguments.liver,
        blood_pool_ras=arguments.blood_pool,
        report=report_options(arguments),
        overwrite=arguments.overwrite,
    )
    warn((*found.study.notes, *found.notes, *saved.warnings))
    print(f"Tracer: {found.tracer_call}")
    if found.lesions:
        print_lesions(found.study, found.lesions, arguments.out)
    reasons = Counter(spot.reason for spot in found.set_aside)
    print("Set aside:", ", ".join(f"{reason} ({count})" for reason, count in reasons.items()) or "nothing")
    print(f"Total tumour volume: {found.total_ml:.4g} mL. Check it on {arguments.out / 'mip.png'}")


def _reviewed(found: Detection, arguments: Namespace) -> Detection:
    restored = _numbered(found.set_aside, arguments.restore, "spot set aside")
    for lesion in _numbered(found.lesions, arguments.remove, "lesion"):
        found = found.remove(lesion)
    for spot in restored:
        found = found.restore(spot)
    for point in arguments.click:
        found = found.add(Click(point))
    return found


def _numbered(items: Sequence[Item], numbers: Sequence[int], name: str) -> list[Item]:
    for number in numbers:
        if not 1 <= number <= len(items):
            raise InputError(f"There is no {name} with the number {number}: there are {len(items)}, counted from 1.")
    return [items[number - 1] for number in dict.fromkeys(numbers)]
