"""A PET's accepted lesions. The segments are the only record, so the list follows edits made anywhere in Slicer."""

import json
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from ..image.grid import Volume
from ..lesion.result import Lesion
from . import alignment, basis, contours, gathering, masks
from .i18n import tr as _
from .masks import Segment
from .nodes import Node, nodes_of, present
from .recipe import Recipe, from_text, to_tag, to_text

RECIPE_TAG = "PETCTCoSeg.Recipe"
WARNINGS_TAG = "PETCTCoSeg.Warnings"
FINGERPRINT_TAG = "PETCTCoSeg.Fingerprint"
DETECTED_TAG = "PETCTCoSeg.Detected"
_IMAGE_SUFFIX = re.compile(r" (PET|CT|MR)$")


class EditedError(InputError):
    """The action would discard the user's own edits, and needs their consent."""


@dataclass(frozen=True)
class StoredLesion:
    """Its segments share one ID. The user may have deleted either."""

    id: str
    pet_volume: Node
    pet: Segment | None
    anatomy: Segment | None

    @property
    def segments(self) -> list[Segment]:
        return [segment for segment in (self.pet, self.anatomy) if segment is not None]

    @property
    def anatomy_volume(self) -> Node | None:
        """The CT or MR that it was contoured on."""
        if self.anatomy is None:
            return None
        if (volume := contours.image_of(self.anatomy.node)) is None:
            raise InputError(_("The CT or MR of {name} is no longer in the scene.").format(name=self.name))
        return volume

    @property
    def name(self) -> str:
        return _IMAGE_SUFFIX.sub("", self.segments[0].name)

    @property
    def recipe(self) -> Recipe:
        return from_text(self.segments[0].tag(RECIPE_TAG), self.pet_volume, self.segments[0].node)

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.changes, *json.loads(self.segments[0].tag(WARNINGS_TAG) or "[]"))

    @property
    def changes(self) -> list[str]:
        """How the SUV or the alignment has changed since it was contoured."""
        anatomy = self.anatomy and contours.image_of(self.anatomy.node)
        if anatomy is not None and alignment.is_set_aside(self.pet_volume, anatomy):
            anatomy = None
        first = self.segments[0]
        return basis.changes(first.tag(basis.TAG), self.pet_volume, anatomy, first.vtk.HasTag(DETECTED_TAG))

    @property
    def edited(self) -> bool:
        return any(masks.fingerprint(segment) != segment.tag(FINGERPRINT_TAG) for segment in self.segments)

    def require_unedited(self) -> None:
        if self.edited:
            raise EditedError(_("{name} was edited by hand. Those edits would be lost.").format(name=self.name))

    def rename(self, name: str) -> None:
        name = _checked_name(name, {lesion.name for lesion in lesions_of(self.pet_volume) if lesion.id != self.id})
        for segment in self.segments:
            suffix = _IMAGE_SUFFIX.search(segment.name)
            segment.vtk.SetName(name + (suffix[0] if suffix else ""))

    def delete(self) -> None:
        for segment in self.segments:
            contours.remove(segment)


def lesions_of(pet: Node) -> list[StoredLesion]:
    sides: dict[str, dict[bool, Segment]] = {}
    for node in contours.contour_nodes(pet):
        of_pet = contours.image_of(node) is pet
        segmentation = node.GetSegmentation()
        for segment_id in segmentation.GetSegmentIDs():
            if segmentation.GetSegment(segment_id).HasTag(RECIPE_TAG):
                sides.setdefault(segment_id, {}).setdefault(of_pet, Segment(node, segment_id))
    return [StoredLesion(lesion_id, pet, found.get(True), found.get(False)) for lesion_id, found in sides.items()]


def other_segments(scene: Any, pet: Node | None) -> list[Segment]:
    """Every segment of the scene that is not one of a PET's lesions."""
    taken = {segment for lesion in (lesions_of(pet) if pet else ()) for segment in lesion.segments}
    nodes = nodes_of(scene, "vtkMRMLSegmentationNode")
    return [segment for node in nodes for segment in masks.segments_of(node) if segment not in taken]


def find(pet: Node, lesion_id: str | None) -> StoredLesion | None:
    return next((lesion for lesion in lesions_of(pet) if lesion.id == lesion_id), None)


def require_room(count: int) -> None:
    """For a PET with this many lesions."""
    from ..lesion.several import MAX_LESIONS  # Slicer installs the engine's packages on first use

    if count > MAX_LESIONS:
        message = _("That would make {count} lesions, and the limit is {limit}. Delete some first.")
        raise InputError(message.format(count=count, limit=MAX_LESIONS))


def _checked_name(name: str, taken: set[str]) -> str:
    name = " ".join(str(name).split())
    if not name:
        raise InputError(_("A lesion needs a name."))
    if name in taken:
        raise InputError(_("Another lesion is called {name}. Choose a different name.").format(name=name))
    return name


def store(
    pet: Node,
    anatomy: Node | None,
    recipe: Recipe,
    result: Lesion,
    replacing: StoredLesion | None = None,
    name: str | None = None,
) -> StoredLesion:
    """Write a result as a new lesion or over an old one, whose name, colours and terminology stay."""
    others = lesions_of(pet)
    number = len(others) + 1
    if replacing is None:
        require_room(number)
        names = {lesion.name for lesion in others}
        while _("Lesion {number}").format(number=number) in names:
            number += 1
        name = _checked_name(_("Lesion {number}").format(number=number) if name is None else name, names)
    else:
        name = replacing.name
    lesion_id = replacing.id if replacing else f"2.25.{uuid.uuid4().int}"
    described, ready = basis.describe(pet, anatomy, recipe, Volume.of(result.pet_mask)), {}
    for image, mask in ((pet, result.pet_mask), (anatomy, result.anatomy_mask)):
        if mask is None:
            continue
        place = Segment(contours.ensure_node(pet, image), lesion_id)
        segment = contours.new_segment(place.node, Volume.of(mask), image, like=place.vtk)
        if not place.exists:
            segment.SetName(f"{name} {contours.label_for(pet, image)}")
            segment.SetColor(contours.color_for(number, of_pet=image is pet))
            segment.SetNameAutoGenerated(False)
            segment.SetColorAutoGenerated(False)
            segment.SetTerminology(contours.TERMINOLOGY)
        segment.SetTag(RECIPE_TAG, to_text(recipe, pet, place.node))
        segment.SetTag(WARNINGS_TAG, to_tag(result.warnings))
        segment.SetTag(basis.TAG, described)
        segment.SetTag(FINGERPRINT_TAG, masks.fingerprint_of_new(segment, place.node))
        ready[place] = segment
    for place, segment in ready.items():
        gathering.gather_if_due(place.node)
        contours.put(place, segment)
    places = list(ready)
    for old in replacing.segments if replacing else ():
        if old not in places:
            contours.remove(old)
    return StoredLesion(lesion_id, pet, places[0], places[1] if len(places) > 1 else None)


def snapshot(lesion: StoredLesion) -> Callable[[], None]:
    """A function that puts a lesion back as it is now, hand edits included."""
    copies = {
        segment: contours.new_segment(segment.node, masks.read(segment), segment.node, like=segment.vtk)
        for segment in lesion.segments
    }
    grids = {segment: masks.reference_grid(segment.node) for segment in copies}

    def restore() -> None:
        for place, grid in grids.items():
            if not present(place.node) or not masks.same_place(masks.reference_grid(place.node), grid):
                raise InputError(_("This cannot be undone: its segmentation was deleted or moved since."))
        now = find(lesion.pet_volume, lesion.id)
        if now is None:
            require_room(len(lesions_of(lesion.pet_volume)) + 1)
        for segment in now.segments if now else ():
            if segment not in copies:
                contours.remove(segment)
        for place, copy in copies.items():
            contours.put(place, copy)

    return restore
