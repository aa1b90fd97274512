"""Pictures of lesions: three views of each, on the anatomy and on PET."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from ..image.grid import Grid, Volume, volume_ml
from ..image.structure import ANATOMY_COLOR, PET_COLOR
from ..image.study import Study
from ..lesion.images import Images
from ..lesion.result import Lesion
from .drawing import outline, write
from .figures import readable
from .lesion import centroid_lps

MOST_LESIONS_SHOWN, LEAST_VOXELS_ACROSS = 20, 24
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
    for index, lesion in enumerate(shown):
        masks = contours_of(study, lesion)
        picture.paste(three_views(images, masks), (0, index * height + _CAPTION))
        captions = [(f"Lesion {index + 1} of {len(lesions)}", (255, 255, 255))]
        for name, mask, color in zip(("PET", study.anatomy_kind), masks, (PET_COLOR, ANATOMY_COLOR), strict=False):
            captions.append((f"{name} contour: {volume_ml(mask):.4g} mL", color))
        for column, (text, color) in enumerate(captions):
            write(draw, (column * _TILE + 8, index * height + 6), text, color, 16)
    return picture


def contours_of(study: Study, lesion: Lesion) -> list[Volume]:
    masks = (lesion.pet_mask, None if study.anatomy is None else lesion.anatomy_mask)
    return [Volume.of(mask).trimmed(1) for mask in masks if mask is not None]


def three_views(
    images: Images, masks: Sequence[Volume], black: float | None = None, width_mm: float = 0.0
) -> Image.Image:
    """A row for each image. ``masks`` are the PET's and perhaps the anatomy's, and not all empty.

    The PET is drawn black from ``black`` on, or else from the contour's maximum in these views. Each view is at
    least ``width_mm`` wide.
    """
    drawn = [(side, mask) for side, mask in zip(images.sides, masks, strict=False) if mask.array.any()]
    corners = np.vstack([side.outline_in_work(mask.grid) for side, mask in drawn])
    center = drawn[0][0].point_in_work(_middle(drawn[0][1]))
    pixel_mm = (
        max(2.6 * np.abs(corners - center).max(), LEAST_VOXELS_ACROSS * images.pet.volume.grid.voxel_mm, width_mm)
        / _TILE
    )
    planes = [_plane(center, pixel_mm, down, right) for down, right, _ in _VIEWS.values()]
    inside = [
        np.hstack([_as_seen(side.coverage(mask.upright(), plane), plane) >= 0.5 for plane in planes])
        for side, mask in zip(images.sides, masks, strict=False)
    ]
    rows, windows = [], []
    for side in images.sides[::-1]:
        views = [[_as_seen(array, plane) for array in side.read(plane)] for plane in planes]
        values, seen = map(np.hstack, zip(*views, strict=True))
        low, high = _window(values, inside[0], "PET" if side is images.pet else images.anatomy_kind, black)
        grey = (255 * np.clip((values - low) / ((high - low) or 1), 0, 1) * seen).astype(np.uint8)
        grey[:, ::_TILE] = grey[0] = 0
        rows.append(grey)
        windows.append(f"{'PET' if side is images.pet else images.anatomy_kind} {_span(low, high)}")
    picture = Image.fromarray(np.vstack(rows)).convert("RGB")
    draw = ImageDraw.Draw(picture)
    for mask, color in zip(inside, (PET_COLOR, ANATOMY_COLOR), strict=False):
        draw.bitmap((0, 0), Image.fromarray(np.vstack([outline(mask)] * len(rows))), color)
    _annotate(draw, windows, pixel_mm)
    return picture


def _middle(mask: Volume) -> np.ndarray:
    """The centroid, unless that is hollow: the views must cut the contour."""
    center = centroid_lps(mask)
    if mask.at(center):
        return center
    points = mask.grid.to_lps(np.argwhere(mask.array))
    return points[np.square(points - center).sum(axis=1).argmin()]


def _plane(center: np.ndarray, pixel_mm: float, down: Sequence[int], right: Sequence[int]) -> Grid:
    """Upright like the images, which makes it much quicker to read."""
    steps = pixel_mm * np.column_stack([np.cross(down, right), down, right])
    grid = Grid((1, _TILE, _TILE), center - steps @ (0, _TILE / 2, _TILE / 2), steps)
    return Volume(np.empty(grid.shape, bool), grid).upright().grid


def _as_seen(array: np.ndarray, plane: Grid) -> np.ndarray:
    return array[0] if plane.shape[0] == 1 else array.squeeze()[::-1]


def _window(values: np.ndarray, lesion: np.ndarray, kind: str | None, black: float | None) -> tuple[float, float]:
    """The values drawn black and white."""
    if kind == "PET":
        return black or float(values[lesion].max() if lesion.any() else values.max()), 0.0
    if kind == "MR":
        return 0.0, float(np.percentile(values[::4, ::4], 99.5))
    lung = np.mean((values > -920) & (values < -500)) > 0.12
    return (-1000.0, 400.0) if lung else (-160.0, 240.0)


def _span(*ends: float) -> str:
    return " to ".join(map(readable, sorted(ends)))


def _annotate(draw: ImageDraw.ImageDraw, windows: list[str], pixel_mm: float) -> None:
    for column, (*_, (top, left)) in enumerate(_VIEWS.values()):
        write(draw, ((column + 0.5) * _TILE, 12), top, anchor="mm")
        write(draw, (column * _TILE + 12, _TILE / 2), left, anchor="mm")
    for row, window in enumerate(windows, start=1):
        write(draw, (6, row * _TILE - 6), window, anchor="ld")
    bar_mm = 10.0 ** np.floor(np.log10(0.6 * _TILE * pixel_mm))
    right, y = len(_VIEWS) * _TILE - 10, len(windows) * _TILE - 10
    draw.rectangle((right - bar_mm / pixel_mm, y - 4, right, y), "white", "black")
    write(draw, (right, y - 8), f"{bar_mm:g} mm", anchor="rd")
