"""One lesion in the making: its prompts, its preview, and the steps that can be undone."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from ..errors import InputError
from ..lesion.prompts import Click, Point, Prompt, Spheres
from ..lesion.result import Lesion
from . import alignment, masks, studies
from .contouring import Workspace
from .events import Signal
from .i18n import tr as _
from .jobs import Runner
from .lesions import EditedError
from .nodes import Node, present
from .obstacles import Obstacle
from .recipe import Recipe


@dataclass(frozen=True, eq=False)
class Draft:
    recipe: Recipe = field(default_factory=Recipe)
    replaces: str | None = None
    """The ID of the lesion that is being redone."""


@dataclass(frozen=True)
class Outcome:
    """What a change to the segments did, and how to take it back."""

    message: str
    revert: Callable[[], None] | None = None


class Destination(Protocol):
    """Where accepted contours go."""

    def neighbours(self, pet: Node, draft: Draft) -> list[Obstacle]: ...

    def accept(self, pet: Node, anatomy: Node | None, draft: Draft, lesion: Lesion, discard_edits: bool) -> Outcome: ...


class Session:
    """Bad input never raises here: it ends in ``problem``. Only :class:`EditedError` does, to ask for consent."""

    def __init__(self, workspace: Workspace, destination: Destination) -> None:
        self.workspace = workspace
        self.runner = Runner()
        self.changed = Signal()
        self.dragged = Signal()
        """For each move of the spheres, of which only some are contoured."""
        self.pet: Node | None = None
        self.anatomy: Node | None = None
        self.draft = Draft()
        self.problem = ""
        self.news = ""
        self._destination = destination
        self._result: tuple[Draft, tuple, Lesion] | None = None
        self._in_hand: Draft | None = None
        self._history: list[tuple[Draft, Callable[[], None] | None]] = []
        workspace.pet_changed.connect(self._pet_changed)
        workspace.watcher.closing.connect(self._scene_closing)
        workspace.watcher.volume_removed.connect(self._volume_removed)

    @property
    def recipe(self) -> Recipe:
        return self.draft.recipe

    @property
    def lesion(self) -> Lesion | None:
        """The contours of the present draft, once they are computed."""
        return self._result[2] if self._result and self._result[0] is self.draft else None

    @property
    def dragging(self) -> bool:
        """Any other change of the draft, such as Accept or Undo, ends a drag."""
        return self.draft is self._in_hand

    @property
    def latest(self) -> Lesion | None:
        """The contours to draw. During a drag they are those of spheres a moment ago."""
        return self._result[2] if self._result and self.dragging else self.lesion

    @property
    def busy(self) -> bool:
        return self.runner.progress is not None

    def why_not_seed(self) -> str:
        return _("Load or choose a PET first.") if self.pet is None else ""

    def why_not_correct(self) -> str:
        return self.why_not_seed() or (_("Click a lesion first.") if self.recipe.prompt is None else "")

    def why_not_accept(self) -> str:
        waiting = _("The contour is still being computed.") if self.busy else _("There is no contour to accept.")
        return self.why_not_correct() or ("" if self.lesion else waiting)

    def why_not_undo(self) -> str:
        return "" if self._history else _("There is nothing to undo.")

    def tell(self, news: str = "", problem: str = "") -> None:
        self.news, self.problem = news, problem
        self.changed.emit()

    def set_images(self, pet: Node | None, anatomy: Node | None) -> None:
        if pet is self.pet and anatomy is self.anatomy:
            return
        if pet is not self.pet:
            # Prompts and avoided regions belong to one patient.
            self.draft = Draft(replace(self.recipe.for_next_lesion(), avoid=()))
            self._history.clear()
        self.pet, self.anatomy = pet, anatomy
        self.refresh()

    def refresh(self) -> None:
        """Compute the present draft again."""
        self._result = None
        self._compute()

    def seed(self, prompt: Prompt) -> None:
        """Start from a new point. Corrections belong to the old one, and go."""
        replaced = self.lesion is not None and self.draft.replaces is None
        news = _("This replaces a preview that was not accepted; Undo brings that back.") if replaced else ""
        recipe = replace(self.recipe, prompt=prompt, include=(), exclude=())
        # Spheres that give no contour stay, to be dragged to a better size.
        self.open(replace(self.draft, recipe=recipe), tentative=isinstance(prompt, Click), news=news)

    def drag(self, spheres: Spheres) -> None:
        """The running contour is left to finish, or none would while the mouse moves. The newest spheres are next."""
        recipe = replace(self.recipe, prompt=spheres)
        if not isinstance(self.recipe.prompt, Spheres):
            recipe = replace(recipe, include=(), exclude=())
        is_first = not self.dragging
        if is_first:
            self._history.append((self.draft, None))
        if is_first or recipe != self.recipe:
            self.draft = self._in_hand = replace(self.draft, recipe=recipe)
            if is_first or not self.busy:
                self._compute(problem=self.problem)
            self.dragged.emit()

    def release(self) -> None:
        """End a drag, which is one step to undo."""
        if self.dragging:
            self._in_hand = None
            self._compute()

    def correct(self, point: Point, include: bool) -> None:
        if reason := self.why_not_correct():
            self.tell(problem=reason)
            return
        side = "include" if include else "exclude"
        points: dict[str, Any] = {side: (*getattr(self.recipe, side), point)}
        self.open(replace(self.draft, recipe=replace(self.recipe, **points)), tentative=True)

    def adjust(self, **changes: Any) -> None:
        """Change fields of the recipe, such as the method, the settings or the spheres."""
        recipe = replace(self.recipe, **changes)
        if recipe == self.recipe:
            self.changed.emit()
        elif recipe.prompt is None:
            self.draft = Draft(recipe)
            self.tell()
        else:
            self.open(replace(self.draft, recipe=recipe))

    def open(self, draft: Draft, tentative: bool = False, news: str = "") -> None:
        """Go on to a draft. A tentative one that gives no contour is taken back, leaving the reason."""
        self._history.append((self.draft, None))
        self.draft = draft
        self._compute(tentative, news)

    def accept(self, discard_edits: bool = False) -> None:
        if reason := self.why_not_accept():
            self.tell(problem=reason)
            return
        assert self._result is not None
        draft, state, lesion = self._result

        def store() -> Outcome:
            if state != self._state(self._destination.neighbours(self.pet, draft)):
                self.refresh()
                raise InputError(_("The scene has changed since the preview. Check the new one, and accept again."))
            return self._destination.accept(self.pet, self.anatomy, draft, lesion, discard_edits)

        self.commit(store, ends_draft=True)

    def commit(self, change: Callable[[], Outcome], ends_draft: bool = False) -> None:
        """Make a change to the segments, as one step to undo."""
        try:
            outcome = change()
        except EditedError:
            raise
        except InputError as error:
            self.tell(problem=str(error))
            return
        if outcome.revert:
            self._history.append((self.draft, outcome.revert))
        else:
            self._history.clear()
        if ends_draft:
            self.draft = Draft(self.recipe.for_next_lesion())
        self._result = None
        self._compute(news=outcome.message)

    def cancel(self) -> None:
        if self.recipe.prompt is None:
            self.tell()
        else:
            self.open(Draft(self.recipe.for_next_lesion()), news=_("The preview is discarded; Undo brings it back."))

    def undo(self) -> None:
        if reason := self.why_not_undo():
            self.tell(problem=reason)
            return
        draft, revert = self._history.pop()
        try:
            if revert:
                revert()
        except InputError as error:
            # The steps before this one led to a lesion that stays.
            self._history.clear()
            self.tell(problem=str(error))
            return
        self.draft = draft
        self.refresh()

    def _state(self, obstacles: list[Obstacle]) -> tuple:
        """Changes with anything in the scene that the preview rests on."""
        segments = [segment for each in obstacles for segment in (each.on_pet, each.on_anatomy)]
        segments += [segment for segment in self.recipe.avoid if segment.exists]
        places = {node: masks.placement(node, self.pet) for node in {segment.node for segment in segments}}
        # Masks compare by identity, and are new whenever their voxels are.
        return studies.state_of(self.pet, self.anatomy), places, self.workspace.masks.of_each(segments)

    def _compute(self, tentative: bool = False, news: str = "", problem: str = "") -> None:
        self.runner.drop()
        draft = self.draft

        def failed(reason: str) -> None:
            if tentative:
                self.draft, _revert = self._history.pop()
                self._compute(problem=reason)
            else:
                self._result = None
                self.tell(problem=reason)
                catch_up()

        def done(lesion: Lesion) -> None:
            self._result = draft, state, lesion
            self.tell(self.news, "" if self.dragging else self.problem)
            catch_up()

        def catch_up() -> None:
            if self.dragging and self.draft is not draft:
                self._compute(problem=self.problem)

        if draft.recipe.prompt is not None and self.lesion is None:
            try:
                neighbours = self._destination.neighbours(self.pet, draft)
                contour = self.workspace.prepare(self.pet, self.anatomy, draft.recipe, neighbours)
            except InputError as error:
                failed(str(error))
                return
            state = self._state(neighbours)
            self.runner.start(_("Contouring"), lambda _progress: contour(), done, failed)
        self.tell(news, problem)

    def _pet_changed(self, pet: Node) -> None:
        # Not while another session has the PET aligned with its own CT or MR: the two would take it from each other.
        if pet is self.pet and not (self.anatomy is not None and alignment.is_set_aside(pet, self.anatomy)):
            self.refresh()

    def _scene_closing(self) -> None:
        self.set_images(None, None)

    def _volume_removed(self, volume: Node) -> None:
        if volume is self.pet:
            self.set_images(None, None)
        elif volume is self.anatomy:
            self.set_images(self.pet if present(self.pet) else None, None)
