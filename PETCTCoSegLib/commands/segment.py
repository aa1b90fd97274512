"""Contour lesions from clicks or pairs of spheres."""

from __future__ import annotations

from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..lesion.prompts import Click, Request, Spheres
from ..lesion.settings import METHODS, Settings
from .options import add_output_options, add_study_options, load_study, warn

if TYPE_CHECKING:
    from ..image.study import Study
    from ..lesion.result import Lesion

_POINT = ("R", "A", "S")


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
        ("--click", _POINT, "a point in a lesion"),
        ("--spheres", (*_POINT, "INNER", "OUTER"), "a centre, a radius inside the lesion, and one around it"),
        ("--include", _POINT, "a point that the lesion before it must hold"),
        ("--exclude", _POINT, "a point that it must leave out"),
    ):
        prompts.add_argument(option, action=_AddPrompt, nargs=len(names), type=float, metavar=names, help=text)
    prompts.add_argument(
        "--hot-spots",
        action="append",
        default=[],
        nargs=4,
        type=float,
        metavar=(*_POINT, "RADIUS"),
        help="all in a ball",
    )
    prompts.add_argument(
        "--avoid", action="append", default=[], type=Path, metavar="MASK", help="a region to keep out of"
    )
    _add_settings(parser)
    add_output_options(parser)
    parser.add_argument("--margin-mm", type=float, default=0.0, metavar="MM", help="add a CTV to the DICOM exports")
    parser.add_argument("--holes", choices=("nested", "keyhole"), default="nested", help="how RTSTRUCT draws holes")


def _add_settings(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("method")
    group.add_argument("--method", choices=METHODS, default=METHODS[0], help="(default: %(default)s)")
    for option in fields(Settings):
        about = option.metadata
        kind: dict[str, Any] = {"action": BooleanOptionalAction}
        if not isinstance(option.default, bool):
            kind = {"type": type(option.default), "choices": about.get("choices")}
        text = f"{about['method'] or 'all methods'}: {about['description']} (default: {option.default})"
        group.add_argument(f"--{option.name.replace('_', '-')}", help=text, **kind)


def _settings(arguments: Namespace) -> Settings:
    given = [option for option in fields(Settings) if getattr(arguments, option.name) is not None]
    values = {option.name: getattr(arguments, option.name) for option in given}
    for option in given:
        if option.metadata["method"] not in (None, arguments.method):
            raise InputError(f"--{option.name.replace('_', '-')} applies only to --method {option.metadata['method']}.")
    if "suv" in values and values.setdefault("threshold", "suv") != "suv":
        raise InputError("--suv applies only to --threshold suv.")
    if "percent" in values and values.get("threshold") == "suv":
        raise InputError("--percent does not apply to a fixed SUV threshold.")
    return Settings(**values)


def run(arguments: Namespace) -> None:
    if not arguments.requests and not arguments.hot_spots:
        raise InputError("Give at least one --click, --spheres or --hot-spots.")
    settings = _settings(arguments)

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
        overwrite=arguments.overwrite,
    )
    warn((*study.notes, *saved.warnings))
    report(study, lesions, arguments.out)


def report(study: Study, lesions: Sequence[Lesion], folder: Path) -> None:
    from ..measure.lesion import measured

    units = "(units unknown)" if study.pet_units == "unknown" else study.pet_units
    for number, lesion in enumerate(lesions, start=1):
        row = measured(study, lesion).figures
        on_anatomy = (
            "" if lesion.anatomy_mask is None else f", {row['anatomy_volume_ml']:.4g} mL on {study.anatomy_kind}"
        )
        print(
            f"Lesion {number}: {row['pet_volume_ml']:.4g} mL on PET{on_anatomy}; maximum {row['pet_max']:.4g} {units}"
        )
        warn(f"Lesion {number}: {warning}" for warning in lesion.warnings)
    print(f"Look at {folder / 'overlay.png'}")
