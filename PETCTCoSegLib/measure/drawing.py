"""Outlines and labels, for pictures."""

from functools import cache

import numpy as np
from PIL import ImageDraw, ImageFont

font = cache(ImageFont.load_default)


def write(
    draw: ImageDraw.ImageDraw,
    position: tuple[float, float],
    text: str,
    color: tuple[int, int, int] = (255, 255, 255),
    size: int = 14,
    anchor: str = "la",
) -> None:
    """On a black label, so that it reads on any grey."""
    left, top, right, bottom = draw.textbbox(position, text, font(size), anchor)
    draw.rectangle((left - 2, top - 2, right + 1, bottom + 1), "black")
    draw.text(position, text, color, font(size), anchor)


def outline(mask: np.ndarray, pixels: int = 2) -> np.ndarray:
    core = mask
    for _ in range(pixels):
        wide = np.pad(core, 1)
        core = core & wide[2:, 1:-1] & wide[:-2, 1:-1] & wide[1:-1, 2:] & wide[1:-1, :-2]
    return mask & ~core
