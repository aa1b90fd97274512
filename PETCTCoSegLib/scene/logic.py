"""The verbs of Slicer's Python console. Points are RAS millimetres in the world, as Slicer shows them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ..errors import InputError
from ..image.grid import Volume
from ..lesion.prompts import Click, Point, Prompt, Spheres, as_point
from ..lesion.result import Lesion
from ..lesion.settings import METHODS, Settings
from . import contours, frames, lesions, organs, volumes
from .contouring import Obstacle
from .detection import Detection, detect_and_store
from .i18n import tr as _
from .lesions import StoredLesion
from .masks import Segment, find_segment
from .measure_logic import MeasureLogic
from .nodes import Node
from .recipe import Recipe, seed_of, with_seed
from .uncertainty import show_probability

Avoided = Iterable[tuple[Node, str] | Segment]


class Logic(MeasureLogic):
    def segment(
        self,
        pet: Node,
        anatomy: Node | None,
        prompt: Prompt,
        *,
        method: str = METHODS[0],
        include: Sequence[Point] = (),
        exclude: Sequence[Point] = (),
        avoid: Avoided = (),
        settings: Settings | None = None,
        name: str | None = None,
    ) -> Node:
        """Add a lesion, and return the PET's segmentation node. ``avoid`` holds (node, segment name or ID) pairs."""
        volumes.require_scan(pet, _("PET"))
        recipe = Recipe(
            _prompt_on(pet, prompt),
            _points_on(pet, include),
            _points_on(pet, exclude),
            method,
            settings or Settings(),
            tuple(map(find_segment, avoid)),
        )
        result = self._contour(pet, anatomy, recipe, None)
        return lesions.store(pet, anatomy, recipe, result, name=name).segments[0].node

    def refine(
        self,
        pet: Node,
        name: str,
        *,
        prompt: Prompt | None = None,
        method: str | None = None,
        include: Sequence[Point] = (),
        exclude: Sequence[Point] = (),
        avoid: Avoided | None = None,
        settings: Settings | None = None,
        discard_edits: bool = False,
    ) -> Node:
        """Contour a lesion again. Corrections join the earlier ones; what is not given stays as it was."""
        lesion = self.lesion(pet, name)
        if not discard_edits:
            lesion.require_unedited()
        old = lesion.recipe
        recipe = replace(
            old,
            prompt=old.prompt if prompt is None else _prompt_on(pet, prompt),
            include=old.include + _points_on(pet, include),
            exclude=old.exclude + _points_on(pet, exclude),
            method=method or old.method,
            settings=settings or old.settings,
            avoid=old.avoid if avoid is None else tuple(map(find_segment, avoid)),
        )
        anatomy = lesion.anatomy_volume
        return lesions.store(pet, anatomy, recipe, self._contour(pet, anatomy, recipe, lesion), lesion).segments[0].node

    def detect(self, pet: Node, anatomy: Node | None = None, **choices: Any) -> Detection:
        """Add all lesions of a whole-body scan. ``choices`` are those of ``coseg.detect``."""
        self.prepare(pet, anatomy)
        return detect_and_store(self.workspace, pet, anatomy, **choices)

    def recover_organ(self, patient: Any, template: Any, threshold_hu: float | None = None) -> organs.StoredOrgan:
        """Each is a CT or mask node, or a (segmentation node, segment name or ID) pair. See docs/organs.md."""
        return organs.recover(self.workspace, patient, template, threshold_hu)

    def lesions(self, pet: Node) -> list[StoredLesion]:
        volumes.require_scan(pet, _("PET"))
        return lesions.lesions_of(pet)

    def lesion(self, pet: Node, name: str) -> StoredLesion:
        found = [lesion for lesion in self.lesions(pet) if lesion.name == name]
        if len(found) != 1:
            raise InputError(_("{count} lesions of this PET are called {name}.").format(count=len(found), name=name))
        return found[0]

    def segmentation(self, pet: Node, image: Node) -> Node | None:
        """The node that holds the contours of a PET's lesions on one image: the PET itself, or its CT or MR."""
        return contours.find_node(pet, image)

    def probability(self, pet: Node, name: str) -> Node:
        """A new volume with the random walk's chance that each voxel is lesion, coloured where it is uncertain."""
        lesion = self.lesion(pet, name)
        result = self._contour(pet, lesion.anatomy_volume, lesion.recipe, lesion)
        if result.probability is None:
            raise InputError(_('Only the random walk gives a probability. Refine with method="randomwalk" first.'))
        scene = self.workspace.scene
        node = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", _("{name} probability").format(name=name))
        node.CreateDefaultDisplayNodes()
        colors = scene.AddNewNodeByClass("vtkMRMLColorTableNode", _("Uncertainty"))
        show_probability(node, colors, Volume.of(result.probability), lesion.anatomy_volume or pet)
        return node

    def set_pet_units(self, pet: Node, units: str) -> None:
        """State what the PET's values already are: SUVbw, SUL, Bq/mL or unknown. Nothing is converted."""
        self.workspace.suv.state_units(pet, units)

    def _contour(self, pet: Node, anatomy: Node | None, recipe: Recipe, replacing: StoredLesion | None) -> Lesion:
        self.prepare(pet, anatomy)
        neighbours = [Obstacle.of_lesion(lesion) for lesion in self.lesions(pet) if lesion != replacing]
        return self.workspace.prepare(pet, anatomy, recipe, neighbours)()


def _points_on(pet: Node, points_world: Iterable[Point]) -> tuple[Point, ...]:
    return tuple(frames.point_on(pet, as_point(point, _("A correction"))) for point in points_world)


def _prompt_on(pet: Node, prompt: Prompt) -> Prompt:
    if not isinstance(prompt, Click | Spheres):
        raise InputError(_("The prompt must be a Click or Spheres, but is {prompt!r}.").format(prompt=prompt))
    return with_seed(prompt, frames.point_on(pet, seed_of(prompt)))
