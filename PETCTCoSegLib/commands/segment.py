"""Contour lesions from clicks or pairs of spheres."""

from argparse import Action, ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..lesion.prompts import Click, Request, Spheres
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
from .settings import add_settings, settings_of


class _AddPrompt(Action):
    """Keeps the order of prompts, since each correction belongs to the one before it."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None) -> None:
        requests = namespace.requests = list(namespace.requests)
        point = tuple(values[:3])
        if self.dest in ("click", "spheres"):
            requests.append(Request(Click(point) if self.dest == "click" else Spheres(point, *values[3:])))
        elif requests:
            requests[-1] = replace(requests[-1], **{self.dest: (*getattr(requests[-1], self.dest), point)})
        else:
            parser.error(f"{option} must follow the --click or --spheres that it corrects")


def add_arguments(parser: ArgumentParser) -> None:
    add_study_options(parser)
    parser.set_defaults(requests=())
    prompts = parser.add_argument_group(
        "prompts", "RAS millimetres on the PET, as Slicer shows them. All can be repeated."
    )
    for option, names, text in (
        ("--click", POINT, "a point in a lesion"),
        ("--spheres", (*POINT, "INNER", "OUTER"), "a centre, a radius inside the lesion, and one around it"),
        ("--include", POINT, "a point that the lesion before it must hold"),
        ("--exclude", POINT, "a point that it must leave out"),
    ):
        prompts.add_argument(option, action=_AddPrompt, nargs=len(names), type=float, metavar=names, help=text)
    prompts.add_argument(
        "--hot-spots",
        action="append",
        default=[],
        nargs=4,
        type=float,
        metavar=(*POINT, "RADIUS"),
        help="all in a ball",
    )
    prompts.add_argument(
        "--avoid", action="append", default=[], type=Path, metavar="MASK", help="a region to keep out of"
    )
    add_settings(parser)
    add_reference_options(add_report_options(parser))
    add_output_options(parser)
    parser.add_argument("--margin-mm", type=float, default=0.0, metavar="MM", help="add a CTV to the DICOM exports")
    parser.add_argument("--holes", choices=("nested", "keyhole"), default="nested", help="how RTSTRUCT draws holes")


def run(arguments: Namespace) -> None:
    if not arguments.requests and not arguments.hot_spots:
        raise InputError("Give at least one --click, --spheres or --hot-spots.")
    settings = settings_of(arguments)

    from ..image.checks import scalar_volume
    from ..io.files import read_image
    from ..io.staging import require_free
    from ..lesion.several import hot_spots, segment_all
    from ..outputs import FILES, save

    require_free(arguments.out, () if arguments.overwrite else FILES)
    study = load_study(arguments)
    avoid = [scalar_volume(read_image(path), "region to avoid") for path in arguments.avoid]
    found = [click for *center, radius_mm in arguments.hot_spots for click in hot_spots(study, center, radius_mm)]
    if not arguments.requests and not found:
        raise InputError("Nothing in that region stands out from its background. Check its centre and radius.")
    lesions = segment_all(study, [*arguments.requests, *found], method=arguments.method, avoid=avoid, settings=settings)
    saved = save(
        study,
        lesions,
        arguments.out,
        margin_mm=arguments.margin_mm,
        holes=arguments.holes,
        liver_ras=arguments.liver,
        blood_pool_ras=arguments.blood_pool,
        report=report_options(arguments),
        overwrite=arguments.overwrite,
    )
    warn((*study.notes, *saved.warnings))
    print_lesions(study, lesions, arguments.out)
