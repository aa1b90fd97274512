"""Organ recovery in the background, and what there is to tell of it."""

from . import contours, display, masks, organs
from .contouring import Workspace
from .events import Signal
from .i18n import tr as _
from .jobs import Runner
from .nodes import Node
from .organs import Source, StoredOrgan
from .preview import format_ml


class OrganSession:
    """Bad input never raises here: it ends in ``problem``."""

    def __init__(self, workspace: Workspace) -> None:
        self.runner = Runner()
        self.changed = Signal()
        self.result: StoredOrgan | None = None
        self.problem = ""
        self._workspace = workspace
        self._shown: StoredOrgan | None = None
        workspace.watcher.closing.connect(self.forget)

    def why_not_start(self, patient: Source | None, template: Source | None) -> str:
        if self.runner.progress:
            return _("An organ is being recovered.")
        if patient is None:
            return _("Choose the patient's CT or segment first.")
        return _("Choose a healthy subject's CT or segment first.") if template is None else ""

    def start(self, patient: Source, template: Source, threshold_hu: float | None = None) -> None:
        self._tell()
        self.runner.start_task(
            lambda: organs.task(self._workspace, patient, template, threshold_hu),
            lambda result: self._finish(result, patient),
            self._tell,
        )
        self.changed.emit()

    def forget(self) -> None:
        """Figures must not stay beside another patient's name. The nodes stay."""
        self.runner.drop()
        self._tell()

    def summary(self) -> str:
        """Rich text; empty without a result."""
        if self.result is None or not self.result.whole.exists:
            return ""
        text = _("Whole organ: <b>{whole} mL</b><br>Recovered: <b>{lesions} mL</b>, or <b>{share:.1%}</b> of the organ")
        whole, lesions = format_ml(self.result.volume_ml), format_ml(self.result.lesion_volume_ml)
        return text.format(whole=whole, lesions=lesions, share=self.result.diseased_fraction)

    def warnings(self) -> str:
        return "\n".join(self.result.warnings) if self.result and self.result.whole.exists else self.problem

    def _finish(self, result: StoredOrgan, patient: Source) -> None:
        if self._shown and self._shown.whole.exists:
            self._shown.segmentation.SetDisplayVisibility(False)
        self._shown = result
        self._show(result, patient)
        self._tell(result=result)

    def _show(self, result: StoredOrgan, patient: Source) -> None:
        """The template was often loaded last, and the contours must not be read against its CT."""
        scene = self._workspace.scene
        image: Node = patient
        if isinstance(patient, masks.Segment):
            image = contours.drawn_on(patient.node)
        if image is not None and not image.IsA("vtkMRMLLabelMapVolumeNode"):
            for layers in map(display.layers_of, display.slice_nodes(scene)):
                if image.GetID() not in (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID()):
                    layers.SetBackgroundVolumeID(image.GetID())
        mask = masks.read(result.lesions) or masks.read(result.whole)
        if mask is not None and display.slice_nodes(scene):
            display.jump(scene, masks.Place.of(mask, result.segmentation).world_ras, pan=True)

    def _tell(self, problem: str = "", result: StoredOrgan | None = None) -> None:
        self.problem, self.result = problem, result
        self.changed.emit()
