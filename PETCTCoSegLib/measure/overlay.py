"""A picture of lesions: three views of each, on the anatomy and on PET."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ..image.grid import Grid, Volume, volume_ml
from ..image.structure import ANATOMY_COLOR, PET_COLOR
from ..image.study import Study
from ..lesion.images import Images
from ..lesion.result import Lesion

MOST_LESIONS_SHOWN = 20
_TILE, _CAPTION = 320, 30
# The directions, in LPS, in which a view's rows and columns run, and the letters at its top and left edges.
_VIEWS = {
    "axial": ((0, 1, 0), (1, 0, 0), ("A", "R")),
    "coronal": ((0, 0, -1), (1, 0, 0), ("S", "R")),
    "sagittal": ((0, 0, -1), (0, 1, 0), ("S", "A")),
}


def overlay(study: Study, lesions: Sequence[Lesion]) -> Image.Image:
    images = Images.of(study)
    shown = lesions[:MOST_LESIONS_SHOWN]
    height = _CAPTION + _TILE * len(images.sides)
    picture = Image.new("RGB", (_TILE * len(_VIEWS), height * len(shown)))
    draw = ImageDraw.Draw(picture)
    font = ImageFont.load_default(16)
    for index, lesion in enumerate(shown):
        masks = [Volume.of(mask) for mask in (lesion.pet_mask, lesion.anatomy_mask) if mask is not None]
        picture.paste(Image.fromarray(_tiles(images, masks)), (0, index * height + _CAPTION))
        captions = [(f"Lesion {index + 1} of {len(lesions)}", (255, 255, 255))]
        for name, mask, color in zip(("PET", study.anatomy_kind), masks, (PET_COLOR, ANATOMY_COLOR), strict=False):
            captions.append((f"{name} contour: {volume_ml(mask):.4g} mL", color))
        for column, (text, color) in enumerate(captions):
            draw.text((column * _TILE + 8, index * height + 6), text, color, font)
        for column, (*_, (top, left)) in enumerate(_VIEWS.values()):
            for letter, x, y in ((top, _TILE // 2, 12), (left, 12, _TILE // 2)):
                position = (column * _TILE + x, index * height + _CAPTION + y)
                draw.text(position, letter, "white", font, "mm", stroke_width=2, stroke_fill="black")
    return picture


def _tiles(images: Images, masks: list[Volume]) -> np.ndarray:
    corners = np.vstack([side.outline_in_work(mask.grid) for side, mask in zip(images.sides, masks, strict=True)])
    pet = masks[0]
    center = images.pet.point_in_work(pet.grid.to_lps(np.argwhere(pet.array).mean(axis=0)))
    pixel_mm = max(2.6 * np.abs(corners - center).max(), 24 * pet.grid.voxel_mm) / _TILE
    planes = [_plane(center, pixel_mm, down, right) for down, right, _ in _VIEWS.values()]
    inside = [
        np.hstack([side.coverage(mask, plane)[0] >= 0.5 for plane in planes])
        for side, mask in zip(images.sides, masks, strict=True)
    ]
    rows = []
    for side in images.sides[::-1]:
        values, seen = (np.hstack([part[0] for part in parts]) for parts in zip(*map(side.read, planes), strict=True))
        low, high = _window(values, inside[0], "PET" if side is images.pet else images.anatomy_kind)
        grey = np.clip((values - low) / ((high - low) or 1), 0, 1) * seen
        row = np.repeat((255 * grey).astype(np.uint8)[..., None], 3, axis=2)
        for mask, color in zip(inside, (PET_COLOR, ANATOMY_COLOR), strict=False):
            row[mask & ~ndimage.binary_erosion(mask, iterations=2)] = color
        row[:, ::_TILE] = row[0] = 0
        rows.append(row)
    return np.vstack(rows)


def _plane(center: np.ndarray, pixel_mm: float, down: Sequence[int], right: Sequence[int]) -> Grid:
    steps = pixel_mm * np.column_stack([np.cross(down, right), down, right])
    return Grid((1, _TILE, _TILE), center - steps @ (0, _TILE / 2, _TILE / 2), steps)


def _window(values: np.ndarray, lesion: np.ndarray, kind: str | None) -> tuple[float, float]:
    """The values drawn black and white."""
    if kind == "PET":
        return float(values[lesion].max() if lesion.any() else values.max()), 0.0
    if kind == "MR":
        return 0.0, float(np.percentile(values, 99.5))
    lung = np.mean((values > -920) & (values < -500)) > 0.12
    return (-1000.0, 400.0) if lung else (-160.0, 240.0)
