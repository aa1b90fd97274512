"""From a recipe and nodes to a call of the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError
from ..image.grid import ras_to_lps
from ..lesion.prompts import Point
from ..lesion.result import Lesion
from . import contours
from .alignment import Alignments
from .events import SceneWatcher, Signal
from .i18n import tr as _
from .lesions import StoredLesion
from .masks import Masks, Segment
from .nodes import Node
from .recipe import Recipe, seed_of
from .sources import Sources
from .studies import Studies
from .suv import SuvConverter
from .tilt import take_out_shear


@dataclass(frozen=True)
class Obstacle:
    """What the PET contour and the anatomy contour must keep out of."""

    name: str
    on_pet: Segment
    on_anatomy: Segment

    @staticmethod
    def of_segment(segment: Segment) -> "Obstacle":
        return Obstacle(segment.name, segment, segment)

    @staticmethod
    def of_lesion(lesion: StoredLesion) -> "Obstacle":
        return Obstacle(lesion.name, lesion.segments[0], lesion.segments[-1])


class Workspace:
    """What the panel, the effect and the console share: the scene, its events, and what was read from it.

    ``require_engine`` is called before the engine is first imported, and may install what it needs. Likewise
    ``require_exporter``. ``file_of_instance`` finds a DICOM file by its SOP Instance UID.
    """

    def __init__(
        self,
        scene: Any,
        require_engine: Callable[[], None] = lambda: None,
        require_exporter: Callable[[], None] = lambda: None,
        file_of_instance: Callable[[str], str] = lambda _uid: "",
    ) -> None:
        self.scene = scene
        self.watcher = SceneWatcher(scene)
        self.masks = Masks()
        self.studies = Studies(self._make_ready)
        self.pet_changed = Signal()
        """Given a PET whose values, units or registration were changed by this extension."""
        self.sources = Sources(file_of_instance)
        self.suv = SuvConverter(self.sources, self.pet_changed)
        self.alignments = Alignments(self.sources, self.pet_changed)
        self.require_exporter = require_exporter
        self.require_engine = require_engine
        self.watcher.volume_moved.connect(contours.follow)
        self.watcher.volume_removed.connect(lambda _volume: self.studies.clear())
        self.watcher.closing.connect(self.masks.clear)
        self.watcher.closing.connect(self.sources.clear)

    def close(self) -> None:
        self.watcher.close()
        self.studies.clear()

    def prepare(
        self, pet: Node, anatomy: Node | None, recipe: Recipe, neighbours: Sequence[Obstacle]
    ) -> Callable[[], Lesion]:
        """Reads the scene now. The function that it returns touches no node, so it can run on any thread."""
        prompt = recipe.prompt
        assert prompt is not None
        self.require_engine()
        from ..lesion.segment import segment

        load_study = self.studies.loader(pet, anatomy)
        named = [Obstacle.of_segment(avoided) for avoided in recipe.avoid if avoided.exists]
        notes = () if len(named) == len(recipe.avoid) else (_("A region to avoid was deleted, and is ignored."),)
        points = (seed_of(prompt), *recipe.include)
        avoid = [self._keep_out(obstacle, pet, anatomy, points) for obstacle in (*neighbours, *named)]

        def contour() -> Lesion:
            study = load_study()
            lesion = segment(
                study,
                prompt,
                method=recipe.method,
                include=recipe.include,
                exclude=recipe.exclude,
                avoid=[masks for masks in avoid if masks is not None],
                settings=recipe.settings,
            )
            return replace(lesion, warnings=tuple(dict.fromkeys((*lesion.warnings, *study.notes, *notes))))

        return contour

    def _make_ready(self, pet: Node, anatomy: Node | None) -> None:
        """Every study passes here, so none is of two patients, unregistered, or in units that were not checked."""
        self.suv.settle(pet)
        self.alignments.select(pet, anatomy)
        if reason := self.alignments.why_not_use(pet, anatomy):
            raise InputError(reason)
        if anatomy is not None:
            take_out_shear(anatomy)

    def _keep_out(self, obstacle: Obstacle, pet: Node, anatomy: Node | None, points: Sequence[Point]) -> Lesion | None:
        on_pet = self.masks.of(obstacle.on_pet, pet) or self.masks.of(obstacle.on_anatomy, pet)
        if on_pet is None:
            return None
        if any(on_pet.at(ras_to_lps(point)) for point in points):
            raise InputError(
                _("This point lies in {name}, which contours keep out of. Click outside it.").format(name=obstacle.name)
            )
        on_anatomy = None if anatomy is None else self.masks.of(obstacle.on_anatomy, anatomy)
        return Lesion(on_pet.to_image(), on_anatomy and on_anatomy.to_image())
