"""Compare a contour with a reference or with the consensus of several readers, or a table of such cases."""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import InputError
from ..io.quiet import native_errors_hidden
from .options import add_output_options, warn

_LINES = {
    "dice": "Dice              {:.4f}",
    "assd_mm": "ASSD              {:.3f} mm",
    "hd95_mm": "HD95              {:.3f} mm",
    "volume_ml": "Volume            {:.5g} mL",
    "reference_volume_ml": "Reference volume  {:.5g} mL",
    "false_positive_ml": "False positive    {:.5g} mL",
    "false_negative_ml": "False negative    {:.5g} mL",
    "true_positive_fraction": "TPVF              {:.2%}",
    "false_positive_fraction": "FPVF              {:.2%}",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("mask", type=Path, help="a label image, an RTSTRUCT or a DICOM SEG; or, alone, a CSV of cases")
    parser.add_argument("reference", type=Path, nargs="*", help="likewise, on any grid; several are joined by STAPLE")
    parser.add_argument("--label", help="one label value or structure name of the mask (default: all labels together)")
    parser.add_argument("--reference-label", help="likewise, of the reference")
    parser.add_argument("--image", type=Path, help="the image that DICOM contours lie on, if all are DICOM")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_output_options(parser, required=False)


@native_errors_hidden()
def run(arguments: Namespace) -> None:
    if not arguments.reference:
        _run_table(arguments)
        return
    if arguments.out and len(arguments.reference) == 1:
        raise InputError("--out applies to a table of cases, or to the consensus of several references.")
    from ..evaluating import as_json, consensus, evaluate
    from ..io.files import write_image
    from ..io.staging import staged_folder

    reference, label, readers = arguments.reference[0], arguments.reference_label, []
    if len(arguments.reference) > 1:
        joined = consensus(arguments.reference, label, arguments.image)
        reference, label, readers = (
            joined.mask,
            None,
            list(zip(joined.sensitivities, joined.specificities, strict=True)),
        )
    found = evaluate(arguments.mask, reference, arguments.label, label, arguments.image)
    if arguments.out:
        with staged_folder(arguments.out, arguments.overwrite) as stage:
            write_image(reference, stage / "consensus.nii.gz")
    if arguments.json:
        more = {"readers": [{"sensitivity": one, "specificity": other} for one, other in readers]} if readers else {}
        print(as_json(found, **more))
        return
    for name, value in vars(found).items():
        print(_LINES[name].partition("{")[0] + "undefined" if math.isnan(value) else _LINES[name].format(value))
    for number, (sensitivity, specificity) in enumerate(readers, start=1):
        print(f"Reader {number}          sensitivity {sensitivity:.4f}, specificity {specificity:.4f}")


def _run_table(arguments: Namespace) -> None:
    if arguments.out is None:
        raise InputError("Give a reference after the mask, or give --out with a table of cases.")
    if (arguments.label, arguments.reference_label, arguments.image) != (None, None, None):
        raise InputError("With a table of cases, label, reference_label and image are its columns.")
    from ..evaluating import as_json, evaluate_cohort

    found = evaluate_cohort(arguments.mask, arguments.out, overwrite=arguments.overwrite)
    warn(found.notes)
    volumes, dice = found.volumes, [case.dice for case in found.cases.values()]
    if arguments.json:
        print(as_json(volumes))
        return
    print(f"Dice of {len(dice)} cases: mean {sum(dice) / len(dice):.4f}, lowest {min(dice):.4f}")
    if not math.isnan(volumes.r_squared):
        line = f"slope {volumes.slope:.3f}, intercept {volumes.intercept_ml:.3g} mL"
        print(f"Volumes: {line}, R2 {volumes.r_squared:.3f}")
    print(f"Bias {volumes.bias_ml:.3g} mL, 95% limits {volumes.lower_limit_ml:.3g} to {volumes.upper_limit_ml:.3g} mL")
    print(f"Look at {arguments.out / 'volumes.png'}")
