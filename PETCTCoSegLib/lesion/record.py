"""A request in the words of the command line, so that a report can say how to repeat it."""

from collections.abc import Iterable, Sequence
from dataclasses import fields

import numpy as np

from .prompts import Click, Point, Prompt
from .settings import Settings


def as_options(
    prompt: Prompt, method: str, include: Sequence[Point], exclude: Sequence[Point], settings: Settings
) -> str:
    """The options of ``petctcoseg segment``. Settings at their defaults are left out."""
    if isinstance(prompt, Click):
        words = [option("click", prompt.ras)]
    else:
        words = [option("spheres", (*prompt.center_ras, prompt.inner_mm, prompt.outer_mm))]
    words += [option("include", point) for point in include] + [option("exclude", point) for point in exclude]
    words.append(f"--method {method}")
    for setting in fields(settings):
        name, value = setting.name.replace("_", "-"), getattr(settings, setting.name)
        unused = setting.name == {"suv": "percent"}.get(settings.threshold, "suv")
        if value == setting.default or setting.metadata["method"] not in (None, method) or unused:
            continue
        if isinstance(setting.default, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
        else:
            words.append(f"--{name} {value}" if isinstance(value, str) else option(name, [value]))
    return " ".join(words)


def option(name: str, numbers: Iterable[float]) -> str:
    """Without the noise of the last digits, or exponents: argparse takes -1e-5 for an option."""
    return " ".join(
        (f"--{name}", *(np.format_float_positional(round(number, 9) + 0.0, trim="-") for number in numbers))
    )
