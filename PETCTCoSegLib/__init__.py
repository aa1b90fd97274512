"""Contour tumours on PET with CT or MR. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import InputError as InputError
    from .image.study import Study as Study
    from .lesion.prompts import Click as Click
    from .lesion.prompts import Spheres as Spheres
    from .lesion.result import Lesion as Lesion
    from .lesion.segment import segment as segment
    from .lesion.settings import Settings as Settings
    from .loading import load as load

__version__ = "0.1.0"

# Imported on first use, so that `petctcoseg --help` and Slicer's start do not wait for the heavy libraries.
_MODULE_OF = {
    "Click": "lesion.prompts",
    "InputError": "errors",
    "Lesion": "lesion.result",
    "Settings": "lesion.settings",
    "Spheres": "lesion.prompts",
    "Study": "image.study",
    "load": "loading",
    "segment": "lesion.segment",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
