"""Finding the segments in a layer. Once they were saved or gathered, all share one that may span the scan."""

from typing import Any

import numpy as np
from scipy import ndimage

from ..image.grid import Box
from . import volumes

_SLAB_VOXELS = 2_000_000
_MOST_LAYERS_KEPT = 16
_known: dict[int, dict[int, Box]] = {}
"""By the time of a large layer's last change, which no other layer has."""


def box_of(labelmap: Any, label: int) -> Box | None:
    """None where no voxel has that label."""
    stamp = labelmap.GetMTime()
    boxes = _known.pop(stamp, None)
    if boxes is None:
        boxes = find_boxes(volumes.labelmap_volume(labelmap).array)
    if labelmap.GetNumberOfPoints() > _SLAB_VOXELS:
        _known[stamp] = boxes
        if len(_known) > _MOST_LAYERS_KEPT:
            del _known[next(iter(_known))]
    return boxes.get(label)


def erase(labelmap: Any, label: int) -> None:
    """At the cost of the label's box, where Slicer goes through the whole layer twice."""
    if (box := box_of(labelmap, label)) is None:
        return
    part, boxes = volumes.labelmap_volume(labelmap).array[box], _known.pop(labelmap.GetMTime(), None)
    part[part == label] = 0
    labelmap.GetPointData().GetScalars().Modified()  # not the layer itself, whose segments would lose their surfaces
    if boxes is not None:
        del boxes[label]
        _known[labelmap.GetMTime()] = boxes


def find_boxes(labels: np.ndarray, slab_voxels: int = _SLAB_VOXELS) -> dict[int, Box]:
    """As ``find_objects``, which is slow on a layer that is mostly empty, and so sees only the lines in use."""
    boxes: dict[int, Box] = {}
    thickness = max(slab_voxels // labels[0].size, 1)
    for first in range(0, len(labels), thickness):
        slab = labels[first : first + thickness]
        shadow = slab.max(axis=0) > 0
        if not shadow.any():
            continue
        used = [first + np.arange(len(slab)), np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0))]
        packed = slab.take(used[1], axis=1).take(used[2], axis=2).astype(np.int32)
        for label, found in enumerate(ndimage.find_objects(packed), start=1):
            if found is not None:
                box = [
                    slice(int(line[s.start]), int(line[s.stop - 1]) + 1) for line, s in zip(used, found, strict=True)
                ]
                both = zip(box, boxes.get(label, box), strict=True)
                boxes[label] = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in both)
    return boxes
