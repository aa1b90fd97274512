"""The panel's list of lesions: where its contours go, and what the user can do with them there."""

from collections.abc import Callable
from dataclasses import dataclass

from ..errors import InputError
from ..image.grid import volume_ml
from ..lesion.result import Lesion
from . import lesions
from .contouring import Workspace
from .contours import Color
from .descriptions import Descriptions
from .i18n import tr as _
from .lesions import StoredLesion
from .masks import Place, Segment
from .nodes import Node
from .obstacles import Obstacle
from .session import Draft, Outcome, Session


@dataclass(frozen=True)
class Row:
    lesion: StoredLesion
    pet_ml: float | None
    anatomy_ml: float | None
    name: str
    warnings: tuple[str, ...]
    colors: tuple[Color | None, ...]
    """On the PET, and on the anatomy."""


class LesionList:
    def __init__(self, workspace: Workspace) -> None:
        self._masks = workspace.masks
        self._rows = Descriptions(self._row)
        self.session = Session(workspace, self)

    def rows(self) -> list[Row]:
        return self._rows.of([] if self.session.pet is None else lesions.lesions_of(self.session.pet))

    def _row(self, lesion: StoredLesion) -> Row:
        def size_ml(segment: Segment | None) -> float | None:
            mask = segment and self._masks.of(segment)
            return None if segment is None else volume_ml(mask) if mask else 0.0

        colors = tuple(segment.vtk.GetColor() if segment else None for segment in (lesion.pet, lesion.anatomy))
        return Row(lesion, size_ml(lesion.pet), size_ml(lesion.anatomy), lesion.name, lesion.warnings, colors)

    def locate(self, lesion: StoredLesion) -> Place | None:
        for segment in lesion.segments:
            if mask := self._masks.of(segment):
                return Place.of(mask, segment.node)
        self.session.tell(problem=_("{name} is empty.").format(name=lesion.name))
        return None

    def rename(self, lesion: StoredLesion, name: str) -> None:
        def change() -> Outcome:
            old = lesion.name
            lesion.rename(name)
            return Outcome("", self._if_present(lesion, lambda now: now.rename(old)))

        self.session.commit(change)

    def why_not_redo(self) -> str:
        return _("Accept or cancel the preview first.") if self.session.recipe.prompt else ""

    def redo(self, lesion: StoredLesion) -> None:
        """Open a lesion's prompts as the draft. It stays as it is until that is accepted."""
        session = self.session
        try:
            if reason := self.why_not_redo():
                raise InputError(reason)
            recipe, anatomy = lesion.recipe, lesion.anatomy_volume
        except InputError as error:
            session.tell(problem=str(error))
            return
        session.set_images(session.pet, anatomy or session.anatomy)
        news = _("The preview lacks the edits that were made by hand.") if lesion.edited else ""
        session.open(Draft(recipe, lesion.id), news=news)

    def delete(self, lesion: StoredLesion, discard_edits: bool = False) -> None:
        def change() -> Outcome:
            if not discard_edits:
                lesion.require_unedited()
            outcome = Outcome(_("{name} is deleted; Undo brings it back.").format(name=lesion.name), restore)
            lesion.delete()
            return outcome

        restore = lesions.snapshot(lesion)
        self.session.commit(change)

    def neighbours(self, pet: Node, draft: Draft) -> list[Obstacle]:
        return [Obstacle.of_lesion(lesion) for lesion in lesions.lesions_of(pet) if lesion.id != draft.replaces]

    def accept(self, pet: Node, anatomy: Node | None, draft: Draft, lesion: Lesion, discard_edits: bool) -> Outcome:
        old = lesions.find(pet, draft.replaces)
        if old and not discard_edits:
            old.require_unedited()
        restore = lesions.snapshot(old) if old else None
        new = lesions.store(pet, anatomy, draft.recipe, lesion, old)

        def revert(now: StoredLesion) -> None:
            now.require_unedited()
            (restore or now.delete)()

        return Outcome(_("{name} is accepted.").format(name=new.name), self._if_present(new, revert))

    @staticmethod
    def _if_present(lesion: StoredLesion, action: Callable[[StoredLesion], None]) -> Callable[[], None]:
        def act() -> None:
            now = lesions.find(lesion.pet_volume, lesion.id)
            if now is None:
                raise InputError(_("This cannot be undone: the lesion was deleted in another module."))
            action(now)

        return act
