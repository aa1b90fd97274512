"""Measuring the panel's PET: the click that places a reference, and the values that SUL needs."""

from collections.abc import Callable
from dataclasses import replace

from ..errors import InputError
from ..image.uptake import SuvInputs
from . import display, scan_facts, suv_record, volumes
from .events import Signal
from .i18n import tr as _
from .measuring import Measuring, Scan
from .nodes import Node
from .pointer import Gesture
from .reports import Subject
from .session import Session
from .tools import Tools


class MeasureSession(Tools):
    """Bad input ends in ``problem``. Only :meth:`scan` and :meth:`subject` raise."""

    def __init__(self, session: Session, measuring: Measuring) -> None:
        super().__init__(session)
        self.changed = Signal()
        self.pet_changed = Signal()
        self.problem = ""
        self.aiming: str | None = None
        """The reference that the next click places."""
        self._measuring, self._pet = measuring, session.pet
        session.changed.connect(self._follow_session)

    def scan(self) -> Scan:
        if reason := self._session.why_not_seed():
            raise InputError(reason)
        return self._measuring.scan(self._pet)

    def why_not_report(self) -> str:
        return _("Accept or cancel the preview first.") if self._session.recipe.prompt else ""

    def subject(self) -> Subject:
        self._session.workspace.require_engine()
        self._session.workspace.suv.settle(self._pet)
        return Subject(self.scan().in_world(), (self._pet,))

    def aim(self, kind: str | None) -> None:
        self.aiming, self.problem = kind, ""
        self.changed.emit()

    def handle(self, view: Node, gesture: Gesture) -> None:
        def place() -> None:
            if reason := self._why_not_in(view):
                raise InputError(reason)
            self._measuring.place_reference(self._pet, self.aiming or "", display.world_point(view, gesture.xy))
            self.aiming = None

        if self.aiming and gesture.finished and not gesture.dragged:
            self._try(place)

    def remove(self, kind: str) -> None:
        self._try(lambda: self._measuring.references.remove(self._pet, kind))

    def body(self) -> tuple[SuvInputs, float | None] | None:
        """What was stated, and any weight that the SUV rests on. None where SUL needs nothing, or cannot be had."""
        if volumes.pet_units(self._pet) != "SUVbw" or scan_facts.from_headers(self._pet, "sul_per_suv"):
            return None
        return scan_facts.stated(self._pet), scan_facts.from_headers(self._pet, "weight_kg")

    def state_body(self, weight_kg: str, height_cm: str, sex: str) -> None:
        """From the fields of a form."""

        def state() -> None:
            given = suv_record.inputs_from_text({"weight_kg": weight_kg, "height_cm": height_cm, "sex": sex})
            before = scan_facts.stated(self._pet)
            inputs = replace(before, weight_kg=given.weight_kg, height_cm=given.height_cm, sex=given.sex)
            if inputs != before:
                scan_facts.state(self._pet, inputs)

        self._try(state)

    def _try(self, action: Callable[[], None]) -> None:
        try:
            action()
            self.problem = ""
        except InputError as error:
            self.problem = suv_record.in_words(str(error))
        self.changed.emit()

    def _follow_session(self) -> None:
        if self._session.pet is not self._pet:
            self._pet, self.aiming, self.problem = self._session.pet, None, ""
            self.pet_changed.emit()
        self.changed.emit()
