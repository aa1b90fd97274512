"""Slicer's own segmentation file, ``.seg.nrrd``, after its vtkMRMLSegmentationStorageNode."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..image.grid import Grid, Volume, label_planes, lps_to_ras, overlap, overlapping_pairs
from ..image.structure import Structure
from .deflating import write_gzip


def write_segmentation(layers: Sequence[Sequence[Structure]], grid: Grid, path: Path) -> None:
    """Each mask is a crop of ``grid``. One that overlaps another in its layer moves to a further layer."""
    structures = [structure for layer in layers for structure in layer]
    corners = [Grid.of(structure.mask).corners() for structure in structures]
    # Slicer takes a file of one voxel to be empty.
    box = grid.box_around(np.vstack(corners))
    box = box if np.prod(grid.crop(box).shape) > 1 else grid.box_around(np.vstack(corners), grid.spacing.max())
    crop, layers = grid.crop(box), _without_overlaps(layers)
    dtype = np.min_scalar_type(max(map(len, layers)))
    places = {one: (index, label) for index, layer in enumerate(layers) for label, one in enumerate(layer, start=1)}
    pairs = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ConversionParameters": f"Reference image geometry|{_geometry(grid)}|&",
        "Segmentation_ReferenceImageExtentOffset": _joined(axis.start for axis in box[::-1]),
    }
    for number, structure in enumerate(structures):
        extent = overlap(Grid.of(structure.mask), crop)[1]
        fields = {
            "ID": structure.name,
            "Name": structure.name,
            "Layer": places[structure][0],
            "LabelValue": places[structure][1],
            "Color": _joined(f"{channel / 255:.3f}" for channel in structure.color),
            "Extent": _joined(f"{axis.start} {axis.stop - 1}" for axis in extent[::-1]),
        }
        pairs |= {f"Segment{number}_{key}": str(value) for key, value in fields.items()}
    lines = [*_nrrd_fields(crop, len(layers), dtype), *(f"{key}:={value}" for key, value in pairs.items())]
    planes = zip(*(label_planes([one.mask for one in layer], crop) for layer in layers), strict=True)
    with path.open("wb") as file:
        file.write("\n".join([*lines, "", ""]).encode())
        write_gzip(file, (np.stack(each, axis=-1, dtype=dtype) for each in planes))


def _without_overlaps(layers: Sequence[Sequence[Structure]]) -> list[list[Structure]]:
    """A voxel of a layer has one label."""
    result = [list(layer) for layer in layers if layer]
    for index, layer in enumerate(result):  # it grows meanwhile
        moved: set[int] = set()
        for first, second in overlapping_pairs([Volume.of(one.mask) for one in layer]):
            if first not in moved:
                moved.add(second)
        if moved:
            result[index] = [one for number, one in enumerate(layer) if number not in moved]
            result.append([layer[number] for number in sorted(moved)])
    return result


def _nrrd_fields(grid: Grid, layers: int, dtype: np.dtype) -> Iterator[str]:
    several = layers > 1
    steps = [f"({_joined(step, ',')})" for step in grid.steps.T[::-1]]
    yield from ("NRRD0004", f"type: {dtype.name}", f"dimension: {3 + several}", "space: left-posterior-superior")
    yield f"sizes: {_joined([layers] * several + list(grid.shape[::-1]))}"
    yield f"space directions: {_joined(['none'] * several + steps)}"
    yield f"kinds: {'vector ' * several}domain domain domain"
    yield from ("endian: little", "encoding: gzip", f"space origin: ({_joined(grid.origin, ',')})")


def _geometry(grid: Grid) -> str:
    """The whole image's matrix from indices to RAS, and its extent. Edits and exports in Slicer keep to them."""
    matrix = np.eye(4)
    matrix[:3] = lps_to_ras(np.vstack([grid.steps.T[::-1], grid.origin])).T
    return _joined([*matrix.ravel(), *(end for size in grid.shape[::-1] for end in (0, size - 1)), ""], ";")


def _joined(values: Iterable[object], separator: str = " ") -> str:
    return separator.join(map(str, values))
