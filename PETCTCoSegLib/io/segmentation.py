"""Slicer's own segmentation file, ``.seg.nrrd``."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..image.grid import Grid, label_map, overlap
from ..image.structure import Structure
from .files import write_image


def write_segmentation(layers: Sequence[Sequence[Structure]], grid: Grid, path: Path) -> None:
    """Each mask is a crop of ``grid``. Those of different layers may overlap."""
    corners = [Grid.of(structure.mask).corners() for layer in layers for structure in layer]
    crop = grid.crop(grid.box_around(np.vstack(corners)))
    maps = [label_map([structure.mask for structure in layer], crop).to_image() for layer in layers]
    image = sitk.Compose(maps) if len(maps) > 1 else maps[0]
    image.SetMetaData("Segmentation_MasterRepresentation", "Binary labelmap")
    image.SetMetaData("Segmentation_ContainedRepresentationNames", "Binary labelmap|")
    numbered = [(index, label, one) for index, layer in enumerate(layers) for label, one in enumerate(layer, start=1)]
    for number, (layer, label, structure) in enumerate(numbered):
        box = overlap(Grid.of(structure.mask), crop)[1]
        fields = {
            "ID": structure.name,
            "Name": structure.name,
            "Layer": layer,
            "LabelValue": label,
            "Color": " ".join(f"{channel / 255:.3f}" for channel in structure.color),
            "Extent": " ".join(f"{axis.start} {axis.stop - 1}" for axis in box[::-1]),
        }
        for key, value in fields.items():
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    write_image(image, path)
