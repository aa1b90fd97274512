"""Contour, measure and report a cohort from a table of cases."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_identify_option, add_output_options
from .settings import add_settings, settings_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "cohort", type=Path, help="CSV with id, pet, anatomy; r, a, s for a click; inner, outer too for spheres"
    )
    add_output_options(parser)
    parser.add_argument("--pet-units", metavar="UNITS", help="SUVbw, SUL or Bq/mL, for rows that do not say")
    add_identify_option(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=int, metavar="N", help="cases at once (default: one for each core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster that sees the same paths")
    add_settings(parser)


def run(arguments: Namespace) -> int:
    from ..batch.run import run_batch

    batch = run_batch(
        arguments.cohort,
        arguments.out,
        method=arguments.method,
        settings=settings_of(arguments),
        pet_units=arguments.pet_units,
        identify=arguments.identify,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        overwrite=arguments.overwrite,
        progress=lambda line: print(line, file=sys.stderr, flush=True),
    )
    print(f"{len(batch.done)} of {len(batch.done) + len(batch.failed)} cases are done. See {batch.summary}")
    if batch.failed:
        print(f"petctcoseg: these cases failed: {', '.join(map(repr, batch.failed))}", file=sys.stderr)
    return 1 if batch.failed else 0
