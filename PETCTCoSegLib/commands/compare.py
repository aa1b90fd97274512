"""Compare two time points or two tracers: matched lesions, their change, PERCIST and CW-SSIM."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..lesion.prompts import Click
from .options import (
    LESIONS_HELP,
    POINT,
    add_lesion_choice,
    add_output_options,
    add_reference_options,
    add_report_options,
    add_study_options,
    load_study,
    report_options,
    warn,
)

if TYPE_CHECKING:
    from ..measure.patient import Measurements

_SCANS = {"baseline-": "Baseline", "follow-up-": "Follow-up"}


def add_arguments(parser: ArgumentParser) -> None:
    for prefix, title in _SCANS.items():
        add_study_options(parser, prefix)
        group = parser.add_argument_group(
            f"{title.lower()} lesions", "Without a mask or a click, they are searched for."
        )
        given = group.add_mutually_exclusive_group()
        given.add_argument(f"--{prefix}lesions", type=Path, metavar="PATH", help=LESIONS_HELP)
        given.add_argument(f"--{prefix}click", action="append", nargs=3, type=float, metavar=POINT, help="repeatable")
        add_lesion_choice(group, prefix)
        group.add_argument(f"--{prefix}tracer", metavar="NAME", help="(default: from the DICOM header)")
        add_reference_options(group, prefix)
    parser.add_argument("--pet-units", metavar="UNITS", help="of both scans")
    parser.add_argument(
        "--register",
        default="locally-affine",
        metavar="HOW",
        help="one scan to the other: locally-affine (the default), rigid or none",
    )
    add_report_options(parser)
    add_output_options(parser)


def run(arguments: Namespace) -> None:
    from ..followup.comparison import compare
    from ..io.staging import require_free
    from ..measure.figures import readable
    from ..reporting import REPORT_FILES, save_report

    require_free(arguments.out, () if arguments.overwrite else REPORT_FILES)
    scans = [_options_of(prefix, arguments) for prefix in _SCANS]
    (baseline, first), (follow_up, second) = map(_measure, scans, _SCANS.values())
    found = compare(baseline, follow_up, register=arguments.register, tracers=(scans[0].tracer, scans[1].tracer))
    report = report_options(arguments, notes=(*first, *second))
    path = save_report(found, arguments.out, report=report, overwrite=arguments.overwrite)[0]
    for title, scan in zip(_SCANS.values(), (found.baseline, found.follow_up), strict=True):
        warn(f"{title}: {note}" for note in (*scan.study.notes, *scan.notes))
    warn((*report.notes, *found.notes))
    for change in found.changes:
        names = " -> ".join(name or "none" for name in found.names(change))
        peaks = " -> ".join(readable(side["pet_peak"]) or "none" for side in (change.before, change.after))
        print(f"{names}: {found.finding(change)}; {found.describe('pet_peak')} {peaks}")
    print(f"CW-SSIM: {found.cw_ssim:.3f}" if found.two_tracers else f"PERCIST: {found.percist}")
    print(f"Look at {path}")


def _options_of(prefix: str, arguments: Namespace) -> Namespace:
    prefix = prefix.replace("-", "_")
    own = Namespace(
        **{key.removeprefix(prefix): value for key, value in vars(arguments).items() if key.startswith(prefix)}
    )
    own.pet_units = own.pet_units or arguments.pet_units
    return own


def _measure(options: Namespace, title: str) -> tuple[Measurements, tuple[str, ...]]:
    from ..detecting import detect
    from ..lesion.several import segment_all
    from ..measure.patient import quantify
    from ..results import load_lesions

    notes: tuple[str, ...] = ()
    try:
        if options.only and not options.lesions:
            raise InputError("only chooses among given lesions. Give those too, or leave it out.")
        study = load_study(options)
        if options.lesions:
            lesions = load_lesions(options.lesions, study, options.only)
        elif options.click:
            lesions = segment_all(study, map(Click, options.click))
        else:
            found = detect(study, tracer=options.tracer)
            lesions, notes = list(found.lesions), tuple(f"{title}. {note}" for note in found.cautions)
            options.tracer = options.tracer or (found.tracer if found.tracer_call.sure else None)
        return quantify(study, lesions, liver_ras=options.liver, blood_pool_ras=options.blood_pool), notes
    except InputError as error:
        raise InputError(f"{title}: {error}") from error
