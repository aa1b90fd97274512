"""Compare a contour with a reference: Dice, surface distances, and false positive and negative volumes."""

import json
import math
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from .options import native_errors_hidden

_LINES = {
    "dice": "Dice              {:.4f}",
    "assd_mm": "ASSD              {:.3f} mm",
    "hd95_mm": "HD95              {:.3f} mm",
    "volume_ml": "Volume            {:.5g} mL",
    "reference_volume_ml": "Reference volume  {:.5g} mL",
    "false_positive_ml": "False positive    {:.5g} mL",
    "false_negative_ml": "False negative    {:.5g} mL",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("mask", type=Path, help="a label image, an RTSTRUCT or a DICOM SEG")
    parser.add_argument("reference", type=Path, help="likewise; any grid in the same frame")
    parser.add_argument("--label", help="one label value or structure name of the mask (default: all labels together)")
    parser.add_argument("--reference-label", help="likewise, of the reference")
    parser.add_argument("--image", type=Path, help="the image that DICOM contours lie on, if both are DICOM")
    parser.add_argument("--json", action="store_true", help="print JSON")


@native_errors_hidden()
def run(arguments: Namespace) -> None:
    from ..evaluating import evaluate

    figures = asdict(
        evaluate(arguments.mask, arguments.reference, arguments.label, arguments.reference_label, arguments.image)
    )
    if arguments.json:
        print(json.dumps({name: None if math.isnan(value) else value for name, value in figures.items()}))
    else:
        print("\n".join(_LINES[name].format(value) for name, value in figures.items()))
