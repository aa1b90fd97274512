"""Gets a session's images ready in the background: SUV, registration where it is needed, and the study."""

from collections.abc import Callable
from dataclasses import dataclass

from ..errors import InputError
from ..image.grid import Volume
from . import alignment, registering, suv_record, volumes
from .alignment import State
from .events import Signal
from .head_start import HeadStart
from .i18n import tr as _
from .jobs import Runner, Task
from .lesions import EditedError
from .nodes import Node, present
from .session import Session


@dataclass(frozen=True)
class Status:
    title: str
    details: str = ""
    problem: str = ""
    """What the user must not overlook."""


class Preparation:
    """Bad input never raises here: it ends in a status's ``problem``. Only a request for consent does."""

    def __init__(self, session: Session) -> None:
        self.runner = Runner()
        self.changed = Signal()
        self.registered = Signal()
        """Given whether the whole PET was moved."""
        self._session, self._workspace = session, session.workspace
        self.head_start = HeadStart(session.workspace)
        self._pair: tuple[Node | None, Node | None] = None, None
        self._failures: dict[str, str] = {}
        self._workspace.pet_changed.connect(self._pet_changed)

    @property
    def busy(self) -> bool:
        return self.runner.progress is not None

    @property
    def is_from_dicom(self) -> bool:
        pet, _anatomy = self._images()
        return pet is not None and self._workspace.sources.is_pet(pet)

    def advance(self) -> None:
        """Start what is due. Call it whenever the images may have changed."""
        workspace, (pet, anatomy) = self._workspace, self._images()
        if (pet, anatomy) != self._pair:
            self.runner.drop()
            self._pair, self._failures = (pet, anatomy), {}
        if pet is None or self.busy:
            return
        workspace.alignments.select(pet, anatomy)
        if "units" not in self._failures and workspace.suv.is_due(pet) and not workspace.sources.why_no_files(pet):
            self._start("units", lambda: workspace.suv.task(pet))
        elif workspace.alignments.is_due(pet, anatomy):
            self.register(registering.METHODS[0])
        else:
            self.head_start.take(pet, anatomy)

    def units(self) -> Status | None:
        """None without a PET."""
        pet, _anatomy = self._images()
        if pet is None:
            return None
        record, units = suv_record.record_of(pet), suv_record.units_of(pet)
        details, problems = "", [self._failures.get("units", "")]
        if self._workspace.suv.is_due(pet):
            if self.busy:
                return Status(_("Units: being read…"))
            problems += [_("The values are not checked against DICOM."), self._workspace.sources.why_no_files(pet)]
        elif record is None:
            details = _("This PET was not loaded from DICOM. Under Advanced you can state what its values are.")
        else:
            details = "\n".join(step for step in record.steps if step not in record.warnings)
            problems += [record.problem, *record.warnings]
        title = _("Units: {units}") if units in ("SUVbw", "SUL") else _("Units: {units}, no SUV")
        if record and record.entered and units == "SUVbw":
            title = _("Units: {units}, from entered values")
        problem = "\n".join(suv_record.in_words(each) for each in problems if each)
        return Status(title.format(units=_("unknown") if units == "unknown" else units), details, problem)

    def entered(self) -> dict[str, str]:
        pet, _anatomy = self._images()
        record = pet and suv_record.record_of(pet)
        return {name: str(value).removesuffix(".0") for name, value in record.entered.items()} if record else {}

    def why_not_enter(self) -> str:
        pet, _anatomy = self._images()
        return self._session.why_not_seed() or self._workspace.sources.why_no_files(pet) or self._why_busy()

    def enter(self, texts: dict[str, str], discard_edits: bool = False) -> None:
        """Take a form's weight, dose and times in place of those entered before."""
        pet, _anatomy = self._images()
        record = pet and suv_record.record_of(pet)
        if record and record.problem and record.units == "unknown" and not discard_edits:
            raise EditedError(_("The PET's values will be replaced by those of its DICOM files."))
        self._start("units", lambda: self._workspace.suv.task(pet, suv_record.inputs_from_text(texts), discard_edits))

    def alignment(self) -> Status | None:
        """None without a CT or MR."""
        pet, anatomy = self._images()
        if pet is None or anatomy is None:
            return None
        alignments = self._workspace.alignments
        state, text = alignments.state(pet, anatomy), alignments.describe(pet, anatomy)
        if self.busy and state is State.UNREGISTERED:
            return Status(_("Alignment: registering…"), _("The images are in different frames of reference."))
        title = {
            State.OTHER_PATIENT: _("Alignment: different patients"),
            State.UNREGISTERED: _("Alignment: not registered"),
            State.REGISTERED: _("Alignment: registered"),
            State.BY_USER: _("Alignment: your own"),
            State.AS_LOADED: _("Alignment: as loaded"),
        }[state]
        if state is State.REGISTERED and alignment.is_unmoved(pet):
            title = _("Alignment: as loaded")
        refusal = alignments.why_not_use(pet, anatomy)
        problem = "\n".join(filter(None, (self._failures.get("alignment"), refusal)))
        return Status(title, "" if refusal else text, problem)

    def why_not_register(self) -> str:
        pet, anatomy = self._images()
        if pet is None or anatomy is None:
            return _("Choose a PET and a CT or MR first.")
        if self._workspace.alignments.state(pet, anatomy) is State.OTHER_PATIENT:
            return self._workspace.alignments.describe(pet, anatomy)
        return self._why_busy()

    def register(self, method: str) -> None:
        pet, anatomy = self._images()
        self._start("alignment", lambda: registering.whole_images(self._workspace.alignments, pet, anatomy, method))

    def why_not_align_lesion(self) -> str:
        return self.why_not_register() or ("" if self._session.lesion else _("Click the lesion first, for a preview."))

    def align_lesion(self) -> None:
        """Around the preview's PET contour."""
        pet, anatomy = self._images()

        def task() -> Task:
            if reason := self.why_not_align_lesion():
                raise InputError(reason)
            assert self._session.lesion is not None
            place = registering.ball_around(Volume.of(self._session.lesion.pet_mask), pet)
            return registering.around_lesion(self._workspace.alignments, pet, anatomy, place)

        self._start("alignment", task, whole=False)

    def why_not_undo(self) -> str:
        pet, anatomy = self._images()
        if pet is None or anatomy is None or not alignment.registration_of(pet, anatomy):
            return _("There is no registration to undo.")
        return self._why_busy()

    def undo(self) -> None:
        self._failures["alignment"] = self.why_not_undo()
        if not self._failures["alignment"]:
            self._workspace.alignments.undo(self._session.pet)
        self.changed.emit()

    def _images(self) -> tuple[Node | None, Node | None]:
        pet, anatomy = (
            node if present(node) and volumes.is_scan(node) else None
            for node in (self._session.pet, self._session.anatomy)
        )
        return pet, None if anatomy is pet else anatomy

    def _pet_changed(self, pet: Node) -> None:
        if pet is self._session.pet:
            self._failures.clear()
            self.changed.emit()

    def _why_busy(self) -> str:
        return _("Wait for the running step, or cancel it.") if self.busy else ""

    def _start(self, topic: str, make_task: Callable[[], Task], whole: bool = True) -> None:
        pet, anatomy = self._pair = self._images()
        self._failures.pop(topic, None)

        def failed(reason: str) -> None:
            if (pet, anatomy) == self._images():
                self._failures[topic] = reason
                if topic == "alignment" and pet is not None and anatomy is not None:
                    alignment.mark_tried(pet, anatomy)
            self.changed.emit()

        def succeeded() -> None:
            if topic == "alignment":
                self.registered.emit(whole)
            self.changed.emit()

        self.runner.start_task(make_task, lambda _result: succeeded(), failed)
        self.changed.emit()
