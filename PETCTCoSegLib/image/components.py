"""The connected parts of a mask, and the parts of a label image."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from .grid import Volume

_EDGES = ndimage.generate_binary_structure(3, 2)


def components(mask: Volume, least_ml: float = 0.0) -> Iterator[Volume]:
    """18-connected, as in autoPET. Each is cropped."""
    for piece in _pieces(mask.trimmed()):
        labels, _ = ndimage.label(piece.array, _EDGES)
        for label, box in enumerate(ndimage.find_objects(labels), start=1):
            part = labels[box] == label
            if np.count_nonzero(part) * mask.grid.voxel_mm3 >= 1000 * least_ml:
                yield Volume(part, piece.grid.crop(box))


def by_label(labels: Volume) -> dict[int, Volume]:
    """Each is cropped."""
    voxels = np.flatnonzero(labels.array != 0)
    indices = np.array(np.unravel_index(voxels, labels.grid.shape))
    values = labels.array[tuple(indices)]
    order = np.argsort(values, kind="stable")
    found, firsts = np.unique(values[order], return_index=True)
    parts = {}
    for label, own in zip(found.tolist(), np.split(indices[:, order], firsts[1:], axis=1), strict=False):
        crop = labels.crop(tuple(map(slice, own.min(axis=1).tolist(), (own.max(axis=1) + 1).tolist())))
        parts[int(label)] = Volume(crop.array == label, crop.grid)
    return parts


def _pieces(mask: Volume) -> Iterator[Volume]:
    """Cut at empty slices, and trimmed: lesions all over a scan then cost by their size."""
    used = ndimage.find_objects(ndimage.label(mask.array.any(axis=(1, 2)))[0])
    return (mask.crop((slices, *(slice(0, n) for n in mask.grid.shape[1:]))).trimmed() for (slices,) in used)
