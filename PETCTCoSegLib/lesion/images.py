"""A study as the methods see it: two upright volumes, and the way between their frames.

Methods work in the anatomy's frame, or in the PET's where there is no anatomy.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np
import SimpleITK as sitk

from ..image.grid import Grid, Volume, paste
from ..image.resample import in_view, sample, sample_mask
from ..image.study import AnatomyKind, Study
from ..image.transforms import inverse_over, is_identity, move_outline, move_points, move_points_back
from .barriers import Barrier, Barriers
from .result import Lesion


@dataclass(frozen=True, eq=False)
class Side:
    """One of the two images. ``to_work`` is None for an image whose frame is the working frame."""

    volume: Volume
    to_work: sitk.Transform | None = None
    avoided: Barriers = field(default_factory=Barriers)

    def from_work(self, grid: Grid) -> sitk.Transform | None:
        return None if self.to_work is None else inverse_over(self.to_work, grid)

    def point_in_work(self, point_lps: np.ndarray) -> np.ndarray:
        return point_lps if self.to_work is None else move_points(self.to_work, point_lps)

    def point_from_work(self, point_lps: np.ndarray) -> np.ndarray:
        return point_lps if self.to_work is None else move_points_back(self.to_work, point_lps)

    def outline_in_work(self, grid: Grid) -> np.ndarray:
        return grid.corners() if self.to_work is None else move_outline(self.to_work, grid)

    def read(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """This image's values on a working grid, and which of those voxels it sees."""
        back = self.from_work(grid)
        return sample(self.volume, grid, back), in_view(self.volume.grid, grid, back)

    def coverage(self, mask: Volume, grid: Grid) -> np.ndarray:
        """The share of each working voxel that a mask in this image's frame covers."""
        return sample_mask(mask, grid, self.from_work(grid))

    def under(self, grid: Grid) -> Volume:
        """The crop of this image under a working grid."""
        back = self.from_work(grid)
        outline = grid.corners() if back is None else move_outline(back, grid)
        box = self.volume.grid.box_around(outline)
        nearest = self.volume.grid.nearest(outline.mean(axis=0))
        return self.volume.crop(
            tuple(s if s.stop > s.start else slice(i, i + 1) for s, i in zip(box, nearest, strict=True))
        )

    def bring(self, field: Volume, crop: Grid) -> np.ndarray:
        """A field on a working grid, read on a crop of this image."""
        return sample(field, crop, self.to_work)

    def with_margin(self, mask: Volume, margin_mm: float) -> Volume:
        """A mask of this image on a wider crop."""
        view = self.volume.grid
        grid = view.crop(view.box_around(mask.grid.corners(), margin_mm))
        return Volume(paste(mask, grid), grid)

    def without_avoided(self, mask: Volume) -> Volume:
        return Volume(mask.array & ~self.avoided.on(mask.grid), mask.grid) if self.avoided else mask


@dataclass(frozen=True, eq=False)
class Images:
    pet: Side
    anatomy: Side | None
    anatomy_kind: AnatomyKind | None

    @staticmethod
    def of(study: Study, avoid: Sequence[Lesion] = ()) -> Images:
        """A lesion without an anatomical contour bars the anatomy with its PET contour."""
        to_anatomy = None if study.anatomy is None or is_identity(study.pet_to_anatomy) else study.pet_to_anatomy
        anatomy = None if study.anatomy is None else Side(Volume.of(study.anatomy).upright())
        bare = Images(Side(Volume.of(study.pet).upright(), to_anatomy), anatomy, study.anatomy_kind)
        known = _barriers.setdefault(study, WeakKeyDictionary())
        pairs = [known.get(lesion) or known.setdefault(lesion, bare._barriers_of(lesion)) for lesion in avoid]
        on_pet, on_anatomy = (Barriers(tuple(pair[side] for pair in pairs)) for side in (0, -1))
        return Images(
            replace(bare.pet, avoided=on_pet), anatomy and replace(anatomy, avoided=on_anatomy), bare.anatomy_kind
        )

    def _barriers_of(self, lesion: Lesion) -> tuple[Barrier, ...]:
        on_pet = Barrier.of(lesion.pet_mask)
        if self.anatomy is None:
            return (on_pet,)
        carried = lesion.anatomy_mask is None
        return on_pet, Barrier.of(self.carry(on_pet.mask, self.pet, self.anatomy) if carried else lesion.anatomy_mask)

    @property
    def sides(self) -> tuple[Side, ...]:
        """PET, then the anatomy if there is one. Lists of contours follow this order."""
        return (self.pet,) if self.anatomy is None else (self.pet, self.anatomy)

    def without_anatomy(self) -> Images:
        return Images(self.pet, None, None)

    def working_grid(self, points_lps: np.ndarray, spacing_mm: float, margin_mm: float = 0.0) -> Grid:
        """Cubic voxels around points, not much finer than the images and not far beyond them."""
        spacing_mm = max(spacing_mm, 0.6 * min(side.volume.grid.voxel_mm for side in self.sides))
        grid = self.sides[-1].volume.grid.lattice(points_lps, spacing_mm, margin_mm)
        views = np.vstack([side.outline_in_work(side.volume.grid) for side in self.sides])
        return grid.crop(grid.box_around(views, spacing_mm))

    def carry(self, mask: Volume, source: Side, target: Side) -> Volume:
        """A mask of one image on a crop of the other."""
        if source is target:
            return mask
        work = self.sides[-1].volume.grid.lattice(
            source.outline_in_work(mask.grid), mask.grid.voxel_mm, mask.grid.voxel_mm
        )
        crop = target.under(work).grid
        return Volume(sample_mask(mask, crop, target.to_work or source.from_work(crop)) >= 0.5, crop)


_barriers: WeakKeyDictionary[Study, WeakKeyDictionary[Lesion, tuple[Barrier, ...]]] = WeakKeyDictionary()
