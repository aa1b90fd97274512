"""What turns a PET's values into standardised uptake values, and the record of how that was done."""

import math
from dataclasses import dataclass
from datetime import datetime, time
from numbers import Real

import numpy as np

from ..errors import InputError

# Wide enough for a mouse and for the largest patient; narrow enough to catch grams, metres and becquerels.
PLAUSIBLE = {"weight_kg": (0.005, 999), "height_cm": (3, 280), "dose_mbq": (0.01, 9999), "half_life_s": (30, 1e8)}
MASS_FORMULAS = ("LBM", "LBMJAMES128", "LBMJANMA", "IBW")


@dataclass(frozen=True)
class SuvInputs:
    """Values that the user enters or corrects. Those left at ``None`` come from the DICOM headers."""

    weight_kg: float | None = None
    height_cm: float | None = None
    sex: str | None = None
    """M, F or O."""
    dose_mbq: float | None = None
    """The activity at the time of injection."""
    half_life_s: float | None = None
    injection_time: datetime | time | str | None = None
    """By the scanner's clock. Text is ISO 8601: ``10:35`` or ``2025-01-31 10:35``."""
    scan_time: datetime | time | str | None = None
    """The moment that the image's values are decay-corrected to; if they are not, the start of the scan."""

    def __post_init__(self) -> None:
        for name, (low, high) in PLAUSIBLE.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and low <= float(value) <= high):
                raise InputError(f"{name} must be a number from {low:g} to {high:g}, but is {value!r}. Check its unit.")
        if self.sex not in (None, "M", "F", "O"):
            raise InputError(f"sex must be M, F or O, but is {self.sex!r}.")
        for name in ("injection_time", "scan_time"):
            object.__setattr__(self, name, _moment(name, getattr(self, name)))


@dataclass(frozen=True, eq=False)
class SuvDerivation:
    """How SUV follows from a PET series, or why it does not. It holds no names and no dates."""

    native_units: str
    """Of the stored values after their rescale slope and intercept."""
    factors: np.ndarray | None = None
    """SUVbw for one native unit, for each slice in the order of the loaded image; ``None`` without SUV."""
    problem: str | None = None
    """Why there is no SUV, and what to enter."""
    steps: tuple[str, ...] = ()
    """Each value that was used, and where it came from."""
    warnings: tuple[str, ...] = ()
    weight_kg: float | None = None
    dose_mbq: float | None = None
    uptake_min: float | None = None
    sul_per_suv: float | None = None
    """Lean body mass (James, as in PERCIST) over weight."""
    sul_problem: str | None = None

    @property
    def units(self) -> str:
        """Of the values once the factors, if any, are applied."""
        return self.native_units if self.factors is None else "SUVbw"


def body_mass_kg(formula: str, weight_kg: float, height_cm: float, sex: str) -> float:
    """Lean or ideal mass, by a formula of DICOM's SUV Type (0054,1006). Sex O takes the mean of the two."""
    ratio = (weight_kg / height_cm) ** 2
    bmi = weight_kg / (height_cm / 100) ** 2
    male, female = {
        "LBM": (1.10 * weight_kg - 120 * ratio, 1.07 * weight_kg - 148 * ratio),
        "LBMJAMES128": (1.10 * weight_kg - 128 * ratio, 1.07 * weight_kg - 148 * ratio),
        "LBMJANMA": (9270 * weight_kg / (6680 + 216 * bmi), 9270 * weight_kg / (8780 + 244 * bmi)),
        "IBW": (48 + 1.06 * (height_cm - 152), 45.5 + 0.91 * (height_cm - 152)),
    }[formula]
    return {"M": male, "F": female, "O": (male + female) / 2}[sex]


def body_surface_cm2(weight_kg: float, height_cm: float) -> float:
    """Du Bois's formula."""
    return 1e4 * 0.007184 * math.pow(height_cm, 0.725) * math.pow(weight_kg, 0.425)


def _moment(name: str, value: object) -> datetime | time | None:
    try:
        if isinstance(value, str):
            text = value.strip()
            if ":" not in text:
                raise ValueError(text)
            value = datetime.fromisoformat(text) if "-" in text[:5] else time.fromisoformat(text.zfill(5))
    except ValueError as error:
        raise InputError(f"{name} must look like 10:35, 10:35:20 or 2025-01-31 10:35.") from error
    if value is None or (isinstance(value, datetime | time) and value.tzinfo is None):
        return value
    raise InputError(f"{name} must be a time, or a date and time, by the scanner's clock and without a time zone.")
