"""A picture of a recovered organ: three views through the thickest of its lesions."""

import numpy as np
import SimpleITK as sitk
from PIL import Image

from ..image.filters import smooth
from ..image.grid import Grid, Volume
from ..image.resample import in_view, sample, sample_mask
from ..registration.template.recovery import Organ
from .drawing import outline

ORGAN_COLOR, LESION_COLOR = (80, 170, 255), (255, 90, 60)
_PIXELS = 420
_LUNG_WINDOW_HU = (-1000, 400)


def organ_picture(organ: Organ, ct: sitk.Image | None = None) -> Image.Image:
    """Axial, coronal and sagittal, with the patient's right or front on the left."""
    whole, lesions = (organ.crops[name].upright().trimmed() for name in ("mask", "lesions"))
    corners = whole.grid.corners()
    pixel_mm = 1.15 * np.ptp(corners, axis=0).max() / _PIXELS
    focus = lesions if lesions.array.any() else whole
    thickness = smooth(focus.padded(2).array, 20 * pixel_mm / focus.grid.spacing)[2:-2, 2:-2, 2:-2] * focus.array
    point = focus.grid.to_lps(np.unravel_index(thickness.argmax(), thickness.shape))
    steps = pixel_mm * np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]])  # down, back and left
    cube = Grid((_PIXELS,) * 3, corners.mean(axis=0) - steps.sum(axis=1) * _PIXELS / 2, steps)
    tiles = []
    for axis, at in enumerate(cube.nearest(point)):
        plane = cube.crop(tuple(slice(at, at + 1) if other == axis else slice(0, _PIXELS) for other in range(3)))
        grey = 70 * sample_mask(whole, plane)
        if ct is not None:
            grey = np.interp(sample(Volume.of(ct).upright(), plane), _LUNG_WINDOW_HU, (0, 255))
            grey *= in_view(Grid.of(ct), plane)
        tile = np.dstack([grey.squeeze().astype(np.uint8)] * 3)
        in_whole, in_lesions = (sample_mask(mask, plane).squeeze() >= 0.5 for mask in (whole, lesions))
        tile[in_lesions] = 0.6 * tile[in_lesions] + 0.4 * np.array(LESION_COLOR)
        tile[outline(in_whole, 1)] = ORGAN_COLOR
        tiles.append(tile)
    return Image.fromarray(np.hstack(tiles))
