"""The choices that a user can make. Imports nothing heavy: the command line builds its options from this file."""

from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from ..errors import InputError

METHODS = ("graphcut", "randomwalk", "likelihood", "threshold")


def _option(default: Any, method: str | None, description: str, **allowed: Any) -> Any:
    """A setting of one method, or of all, with its ``choices`` or its ``limits``."""
    return field(default=default, metadata={"method": method, "description": description, **allowed})


@dataclass(frozen=True)
class Settings:
    looseness: float = _option(0.0, None, "moves the whole boundary: -1 is tightest, 1 is loosest", limits=(-1, 1))
    split: bool = _option(False, None, "separate the lesion from touching hot spots, however shallow the dip between")

    costs: str = _option("default", "graphcut", "ours, or those of the paper", choices=("default", "published"))
    graph: str = _option(
        "joint",
        "graphcut",
        "co-segmentation, or one of the paper's baselines",
        choices=("joint", "anatomy-only", "pet-only", "fused"),
    )

    seeds: str = _option("default", "randomwalk", "ours, or those of the paper", choices=("default", "published"))
    pet_visibility: float = _option(1.0, "randomwalk", "how much edges in PET hold the walk back", limits=(0, 10))
    anatomy_visibility: float = _option(1.0, "randomwalk", "the same for edges in CT or MR", limits=(0, 10))

    start: str = _option(
        "default", "likelihood", "our estimate, or the paper's 40 percent region", choices=("default", "published")
    )
    anatomy_only: bool = _option(False, "likelihood", "use PET only to start; decide each voxel on CT or MR alone")
    spatial_prior: bool = _option(True, "likelihood", "stop leaks with a Gaussian prior around the hot spot")

    threshold: str = _option("percent", "threshold", "how the level is set", choices=("percent", "suv", "adaptive"))
    percent: float = _option(
        40.0,
        "threshold",
        "the level, in percent of the maximum; if adaptive, of its height above the background",
        limits=(1, 100),
    )
    suv: float = _option(2.5, "threshold", "the level as a fixed SUV", limits=(0.01, 1000))

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if "choices" in option.metadata:
                require_choice(option.name, value, option.metadata["choices"])
            elif "limits" in option.metadata:
                low, high = option.metadata["limits"]
                if not (isinstance(value, Real) and low <= value <= high):
                    raise InputError(f"{option.name} must be a number from {low} to {high}, but is {value!r}.")
            else:
                require_choice(option.name, value, (True, False))


def require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, but is {value!r}.")


DEFAULTS = Settings()
