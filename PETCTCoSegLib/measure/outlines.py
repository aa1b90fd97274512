"""The rim of a flat mask, for pictures."""

import numpy as np


def outline(mask: np.ndarray, pixels: int = 2) -> np.ndarray:
    core = mask
    for _ in range(pixels):
        wide = np.pad(core, 1)
        core = core & wide[2:, 1:-1] & wide[:-2, 1:-1] & wide[1:-1, 2:] & wide[1:-1, :-2]
    return mask & ~core
