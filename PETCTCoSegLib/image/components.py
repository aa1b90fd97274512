"""The connected parts of a mask."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from .grid import Volume

_EDGES = ndimage.generate_binary_structure(3, 2)


def components(mask: Volume, least_ml: float = 0.0) -> Iterator[Volume]:
    """18-connected, as in autoPET. Each is cropped."""
    mask = mask.trimmed()
    labels, _ = ndimage.label(mask.array, _EDGES)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        part = labels[box] == label
        if np.count_nonzero(part) * mask.grid.voxel_mm3 >= 1000 * least_ml:
            yield Volume(part, mask.grid.crop(box))
