"""From a recipe and nodes to a call of the engine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..errors import InputError
from ..lesion.result import Lesion
from . import contours
from .alignment import Alignments
from .events import SceneWatcher, Signal
from .i18n import tr as _
from .masks import Masks
from .nodes import Node
from .obstacles import Obstacle, Obstacles
from .recipe import Recipe, seed_of
from .sources import Sources
from .studies import Studies
from .suv import SuvConverter
from .tilt import take_out_shear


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
        self.obstacles = Obstacles(self.masks)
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
        self.watcher.closing.connect(self.obstacles.clear)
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
        avoid = self.obstacles.as_lesions([*neighbours, *named], pet, anatomy, (seed_of(prompt), *recipe.include))

        def contour() -> Lesion:
            study = load_study()
            lesion = segment(
                study,
                prompt,
                method=recipe.method,
                include=recipe.include,
                exclude=recipe.exclude,
                avoid=avoid,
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
