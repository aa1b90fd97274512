"""The ``petctcoseg`` command."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from . import __version__
from .commands import demo, detect, evaluate, organ, segment, train
from .errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="petctcoseg", description="Contour tumours on PET with CT or MR. Research software.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(title="commands", dest="command", required=True)
    for command in (demo, segment, detect, organ, evaluate, train):
        subparser = subparsers.add_parser(
            command.__name__.rpartition(".")[2], help=command.__doc__, description=command.__doc__
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    try:
        arguments = parser.parse_args(argv)
        arguments.run(arguments)
    except InputError as error:
        print("petctcoseg:", *str(error).split(), file=sys.stderr)
        return 2
    return 0
