"""What a search of the whole body found, and the reader's changes to it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..image.grid import Volume, overlap, volume_ml
from ..image.structure import Structure
from ..image.study import Study
from ..lesion.prompts import Click, Point
from ..lesion.result import Lesion
from .delineate import contour_at, from_mask, peak_of
from .tracer import TracerCall


@dataclass(frozen=True, eq=False)
class SetAside:
    """A hot spot that does not count as a lesion."""

    reason: str
    peak_ras: Point
    peak: float
    region: Volume
    """A mask in the PET's frame, on any grid."""
    lesion: Lesion | None = None
    """Its contours, if it has been a lesion."""

    @property
    def volume_ml(self) -> float:
        return volume_ml(self.region)


@dataclass(frozen=True, eq=False)
class Detection:
    """Each change returns a new detection. Lesions do not overlap, and are sorted by burden: volume times uptake."""

    study: Study
    tracer_call: TracerCall
    lesions: tuple[Lesion, ...]
    set_aside: tuple[SetAside, ...] = ()
    organs: tuple[Structure, ...] = ()
    """From a model that labels organs, on the PET's grid."""
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "lesions", tuple(sorted(self.lesions, key=self._burden, reverse=True)))

    @property
    def tracer(self) -> str:
        return self.tracer_call.name

    @property
    def total_ml(self) -> float:
        """The total tumour volume, on PET."""
        voxels = sum(np.count_nonzero(Volume.of(lesion.pet_mask).array) for lesion in self.lesions)
        return voxels * Volume.of(self.study.pet).grid.voxel_mm3 / 1000

    @property
    def cautions(self) -> tuple[str, ...]:
        """For a report."""
        search = f"The lesions were found automatically, and {len(self.set_aside)} other hot spots were set aside."
        return f"{search} Tracer: {self.tracer_call}", *self.notes

    def remove(self, lesion: Lesion) -> Detection:
        if lesion not in self.lesions:
            raise InputError("That is not a lesion of this detection. Give one of its lesions.")
        mask = Volume.of(lesion.pet_mask)
        removed = SetAside("removed by the reader", *peak_of(Volume.of(self.study.pet), mask), mask, lesion)
        others = tuple(other for other in self.lesions if other is not lesion)
        return replace(self, lesions=others, set_aside=(removed, *self.set_aside))

    def restore(self, spot: SetAside) -> Detection:
        if spot not in self.set_aside:
            raise InputError("That spot is not set aside in this detection. Give one from its set_aside.")
        lesion = from_mask(self.study, spot.region, self.lesions, spot.lesion)
        others = tuple(other for other in self.set_aside if other is not spot)
        return replace(self, lesions=(*self.lesions, lesion), set_aside=others)

    def add(self, click: Click) -> Detection:
        return replace(self, lesions=(*self.lesions, contour_at(self.study, click, self.lesions)))

    def _burden(self, lesion: Lesion) -> float:
        pet, mask = Volume.of(self.study.pet), Volume.of(lesion.pet_mask)
        return float(pet.array[overlap(mask.grid, pet.grid)[1]][mask.array > 0].sum(dtype=float))
