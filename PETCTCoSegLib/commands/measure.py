"""Measure lesions that are already contoured, and write the report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import (
    LESIONS_HELP,
    add_lesion_choice,
    add_output_options,
    add_reference_options,
    add_report_options,
    add_study_options,
    load_study,
    report_options,
    warn,
)
from .printing import print_lesions


def add_arguments(parser: ArgumentParser) -> None:
    add_study_options(parser)
    parser.add_argument("--lesions", required=True, type=Path, metavar="PATH", help=LESIONS_HELP)
    add_lesion_choice(parser)
    add_reference_options(add_report_options(parser))
    add_output_options(parser)


def run(arguments: Namespace) -> None:
    from ..io.staging import require_free
    from ..measure.patient import quantify
    from ..reporting import REPORT_FILES, save_report
    from ..results import load_lesions

    require_free(arguments.out, () if arguments.overwrite else REPORT_FILES)
    study = load_study(arguments)
    lesions = load_lesions(arguments.lesions, study, arguments.only)
    found = quantify(study, lesions, liver_ras=arguments.liver, blood_pool_ras=arguments.blood_pool)
    save_report(found, arguments.out, report=report_options(arguments), overwrite=arguments.overwrite)
    warn((*study.notes, *found.notes))
    print_lesions(study, lesions, arguments.out)
