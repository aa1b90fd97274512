"""A picture of the whole body from the front and from the left, with outlines."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ..image.grid import Volume
from ..image.projection import axial_grid, grey_mip
from ..image.resample import sample_mask
from .overlay import PET_COLOR

SET_ASIDE_COLOR = (70, 140, 255)
_LONGEST_PIXELS, _ZOOM = 320, 3


def projection(pet: Volume, black: float, lesions: Sequence[Volume], set_aside: Sequence[Volume]) -> Image.Image:
    """Lesions are numbered from 1. Uptake of ``black`` and more is drawn black."""
    pet = pet.upright()
    corners = Volume(pet.array > 0.04 * black, pet.grid).trimmed(2).grid.corners()
    grid = axial_grid(corners, np.ptp(corners, axis=0).max() / _LONGEST_PIXELS)
    front, side = grey_mip(pet, grid, black, axes=(1, 2))
    grey = Image.fromarray(np.hstack([front, side]))
    picture = grey.resize((_ZOOM * grey.width, _ZOOM * grey.height), Image.Resampling.BILINEAR).convert("RGB")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(15)
    labelled = [("", mask) for mask in set_aside] + [(str(n), mask) for n, mask in enumerate(lesions, start=1)]
    for label, mask in labelled:
        color = PET_COLOR if label else SET_ASIDE_COLOR
        box = grid.box_around(mask.grid.corners())
        covered = sample_mask(mask.upright(), grid.crop(box))
        for axis, first_column in ((1, box[2].start), (2, front.shape[1] + box[1].start)):
            shadow = np.kron(
                (covered >= 0.5 * covered.max(initial=1e-3)).any(axis)[::-1], np.ones((_ZOOM, _ZOOM), bool)
            )
            x, y = _ZOOM * first_column, _ZOOM * (grid.shape[0] - box[0].stop)
            draw.bitmap((x, y), Image.fromarray(shadow & ~ndimage.binary_erosion(shadow, iterations=2)), color)
            draw.text((x + shadow.shape[1], y), label, color, font, stroke_width=2, stroke_fill="black")
    for letter, x in (("R", 6), ("A", _ZOOM * front.shape[1] + 6)):
        draw.text((x, picture.height // 2), letter, "black", font)
    return picture
