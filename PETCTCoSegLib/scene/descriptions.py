"""What a list shows of each lesion, worked out again only for those that have changed."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from . import alignment, contours, masks, studies, suv_record
from .lesions import StoredLesion
from .nodes import Node

_Row = TypeVar("_Row")


class Descriptions(Generic[_Row]):
    """``describe`` may rest on a lesion's segments, on its images, their units and their alignment."""

    def __init__(self, describe: Callable[[StoredLesion], _Row]) -> None:
        self._describe = describe
        self._known: dict[Hashable, _Row] = {}

    def of(self, lesions: Sequence[StoredLesion]) -> list[_Row]:
        """The lesions are those of one PET."""
        nodes = {segment.node for lesion in lesions for segment in lesion.segments}
        settings = {node: _setting(node, lesions[0].pet_volume) for node in nodes}
        known, self._known = self._known, {}
        for lesion in lesions:
            state = lesion, *((settings[each.node], each.vtk.GetMTime(), masks.stamp(each)) for each in lesion.segments)
            self._known[state] = known.get(state) or self._describe(lesion)
        return list(self._known.values())


def _setting(segmentation: Node, pet: Node) -> Hashable:
    image = contours.image_of(segmentation)
    return (
        studies.state_of(pet, image),
        masks.placement(segmentation, pet),
        pet.GetAttribute(suv_record.ATTRIBUTE),
        image is not None and alignment.is_set_aside(pet, image),
    )
