"""Hot spots that do not count as lesions, and a model's organs. They are segments, so they are saved with the scene."""

import json
import uuid
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..image.grid import Volume, paste
from ..lesion.prompts import Click, Point
from ..lesion.result import Lesion
from ..wholebody.delineate import peak_of
from . import basis, contours, gathering, lesions, masks, volumes
from .i18n import tr as _
from .lesions import FINGERPRINT_TAG, RECIPE_TAG, WARNINGS_TAG, StoredLesion
from .masks import Masks, Segment
from .nodes import Node, nodes_of
from .recipe import Recipe, to_text

SET_ASIDE_ROLE, ORGANS_ROLE = "PETCTCoSeg.SetAsideFrom", "PETCTCoSeg.OrgansOf"
REASON_TAG = "PETCTCoSeg.Reason"
REMOVED = "removed by the reader"
_COLOR = (1.0, 0.45, 0.0)


@dataclass(frozen=True)
class Spot:
    """A removed lesion keeps its name, prompts and both contours."""

    lesion: StoredLesion

    @property
    def reason(self) -> str:
        return self.lesion.segments[0].tag(REASON_TAG)


def nodes_for(pet: Node, role: str) -> list[Node]:
    return [node for node in nodes_of(pet.GetScene(), "vtkMRMLSegmentationNode") if node.GetNodeReference(role) is pet]


def ensure_node(pet: Node, image: Node, role: str) -> Node:
    if node := next((node for node in nodes_for(pet, role) if contours.image_of(node) is image), None):
        return node
    title = _("Organs on {image}") if role == ORGANS_ROLE else _("Set aside on {image}")
    name = pet.GetScene().GenerateUniqueName(title.format(image=contours.label_for(pet, image)))
    node = pet.GetScene().AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.SetNodeReferenceID(role, pet.GetID())
    node.SetNodeReferenceID(contours.IMAGE_ROLE, image.GetID())
    node.CreateDefaultDisplayNodes()
    contours.set_up(node, image, of_pet=image is pet)
    return node


def spots_of(pet: Node) -> list[Spot]:
    sides: dict[str, list[Segment | None]] = {}
    for node in nodes_for(pet, SET_ASIDE_ROLE):
        for segment in masks.segments_of(node):
            sides.setdefault(segment.id, [None, None])[contours.image_of(node) is not pet] = segment
    return [Spot(StoredLesion(key, pet, on_pet, other)) for key, (on_pet, other) in sides.items() if on_pet]


def add(pet: Node, mask: Volume, reason: str) -> None:
    """``mask`` lies in the PET's frame."""
    place = Segment(ensure_node(pet, pet, SET_ASIDE_ROLE), f"2.25.{uuid.uuid4().int}")
    segment = contours.new_segment(place.node, mask, pet)
    segment.SetName(reason)
    _put(place, segment, reason)


def move_aside(lesion: StoredLesion, reason: str = REMOVED) -> Spot:
    pet, recipe = lesion.pet_volume, lesion.recipe
    if lesion.pet is None or masks.read(lesion.pet) is None:
        raise InputError(_("{name} has no PET contour. Delete it on the Contour page.").format(name=lesion.name))
    for old, image in ((lesion.pet, pet), (lesion.anatomy, lesion.anatomy_volume)):
        if old is not None:
            place = Segment(ensure_node(pet, image, SET_ASIDE_ROLE), lesion.id)
            segment = contours.new_segment(place.node, masks.read(old), old.node, like=old.vtk)
            segment.SetTag(RECIPE_TAG, to_text(recipe, pet, place.node))
            _put(place, segment, reason)
    lesion.delete()
    return next(spot for spot in spots_of(pet) if spot.lesion.id == lesion.id)


def _put(place: Segment, segment: Any, reason: str) -> None:
    segment.SetTag(REASON_TAG, reason)
    segment.SetColor(_COLOR)
    gathering.gather_if_due(place.node)
    contours.put(place, segment, with_surface=False)
    place.node.GetDisplayNode().SetSegmentVisibility(place.id, False)


def restore(spot: Spot, cache: Masks) -> StoredLesion:
    """Make it a lesion, less the voxels that other lesions hold by now."""
    old, pet = spot.lesion, spot.lesion.pet_volume
    others, anatomy = lesions.lesions_of(pet), old.anatomy_volume
    on_pet = unclaimed(cache.of(old.segments[0], pet), [other.pet for other in others], pet, cache)
    if on_pet is None:
        raise InputError(_("That spot is empty, or lies within a lesion. Remove that lesion first."))
    on_anatomy = old.anatomy and unclaimed(cache.of(old.anatomy, anatomy), [o.anatomy for o in others], anatomy, cache)
    was_lesion = old.segments[0].vtk.HasTag(RECIPE_TAG)
    recipe = old.recipe if was_lesion else Recipe(Click(hottest(pet, on_pet)))
    warnings = json.loads(old.segments[0].tag(WARNINGS_TAG) or "[]")
    result = Lesion(on_pet.to_image(), on_anatomy and on_anatomy.to_image(), tuple(warnings))
    if not was_lesion:
        result = replace(result, warnings=(_("It was set aside as: {reason}.").format(reason=spot.reason),))
    keeps_name = was_lesion and all(other.name != old.name for other in others)
    new = lesions.store(pet, anatomy, recipe, result, name=old.name if keeps_name else None)
    if was_lesion:  # or a change of the SUV or the alignment since would be forgotten
        new.segments[0].vtk.SetTag(basis.TAG, old.segments[0].tag(basis.TAG))
    if was_lesion and old.edited:
        new.segments[0].vtk.SetTag(FINGERPRINT_TAG, "edited")
    old.delete()
    return new


def unclaimed(mask: Volume | None, taken: list[Segment | None], image: Node, cache: Masks) -> Volume | None:
    """A mask on an image's voxels without those of some segments; None if nothing is left."""
    if mask is None:
        return None
    free = mask.array > 0
    for other in (cache.of(segment, image) for segment in taken if segment is not None):
        if other is not None:
            free &= ~paste(other, mask.grid)
    return Volume(free, mask.grid) if np.any(free) else None


def hottest(pet: Node, mask: Volume) -> Point:
    return peak_of(volumes.volume_of(pet), mask)[0]
