"""The ``petctcoseg`` command."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from .commands import batch, compare, demo, detect, evaluate, measure, organ, segment, train
from .errors import InputError
from .version import __version__


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="petctcoseg", description="Contour tumours on PET with CT or MR. Research software.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(title="commands", dest="command", required=True)
    for command in (demo, segment, detect, measure, compare, batch, organ, evaluate, train):
        subparser = subparsers.add_parser(
            command.__name__.rpartition(".")[2], help=command.__doc__, description=command.__doc__
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    words = sys.argv[1:] if argv is None else list(argv)
    try:
        arguments = parser.parse_args(words, argparse.Namespace(words=words))
        return arguments.run(arguments) or 0
    except InputError as error:
        print("petctcoseg:", *str(error).split(), file=sys.stderr)
        return 2
    except MemoryError:
        print("petctcoseg: There is not enough memory. Close other programs, or crop the images.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("petctcoseg: Interrupted. Results that were finished are kept.", file=sys.stderr)
        return 130
