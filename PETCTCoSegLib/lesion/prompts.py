"""How a user points at a lesion. Points are RAS millimetres in the PET's frame."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import InputError

Point = tuple[float, float, float]


def as_point(values: Iterable[float], name: str) -> Point:
    try:
        r, a, s = (float(value) for value in values)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be three numbers (R, A, S in mm), but is {values!r}.") from None
    if not all(map(math.isfinite, (r, a, s))):
        raise InputError(f"{name} must be three finite numbers (R, A, S in mm), but is {(r, a, s)}.")
    return r, a, s


@dataclass(frozen=True)
class Click:
    """One point in the lesion."""

    ras: Point

    def __post_init__(self) -> None:
        object.__setattr__(self, "ras", as_point(self.ras, "The click"))


@dataclass(frozen=True)
class Spheres:
    """Two concentric spheres: the inner lies wholly in the lesion, and the outer holds all of it."""

    center_ras: Point
    inner_mm: float
    outer_mm: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "center_ras", as_point(self.center_ras, "The spheres' centre"))
        for side in ("inner", "outer"):
            given = getattr(self, f"{side}_mm")
            try:
                radius_mm = float(given)
            except (TypeError, ValueError):
                radius_mm = math.nan
            if not 0 < radius_mm < math.inf:
                raise InputError(f"The {side} radius must be a positive number of millimetres, but is {given!r}.")
            object.__setattr__(self, f"{side}_mm", radius_mm)
        if self.inner_mm >= self.outer_mm:
            raise InputError(
                f"The inner radius ({self.inner_mm:g} mm) must be smaller than the outer radius ({self.outer_mm:g} mm)."
            )


Prompt = Click | Spheres


@dataclass(frozen=True)
class Request:
    """A prompt with its own corrections."""

    prompt: Prompt
    include: tuple[Point, ...] = ()
    exclude: tuple[Point, ...] = ()
