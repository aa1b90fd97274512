"""Stored lesions as the library's. It measures each object once, so a lesion stays the same object until it changes."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..image.grid import Volume
from ..lesion.record import as_options
from ..lesion.result import Lesion
from . import alignment, contours, frames
from .i18n import tr as _
from .lesions import DETECTED_TAG, FINGERPRINT_TAG, WARNINGS_TAG, StoredLesion
from .masks import Masks, Segment
from .measured_study import MeasuredStudy, Side
from .nodes import Node


@dataclass
class _Entry:
    masks: list[Volume | None]
    modified: list[int]
    lesion: Lesion


class MeasuredLesions:
    """Those of one study."""

    def __init__(self, measured: MeasuredStudy, cache: Masks) -> None:
        self._measured, self._cache = measured, cache
        self._entries: dict[str, _Entry] = {}
        self._placement: list[tuple] = []

    def of(self, stored: list[StoredLesion]) -> tuple[Lesion, ...]:
        placement = _placement(self._measured.pet.node)
        if placement != self._placement:
            self._placement, self._entries = placement, {}
        self._entries = {lesion.id: self._entry(lesion) for lesion in stored}
        return tuple(entry.lesion for entry in self._entries.values())

    def _entry(self, stored: StoredLesion) -> _Entry:
        masks = [self._cache.of(segment) if segment else None for segment in (stored.pet, stored.anatomy)]
        modified, old = [segment.vtk.GetMTime() for segment in stored.segments], self._entries.get(stored.id)
        same = old is not None and masks == old.masks
        if old and same and modified == old.modified:
            return old
        lesion = self._lesion(stored, *masks)
        if old and same and (lesion.warnings, lesion.made_by) == (old.lesion.warnings, old.lesion.made_by):
            lesion = old.lesion
        return _Entry(masks, modified, lesion)

    def _lesion(self, stored: StoredLesion, on_pet: Volume | None, on_anatomy: Volume | None) -> Lesion:
        pet, anatomy, warnings, anatomy_mask = self._measured.pet, self._measured.anatomy, stored.warnings, None
        if stored.anatomy and anatomy and contours.image_of(stored.anatomy.node) is anatomy.node:
            anatomy_mask = _placed(on_anatomy, stored.anatomy, anatomy).to_image()
        elif stored.anatomy:
            warnings += (_("Its CT or MR contour is not measured: that image is gone, or another is in use."),)
        return Lesion(_placed(on_pet, stored.pet, pet).to_image(), anatomy_mask, warnings, made_by=_made_by(stored))


def _placement(pet: Node) -> list[tuple]:
    """Changes when a contour moves against its image, or the PET against any image that has contours."""
    return [
        (image, frames.relation(node, image), frames.relation(pet, image), image and alignment.is_set_aside(pet, image))
        for node in contours.contour_nodes(pet)
        for image in [contours.image_of(node)]
    ]


def _placed(mask: Volume | None, segment: Segment | None, side: Side) -> Volume:
    if mask is None or segment is None:
        return Volume(np.zeros((1, 1, 1), bool), side.volume.grid.crop((slice(0, 1),) * 3))
    return side.take(mask, segment.node)


def _made_by(stored: StoredLesion) -> str:
    first = stored.segments[0]
    # A lesion that was redone keeps the search's tag, but has another fingerprint.
    if first.tag(DETECTED_TAG).split()[:1] == [first.tag(FINGERPRINT_TAG)]:
        origin = "found by the whole-body search"
    elif "It was set aside as:" in first.tag(WARNINGS_TAG):  # its click was made up, and would give another contour
        origin = "set aside by the whole-body search, and restored"
    else:
        origin = _as_options(stored)
    return f"{origin}; then edited by hand" if stored.edited else origin


def _as_options(stored: StoredLesion) -> str:
    try:
        recipe = stored.recipe
    except InputError:
        return "contoured in 3D Slicer, from prompts that can no longer be read"
    assert recipe.prompt is not None
    options = as_options(recipe.prompt, recipe.method, recipe.include, recipe.exclude, recipe.settings)
    return f"{options}; kept out of other segments" if recipe.avoid else options
