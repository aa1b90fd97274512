"""Segments as masks, in whichever node's frame they are needed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import slicer
import vtk

from ..errors import InputError
from ..image.grid import Grid, Volume, lps_to_ras
from ..image.resample import on_lattice
from . import frames, layers, volumes
from .i18n import tr as _
from .nodes import Node, present

LABELMAP = "Binary labelmap"
SURFACE = "Closed surface"


@dataclass(frozen=True)
class Segment:
    """One segment of a segmentation node. Either may be deleted at any time."""

    node: Node
    id: str

    @property
    def exists(self) -> bool:
        return present(self.node) and self.vtk is not None

    @property
    def vtk(self) -> Any:
        return self.node.GetSegmentation().GetSegment(self.id)

    @property
    def name(self) -> str:
        return self.vtk.GetName() or ""

    def tag(self, name: str) -> str:
        value = vtk.reference("")
        self.vtk.GetTag(name, value)
        return value.get()


@dataclass(frozen=True, eq=False)
class Place:
    """Where to look for a mask: one of its voxels near its middle, and the radius of a ball around its box."""

    world_ras: np.ndarray
    radius_mm: float

    @staticmethod
    def of(mask: Volume, frame: Node) -> "Place":
        points = mask.grid.to_lps(np.argwhere(mask.array))
        middle = points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()]  # the centroid may be hollow
        radius_mm = np.linalg.norm(mask.grid.corners() - middle, axis=1).max()
        return Place(frames.move(lps_to_ras(middle), frame, None), float(radius_mm))


def segments_of(node: Node) -> list[Segment]:
    return [Segment(node, segment_id) for segment_id in node.GetSegmentation().GetSegmentIDs()]


def find_segment(given: tuple[Node, str] | Segment) -> Segment:
    """From a segmentation node and a segment's name or ID."""
    if isinstance(given, Segment):
        return given
    node, name = given
    if present(node) and node.IsA("vtkMRMLSegmentationNode"):
        found = [segment for segment in segments_of(node) if name in (segment.id, segment.name)]
        if len(found) == 1:
            return found[0]
    raise InputError(_("For {name}, give a segmentation node with one segment of that name.").format(name=name))


def reference_grid(segmentation: Node) -> Grid:
    """The grid that a segmentation is edited and saved on."""
    return _grid_from_text(segmentation.GetSegmentation().GetConversionParameter("Reference image geometry"))


@lru_cache(maxsize=16)
def _grid_from_text(text: str) -> Grid:
    geometry = slicer.vtkOrientedImageData()
    slicer.vtkSegmentationConverter.DeserializeImageGeometry(text, geometry, False)
    return volumes.labelmap_grid(geometry)


def same_place(a: Grid, b: Grid) -> bool:
    return bool(np.abs(a.corners() - b.corners()).max() < 1e-2)


def carry(mask: Volume, source: Node, target: Node, whole: Grid) -> Volume:
    """A mask of one node's frame on the voxels of a grid in another's. It may reach beyond that grid."""
    if frames.same_frame(source, target) and on_lattice(mask.grid, whole):
        return mask
    spread = np.stack(np.meshgrid(*[np.linspace(-1, n, 9) for n in mask.grid.shape]), axis=-1).reshape(-1, 3)
    span = whole.to_index(frames.move_lps(mask.grid.to_lps(spread), source, target))
    start, stop = np.floor(span.min(axis=0)).astype(int) - 2, np.ceil(span.max(axis=0)).astype(int) + 3
    crop = whole.crop(tuple(map(slice, start.tolist(), stop.tolist())))
    padded, carried = mask.padded(), slicer.vtkOrientedImageData()
    slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage(
        volumes.to_labelmap(padded, padded.grid),
        volumes.empty_labelmap(crop, whole),
        carried,
        False,
        False,
        frames.between(source, target),
    )
    return Volume(volumes.labelmap_volume(carried).array != 0, crop).trimmed()


def read(segment: Segment) -> Volume | None:
    """A segment's voxels, cropped, in its node's frame; None where it is empty."""
    return _read(_labelmap(segment), segment.vtk.GetLabelValue())


def stamp(segment: Segment) -> tuple[int, int]:
    """Changes with any voxel of a segment, and may change without."""
    own = segment.vtk
    labelmap = own.GetRepresentation(LABELMAP) or _labelmap(segment)
    return labelmap.GetMTime() if labelmap else 0, own.GetLabelValue()


def placement(segmentation: Node, volume: Node) -> tuple:
    """Changes whenever a segmentation moves against a volume's voxels."""
    return frames.relation(segmentation, volume), volumes.ijk_to_ras(volume).tobytes()


def fingerprint(segment: Segment) -> str:
    """Changes with any voxel, and survives saving. It is part of the stored format."""
    return _fingerprint(read(segment), segment.node)


def fingerprint_of_new(segment: Any, segmentation: Node) -> str:
    """Of a vtkSegment that is yet to join a node, where each later change of a tag would update every view."""
    return _fingerprint(_read(segment.GetRepresentation(LABELMAP), segment.GetLabelValue()), segmentation)


class Masks:
    """Reads each segment once for each state of it. Its mask stays one object for as long as its voxels stay."""

    def __init__(self) -> None:
        self._masks: dict[tuple, tuple[tuple, Volume | None]] = {}

    def clear(self) -> None:
        self._masks.clear()

    def of(self, segment: Segment, volume: Node | None = None) -> Volume | None:
        """A segment on the voxels of a volume node, or else on its own."""
        return self.of_each([segment], volume)[0]

    def of_each(self, segments: Sequence[Segment], volume: Node | None = None) -> list[Volume | None]:
        places = {
            node: ((node.GetID(), volume and volume.GetID()), volume and placement(node, volume))
            for node in {segment.node for segment in segments}
        }
        found = []
        for segment in segments:
            nodes, place = places[segment.node]
            key, state = (nodes, segment.id), (stamp(segment), place)
            known_state, mask = self._masks.get(key, (None, None))
            if state != known_state:
                fresh = read(segment)
                if fresh is not None and volume is not None:
                    fresh = carry(fresh, segment.node, volume, volumes.grid_of(volume))
                mask = mask if mask and fresh and _are_equal(mask, fresh) else fresh
                self._masks[key] = state, mask
            found.append(mask)
        return found


def _are_equal(a: Volume, b: Volume) -> bool:
    """Saving, or deleting a neighbour, rewrites a segment's layer and leaves its voxels."""
    drift_mm = np.abs(a.grid.corners() - b.grid.corners()).max()
    return bool(drift_mm < 1e-3 * a.grid.voxel_mm) and np.array_equal(a.array, b.array)


def _read(labelmap: Any, label: int) -> Volume | None:
    box = None if labelmap is None or labelmap.IsEmpty() else layers.box_of(labelmap, label)
    if box is None:
        return None
    part = volumes.labelmap_volume(labelmap).crop(box)
    return Volume(part.array == label, part.grid)


def _fingerprint(mask: Volume | None, segmentation: Node) -> str:
    if mask is None:
        return "empty"
    whole = reference_grid(segmentation)
    mask = carry(mask, segmentation, segmentation, whole)
    place = np.array([*np.rint(whole.to_index(mask.grid.origin)), *mask.grid.shape], "<i8")
    return hashlib.sha256(place.tobytes() + np.packbits(mask.array).tobytes()).hexdigest()[:16]


def _labelmap(segment: Segment) -> Any:
    if segment.vtk.GetRepresentation(LABELMAP) is None:
        segment.node.CreateBinaryLabelmapRepresentation()  # imported structure sets hold only contours
    return segment.vtk.GetRepresentation(LABELMAP)
