"""A picture of the whole PET from the front and from the left, with outlines."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image, ImageDraw

from ..image.grid import Grid, Volume
from ..image.projection import axial_grid, inverted_grey
from ..image.resample import in_view, parallel, sample, sample_mask, thinned
from ..image.structure import PET_COLOR
from ..image.study import Study
from ..wholebody.body import tissue_level
from .drawing import font, outline, write

OTHER_COLOR = (70, 140, 255)
_LONGEST_PIXELS, _ZOOM = 320, 3
_BLACK_SUV, _BLACK_TISSUES = 7.0, 11

Labelled = Sequence[tuple[str, Volume]]


@dataclass(frozen=True, eq=False)
class Projection:
    grid: Grid
    grey: Image.Image
    black: float
    """The uptake from which all is drawn black."""

    @staticmethod
    def of(study: Study) -> "Projection":
        if study not in _known:
            _known[study] = _project(Volume.of(study.pet).upright(), study.pet_units in ("SUVbw", "SUL"))
        return _known[study]

    def with_outlines(self, lesions: Sequence[Volume], others: Labelled = ()) -> Image.Image:
        """Lesions are numbered from 1."""
        grid, picture = self.grid, self.grey.convert("RGB")
        draw, size = ImageDraw.Draw(picture), max(picture.width // 60, 16)
        marks = [(*other, OTHER_COLOR) for other in others]
        for label, mask, color in (*marks, *((str(n), mask, PET_COLOR) for n, mask in enumerate(lesions, start=1))):
            box = grid.box_around(mask.grid.corners())
            covered = sample_mask(mask.upright(), grid.crop(box))
            if not covered.any():
                continue
            for axis, first_column in ((1, box[2].start), (2, grid.shape[2] + box[1].start)):
                shadow = (covered >= 0.5 * covered.max()).any(axis)[::-1].repeat(_ZOOM, 0).repeat(_ZOOM, 1)
                x, y = _ZOOM * first_column, _ZOOM * (grid.shape[0] - box[0].stop)
                draw.bitmap((x, y), Image.fromarray(outline(shadow)), color)
                rows, columns = np.nonzero(shadow)
                position = x + columns.max() + 4, y + rows[columns.argmax()]
                dark = tuple(channel * 2 // 3 for channel in color)
                draw.text(position, label, dark, font(size), "lm", stroke_width=2, stroke_fill="white")
        for letter, x in (("R", 0), ("A", _ZOOM * grid.shape[2])):
            draw.line((x, 0, x, picture.height), "white", 4)
            write(draw, (x + 8, picture.height // 2), letter, size=size)
        return picture


_known: WeakKeyDictionary[Study, Projection] = WeakKeyDictionary()


def _project(pet: Volume, is_suv: bool) -> Projection:
    sparse = thinned(pet, float(np.max(pet.grid.spacing * pet.grid.shape)) / 160)
    black = _BLACK_SUV if is_suv else _BLACK_TISSUES * tissue_level(sparse.array)
    body = Volume(sparse.array > 0.02 * black, sparse.grid)
    corners = (body.trimmed(2) if body.array.any() else body).grid.corners()
    grid = axial_grid(corners, np.ptp(corners, axis=0).max() / _LONGEST_PIXELS)
    if not parallel(pet.grid, grid):
        pet = Volume(sample(pet, grid) * in_view(pet.grid, grid), grid)
    uptake = np.hstack([_mip(pet, grid, axis) for axis in (1, 2)])
    return Projection(grid, Image.fromarray(inverted_grey(uptake, black)), black)


def _mip(pet: Volume, grid: Grid, axis: int) -> np.ndarray:
    """Along an axis of the PET's own voxels, so that a small lesion keeps its height."""

    def flat(of: Grid) -> Grid:
        return Grid(tuple(1 if n == axis else size for n, size in enumerate(of.shape)), of.origin, of.steps)

    zoomed = Grid(tuple(_ZOOM * n for n in grid.shape), grid.to_lps([(1 / _ZOOM - 1) / 2] * 3), grid.steps / _ZOOM)
    return sample(Volume(pet.array.max(axis, keepdims=True), flat(pet.grid)), flat(zoomed)).squeeze(axis)[::-1]
