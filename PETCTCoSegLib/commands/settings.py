"""The method and its settings, as options."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import fields
from typing import Any

from ..errors import InputError
from ..lesion.settings import METHODS, Settings


def add_settings(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("method")
    group.add_argument("--method", choices=METHODS, default=METHODS[0], help="(default: %(default)s)")
    for option in fields(Settings):
        about = option.metadata
        kind: dict[str, Any] = {"action": BooleanOptionalAction}
        if not isinstance(option.default, bool):
            kind = {"type": type(option.default), "choices": about.get("choices")}
        text = f"{about['method'] or 'all methods'}: {about['description']} (default: {option.default})"
        group.add_argument(f"--{option.name.replace('_', '-')}", help=text, **kind)


def settings_of(arguments: Namespace) -> Settings:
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
