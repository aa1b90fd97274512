"""What a contour must keep out of, in the form that the engine takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..image.grid import Volume, ras_to_lps
from ..lesion.prompts import Point
from ..lesion.result import Lesion
from .i18n import tr as _
from .lesions import StoredLesion
from .masks import Masks, Segment
from .nodes import Node


@dataclass(frozen=True)
class Obstacle:
    """For the PET contour, and for the anatomy contour."""

    owner: StoredLesion | Segment
    on_pet: Segment
    on_anatomy: Segment

    @staticmethod
    def of_segment(segment: Segment) -> "Obstacle":
        return Obstacle(segment, segment, segment)

    @staticmethod
    def of_lesion(lesion: StoredLesion) -> "Obstacle":
        first, last = lesion.segments[0], lesion.segments[-1]
        return Obstacle(lesion, first, last)


@dataclass(frozen=True, eq=False)
class _Barrier:
    lesion: Lesion
    on_pet: Volume
    low_lps: np.ndarray
    high_lps: np.ndarray

    @staticmethod
    def of(on_pet: Volume, on_anatomy: Volume | None) -> "_Barrier":
        corners = on_pet.grid.corners()
        lesion = Lesion(on_pet.to_image(), on_anatomy and on_anatomy.to_image())
        return _Barrier(lesion, on_pet, corners.min(axis=0), corners.max(axis=0))


class Obstacles:
    """An unchanged obstacle stays one object from click to click, so that the engine reads it only once."""

    def __init__(self, masks: Masks) -> None:
        self._masks = masks
        self._barriers: dict[tuple[Volume, Volume | None], _Barrier] = {}

    def clear(self) -> None:
        self._barriers.clear()

    def as_lesions(
        self, obstacles: Sequence[Obstacle], pet: Node, anatomy: Node | None, points: Sequence[Point] = ()
    ) -> list[Lesion]:
        """Less the empty ones. None of them may hold one of the points."""
        on_pet = self._masks.of_each([obstacle.on_pet for obstacle in obstacles], pet)
        on_anatomy: list[Volume | None] = [None] * len(obstacles)
        if anatomy is not None:
            on_anatomy = self._masks.of_each([obstacle.on_anatomy for obstacle in obstacles], anatomy)
        known, found = self._barriers, []
        self._barriers = {}
        for obstacle, own, other in zip(obstacles, on_pet, on_anatomy, strict=True):
            if mask := own or self._masks.of(obstacle.on_anatomy, pet):
                barrier = self._barriers[mask, other] = known.get((mask, other)) or _Barrier.of(mask, other)
                found.append((obstacle, barrier))
        if found:
            _require_outside(points, found)
        return [barrier.lesion for _obstacle, barrier in found]


def _require_outside(points: Sequence[Point], found: list[tuple[Obstacle, _Barrier]]) -> None:
    low, high = np.array([(barrier.low_lps, barrier.high_lps) for _obstacle, barrier in found]).swapaxes(0, 1)
    for point in map(ras_to_lps, points):
        for index in np.flatnonzero(((low <= point) & (point <= high)).all(axis=1)):
            obstacle, barrier = found[index]
            if barrier.on_pet.at(point):
                message = _("This point lies in {name}, which contours keep out of. Click outside it.")
                raise InputError(message.format(name=obstacle.owner.name))
