"""What each figure is called, and its unit. ``{uptake}`` is SUV only where the PET is known to be in SUV."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..lesion.settings import require_choice

# For each unit of the PET: what its values are called, their unit, and that of their sum over a volume.
_WORDS = {
    "SUVbw": {"uptake": "SUV", "level": "g/mL", "total": "g"},
    "SUL": {"uptake": "SUL", "level": "g/mL", "total": "g"},
    "Bq/mL": {"uptake": "Activity", "level": "Bq/mL", "total": "Bq"},
}
_RATIO = "ratio"
_RATIOS = {
    "max_to_liver_max": ("Max / liver max", _RATIO),
    "max_to_liver_mean": ("Max / liver mean", _RATIO),
    "peak_to_liver_mean": ("Peak / liver mean", _RATIO),
    "max_to_blood_pool_max": ("Max / blood pool max", _RATIO),
    "max_to_blood_pool_mean": ("Max / blood pool mean", _RATIO),
}
_OF_LESION = {
    "pet_volume_ml": ("Metabolic volume", "mL"),
    "anatomy_volume_ml": ("Anatomical volume", "mL"),
    "pet_max": ("{uptake} max", "{level}"),
    "pet_peak": ("{uptake} peak", "{level}"),
    "pet_mean": ("{uptake} mean", "{level}"),
    "tlg": ("TLG", "{total}"),
    "sul_max": ("SUL max", "g/mL"),
    "sul_peak": ("SUL peak", "g/mL"),
    "sul_mean": ("SUL mean", "g/mL"),
    "pet_diameter_mm": ("Metabolic axial diameter", "mm"),
    "anatomy_diameter_mm": ("Anatomical axial diameter", "mm"),
    "mean_hu": ("CT mean", "HU"),
    "contour_dice": ("Dice of the two contours", _RATIO),
    "contour_shift_mm": ("Shift between the two contours", "mm"),
    **_RATIOS,
    "pet_sd": ("{uptake} SD", "{level}"),
    "pet_rms": ("{uptake} RMS", "{level}"),
    "pet_min": ("{uptake} min", "{level}"),
    "pet_quartile_1": ("{uptake} first quartile", "{level}"),
    "pet_median": ("{uptake} median", "{level}"),
    "pet_quartile_3": ("{uptake} third quartile", "{level}"),
    "pet_upper_adjacent": ("{uptake} upper adjacent", "{level}"),
    **{f"tlg_quarter_{n}": (f"TLG in quarter {n} of the range", "{total}") for n in range(1, 5)},
    **{f"quarter_{n}_percent": (f"Volume in quarter {n} of the range", "%") for n in range(1, 5)},
    "sam": ("SAM", "{total}"),
    "sam_background": ("SAM background", "{level}"),
    **{f"center_{axis.lower()}_mm": (f"Centre {axis}", "mm") for axis in "RAS"},
}
_OF_PATIENT = {
    "lesion_count": ("Lesions", "count"),
    "tmtv_ml": ("TMTV", "mL"),
    "total_tlg": ("Total TLG", "{total}"),
    "dmax_mm": ("Dmax", "mm"),
    "highest_max": ("Highest {uptake} max", "{level}"),
    "highest_peak": ("Highest {uptake} peak", "{level}"),
    "highest_sul_peak": ("Highest SUL peak", "g/mL"),
    **{
        f"{key}_{statistic.lower()}": (f"{name} {{uptake}} {statistic}", "{level}")
        for key, name in (("liver", "Liver"), ("blood_pool", "Blood pool"))
        for statistic in ("mean", "SD", "max")
    },
    **{f"highest_{key}": (f"Highest {label.lower()}", unit) for key, (label, unit) in _RATIOS.items()},
}
LESION_FIGURES, PATIENT_FIGURES, RATIOS = tuple(_OF_LESION), tuple(_OF_PATIENT), tuple(_RATIOS)


@dataclass(frozen=True)
class Figure:
    label: str
    unit: str

    def __str__(self) -> str:
        return f"{self.label} ({self.unit})"


def figure(key: str, pet_units: str) -> Figure:
    other = "PET units" if pet_units == "unknown" else pet_units
    words = _WORDS.get(pet_units, {"uptake": "PET", "level": other, "total": f"{other} x mL"})
    require_choice("key", key, (*LESION_FIGURES, *PATIENT_FIGURES))
    label, unit = _OF_LESION.get(key) or _OF_PATIENT[key]
    return Figure(label.format(**words), unit.format(**words))


def known_keys(keys: Iterable[str], rows: Sequence[Mapping], describe: Callable[[str], Figure]) -> list[str]:
    """Those with a value in some row, and one for each label: in a PET that is in SUL, the peak is the SUL peak."""
    return list({describe(key): key for key in keys if any(row[key] is not None for row in rows)}.values())


def readable(value: float | None) -> str:
    """Three significant figures and no exponent, for a mouse's lesion as for a sarcoma."""
    if value is None or isinstance(value, int):
        return "" if value is None else str(value)
    rounded = float(f"{value:.3g}")
    decimals = 0 if rounded == 0 else min(max(2 - math.floor(math.log10(abs(rounded))), 0), 6)
    return f"{value:z.{decimals}f}"
