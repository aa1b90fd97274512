"""Train an nnU-Net for one tracer, or the classifier of the tracer."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from ..wholebody.options import DEVICES, TRACERS, ClassifierRecipe, SegmenterRecipe
from .progress import StepPrinter

_KINDS = {
    "segmenter": (SegmenterRecipe, "pet, lesions and tracer, and optionally ct and organs"),
    "classifier": (ClassifierRecipe, "pet and tracer"),
}


def add_arguments(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(title="what to train", dest="kind", required=True)
    for kind, (recipe, columns) in _KINDS.items():
        one = kinds.add_parser(kind, help=f"from cases with {columns}", description=recipe.__doc__)
        one.add_argument("cases", type=Path, help=f"a CSV file with the columns {columns}")
        one.add_argument("--out", required=True, type=Path, metavar="DIR", help="the folder for the model")
        one.add_argument("--device", choices=DEVICES, default=DEVICES[0], help="(default: a CUDA GPU if there is one)")
        for option in fields(recipe):
            text = f"{option.metadata['description']} (default: {option.default})"
            one.add_argument(
                f"--{option.name.replace('_', '-')}", type=type(option.default), default=option.default, help=text
            )
    segmenter = kinds.choices["segmenter"]
    segmenter.add_argument("--tracer", required=True, type=str.upper, choices=TRACERS, help="whose cases to use")
    segmenter.add_argument(
        "--organs", nargs="+", default=[], metavar="NAME", help="of the organ maps' labels 1, 2, ..."
    )
    segmenter.add_argument("--resume", action="store_true", help="go on with a training that was interrupted")


def run(arguments: Namespace) -> None:
    recipe = _KINDS[arguments.kind][0]
    common = {
        "recipe": recipe(**{option.name: getattr(arguments, option.name) for option in fields(recipe)}),
        "device": arguments.device,
        "progress": StepPrinter(),
    }

    from ..training import train_classifier, train_segmenter

    if arguments.kind == "segmenter":
        model = train_segmenter(
            arguments.cases, arguments.out, arguments.tracer, organs=arguments.organs, resume=arguments.resume, **common
        )
        print(f"Use it with: petctcoseg detect --model {model} --trust-model")
    else:
        weights = train_classifier(arguments.cases, arguments.out, **common)
        print(f"Use it with: petctcoseg detect --classifier {weights} --trust-model")
