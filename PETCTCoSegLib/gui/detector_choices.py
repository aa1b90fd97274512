"""Which tracer, detector and models the whole-body page uses, and the questions that a model calls for."""

import os
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from ..errors import InputError
from ..wholebody.models.child import PYTHON_VARIABLE
from ..wholebody.models.published import PUBLISHED
from ..wholebody.options import TRACERS, ModelOptions
from .widgets import scroll_to

_BUILT_IN, _PRESET, _LION, _FOLDERS = range(4)
_PYTHON_SETTING = "PETCTCoSeg/ModelPython"


class DetectorChoices:
    def __init__(self, ui: Any) -> None:
        self._ui = ui
        self._trusted: set[str] = set()
        ui.tracer_box.addItems([_("Automatic"), *TRACERS])
        ui.detector_box.addItems(
            [_("Built in"), _("SUV ≥ 4 and ≥ 3 mL"), _("nnU-Net: LION (published)"), _("nnU-Net: my own models")]
        )
        ui.python_edit.currentPath = os.environ.get(PYTHON_VARIABLE) or slicer.util.settingsValue(_PYTHON_SETTING, "")
        ui.detector_box.connect("currentIndexChanged(int)", self._unfold)

    def ask(self) -> dict[str, Any]:
        """The arguments of ``detect``. Raises where the user declines."""
        ui, detector = self._ui, self._ui.detector_box.currentIndex
        folders = {"FDG": ui.fdg_edit.currentPath, "PSMA": ui.psma_edit.currentPath} if detector == _FOLDERS else {}
        models = {tracer: folder for tracer, folder in folders.items() if folder}
        classifier = ui.classifier_edit.currentPath or None
        if detector == _FOLDERS and not models:
            raise InputError(_("Choose a model's folder under Trained models."))
        if detector in (_LION, _FOLDERS) or classifier:
            self._use_python(ui.python_edit.currentPath)
        self._ask_for_trust({*models.values(), *filter(None, [classifier])})
        if detector == _LION:
            self._ask_to_download()
        return {
            "tracer": ui.tracer_box.currentText if ui.tracer_box.currentIndex else None,
            "preset": "suv4" if detector == _PRESET else "default",
            "model": "lion" if detector == _LION else models or None,
            "classifier": classifier,
            "options": ModelOptions(trust=True, download=detector == _LION, mirror=ui.mirror_box.checked),
        }

    def _unfold(self, detector: int) -> None:
        if detector in (_LION, _FOLDERS):
            self._ui.models_button.collapsed = False
            qt.QTimer.singleShot(0, lambda: scroll_to(self._ui.mirror_box))

    @staticmethod
    def _use_python(path: str) -> None:
        """Not Slicer's own: PyTorch's and Ultralytics' requirements could replace the packages that Slicer needs."""
        if not path:
            raise InputError(
                _(
                    "Trained models run in a Python of their own. Make one (python -m venv, then pip install nnunetv2 "
                    "ultralytics), and choose its executable under Trained models."
                )
            )
        os.environ[PYTHON_VARIABLE] = path
        qt.QSettings().setValue(_PYTHON_SETTING, path)

    def _ask_for_trust(self, paths: set[str]) -> None:
        if unknown := sorted(paths - self._trusted):
            question = _("A model is code: loading it can do anything that you can do on this computer.\n\n{paths}\n\n")
            _confirm(question.format(paths="\n".join(unknown)) + _("Go on only if you trust its source."))
            self._trusted.update(unknown)

    @staticmethod
    def _ask_to_download() -> None:
        if missing := [model for model in PUBLISHED.values() if not model.folder.is_dir()]:
            question = _("Download the model for this scan's tracer, if it is one of these? No image is sent.")
            _confirm("\n\n".join((question, *(f"{model.credit}:\n{model.url}" for model in missing))))


def _confirm(question: str) -> None:
    if not slicer.util.confirmOkCancelDisplay(question, windowTitle=_("Trained model")):
        raise InputError(_("Cancelled."))
