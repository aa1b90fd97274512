"""Many segments, gathered into one layer as saving would leave them.

A new segment has a cropped layer of its own. But each update of a slice view costs Slicer the number of layers times
that of segments, and saving goes through the whole scan several times for each.
"""

import numpy as np

from ..image.grid import Volume, overlap
from ..image.resample import on_lattice
from . import contours, masks, volumes
from .masks import LABELMAP
from .nodes import Node

MOST_LAYERS = 16


def gather_if_due(segmentation: Node) -> None:
    """Before a segment is added. Not in a batch, and not each time where overlaps keep many layers apart."""
    if not segmentation.GetDisableModifiedEvent() and _layers(segmentation) % MOST_LAYERS == 0:
        gather(segmentation)


def gather(segmentation: Node) -> None:
    """No segment gains or loses a voxel: one that overlaps an earlier one keeps a layer of its own."""
    if _layers(segmentation) < MOST_LAYERS or segmentation.GetSegmentation().GetSourceRepresentationName() != LABELMAP:
        return
    whole = masks.reference_grid(segmentation)
    read = {segment: masks.read(segment) for segment in masks.segments_of(segmentation)}
    grids = [mask.grid for mask in read.values() if mask]
    if not grids or not all(on_lattice(grid, whole) for grid in grids):
        return
    starts = np.rint([whole.to_index(grid.origin) for grid in grids]).astype(int)
    stops = starts + [grid.shape for grid in grids]
    span = whole.crop(tuple(map(slice, starts.min(axis=0).tolist(), stops.max(axis=0).tolist())))
    shared = volumes.blank_labelmap(span, whole, np.min_scalar_type(len(read)))
    labels, places = volumes.labelmap_volume(shared).array, {}
    for label, (segment, mask) in enumerate(read.items(), start=1):
        if mask is None or _write(mask, Volume(labels, span), label):
            places[segment] = shared, label
        else:
            places[segment] = volumes.to_labelmap(mask, whole), 1
    with contours.changing([segmentation]):
        for segment, (layer, label) in places.items():
            segment.vtk.AddRepresentation(LABELMAP, layer)
            segment.vtk.SetLabelValue(label)
    _save_cropped(segmentation)


def _layers(segmentation: Node) -> int:
    return segmentation.GetSegmentation().GetNumberOfLayers(LABELMAP)


def _write(mask: Volume, layer: Volume, label: int) -> bool:
    """Unless a voxel is taken."""
    part = layer.array[overlap(mask.grid, layer.grid)[1]]
    is_free = not part[mask.array].any()
    if is_free:
        part[mask.array] = label
    return is_free


def _save_cropped(segmentation: Node) -> None:
    """Or Slicer pads the layer to the scan's size once for each segment. A choice made at an earlier save stays."""
    if segmentation.GetStorageNode() is None:
        segmentation.AddDefaultStorageNode()
        segmentation.GetStorageNode().CropToMinimumExtentOn()
