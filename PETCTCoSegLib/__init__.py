"""Contour tumours on PET with CT or MR. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .version import __version__ as __version__

if TYPE_CHECKING:
    from .batch.run import run_batch as run_batch
    from .detecting import detect as detect
    from .detecting import save_detection as save_detection
    from .errors import InputError as InputError
    from .evaluating import consensus as consensus
    from .evaluating import evaluate as evaluate
    from .evaluating import evaluate_cohort as evaluate_cohort
    from .exporting import export as export
    from .exporting import export_structures as export_structures
    from .followup.comparison import Comparison as Comparison
    from .followup.comparison import compare as compare
    from .image.structure import Structure as Structure
    from .image.study import Study as Study
    from .image.uptake import SuvInputs as SuvInputs
    from .lesion.prompts import Click as Click
    from .lesion.prompts import Request as Request
    from .lesion.prompts import Spheres as Spheres
    from .lesion.result import Lesion as Lesion
    from .lesion.segment import segment as segment
    from .lesion.settings import Settings as Settings
    from .lesion.several import hot_spots as hot_spots
    from .lesion.several import segment_all as segment_all
    from .loading import align_lesion as align_lesion
    from .loading import load as load
    from .loading import load_structures as load_structures
    from .measure.patient import Measurements as Measurements
    from .measure.patient import quantify as quantify
    from .organs import aerated_lungs as aerated_lungs
    from .organs import recover_organ as recover_organ
    from .organs import save_organ as save_organ
    from .outputs import save as save
    from .reporting import ReportOptions as ReportOptions
    from .reporting import save_report as save_report
    from .results import load_lesions as load_lesions
    from .wholebody.options import ModelOptions as ModelOptions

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
    "segment_all": "lesion.several",
    "hot_spots": "lesion.several",
    "Request": "lesion.prompts",
    "evaluate": "evaluating",
    "SuvInputs": "image.uptake",
    "Structure": "image.structure",
    "export": "exporting",
    "export_structures": "exporting",
    "align_lesion": "loading",
    "load_structures": "loading",
    "save": "outputs",
    "aerated_lungs": "organs",
    "recover_organ": "organs",
    "save_organ": "organs",
    "detect": "detecting",
    "save_detection": "detecting",
    "ModelOptions": "wholebody.options",
    "load_lesions": "results",
    "run_batch": "batch.run",
    "consensus": "evaluating",
    "evaluate_cohort": "evaluating",
    "quantify": "measure.patient",
    "Measurements": "measure.patient",
    "compare": "followup.comparison",
    "Comparison": "followup.comparison",
    "save_report": "reporting",
    "ReportOptions": "reporting",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
