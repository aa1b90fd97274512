"""Two folded sections under the images: the PET's units, and its alignment. Each opens when it has news."""

from dataclasses import fields
from functools import partial
from typing import Any

from slicer.i18n import tr as _

from ..image.uptake import SuvInputs
from ..scene.preparation import Preparation, Status
from ..scene.session import Session
from .progress import Pacer, ProgressRow
from .widgets import Deferred, enable_unless, load_ui, show_text, with_consent

_AROUND_LESION = "lesion"


class PreparationControls:
    def __init__(self, session: Session, layout: Any) -> None:
        self._session = session
        self.preparation = preparation = Preparation(session)
        self._active = False
        self._filled: tuple = ()
        self.ui = ui = load_ui("Preparation", layout)
        self.progress = ProgressRow(preparation.runner, layout)
        self._head_start = Pacer(preparation.head_start.runner, ui.form)
        self.fields = {each.name: getattr(ui, f"{each.name}_field") for each in fields(SuvInputs)}
        for field in self.fields.values():
            field.connect("returnPressed()", ui.apply_button.click)
        ui.apply_button.connect("clicked()", self._apply)
        self._methods = {
            "rigid": _("Rigid"),
            "locally-affine": _("Locally affine"),
            _AROUND_LESION: _("Around the previewed lesion"),
            "none": _("None: as loaded"),
        }
        ui.method_box.addItems(list(self._methods.values()))
        ui.register_button.connect("clicked()", self._register)
        ui.undo_button.connect("clicked()", preparation.undo)
        preparation.registered.connect(lambda _whole: setattr(ui.alignment_section, "collapsed", False))
        self._update_soon = Deferred(self._update, ui.form)
        ui.method_box.connect("currentIndexChanged(int)", self._update_soon)
        watcher = session.workspace.watcher
        for signal in (session.changed, preparation.changed, watcher.volume_edited, watcher.volume_moved):
            signal.connect(self._update_soon)
        self._update()

    def set_active(self, active: bool) -> None:
        """Nothing starts unasked while the user is in another module."""
        self._active = active
        self._update_soon()

    @property
    def _method(self) -> str:
        return list(self._methods)[self.ui.method_box.currentIndex]

    def _apply(self) -> None:
        with_consent(partial(self.preparation.enter, {name: field.text for name, field in self.fields.items()}))

    def _register(self) -> None:
        if self._method == _AROUND_LESION:
            self.preparation.align_lesion()
        else:
            self.preparation.register(self._method)

    def _update(self) -> None:
        preparation, ui = self.preparation, self.ui
        if self._session.workspace.scene.IsBatchProcessing():
            self._update_soon()
            return
        if self._active:
            preparation.advance()
        _show(preparation.units(), ui.units_section, ui.units_details, ui.units_problem)
        _show(preparation.alignment(), ui.alignment_section, ui.alignment_details, ui.alignment_problem)
        ui.entry_form.visible = preparation.is_from_dicom
        enable_unless(ui.apply_button, preparation.why_not_enter())
        local = self._method == _AROUND_LESION
        enable_unless(
            ui.register_button, (preparation.why_not_align_lesion if local else preparation.why_not_register)()
        )
        enable_unless(ui.undo_button, preparation.why_not_undo())
        entered = preparation.entered()
        if (self._session.pet, entered) != self._filled:  # otherwise, leave what is being typed
            self._filled = self._session.pet, entered
            for name, field in self.fields.items():
                field.text = entered.get(name, "")


def _show(status: Status | None, section: Any, details: Any, problem: Any) -> None:
    section.visible = status is not None
    status = status or Status("")
    if status.problem and status.problem != problem.text:
        section.collapsed = False
    section.text = status.title
    show_text(details, status.details)
    show_text(problem, status.problem)
