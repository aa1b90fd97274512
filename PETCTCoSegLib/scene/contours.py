"""The segmentation nodes that hold contours: one for each image, on that image's own voxels and in its frame.

One node would not do: Slicer resamples all of a node's segments to one grid when it saves or edits them.
"""

from typing import Any

import slicer

from ..image.grid import Volume
from . import frames, masks, pairing, volumes
from .i18n import tr as _
from .masks import LABELMAP, SURFACE, Segment
from .nodes import Node, nodes_of

PET_ROLE = "PETCTCoSeg.PET"
IMAGE_ROLE = "PETCTCoSeg.Image"
TERMINOLOGY = (
    "Segmentation category and type - DICOM master list~SCT^49755003^Morphologically Altered Structure"
    "~SCT^108369006^Neoplasm~^^~Anatomic codes - DICOM master list~^^~^^"
)
Color = tuple[float, float, float]
# Blues and violets for PET, greens for the anatomy: all stand out from grey, from white and from the hot colours.
_PET_COLORS = ((0.0, 0.62, 1.0), (0.72, 0.35, 1.0), (0.0, 0.8, 0.9), (0.4, 0.45, 1.0))
_ANATOMY_COLORS = ((0.2, 0.9, 0.25), (0.6, 0.85, 0.1), (0.1, 0.7, 0.35), (0.5, 0.95, 0.55))


def color_for(lesion_number: int, of_pet: bool) -> Color:
    colors = _PET_COLORS if of_pet else _ANATOMY_COLORS
    return colors[(lesion_number - 1) % len(colors)]


def label_for(pet: Node, image: Node) -> str:
    return "PET" if image is pet else "CT" if pairing.modality(image) == "CT" else "MR"


def contour_nodes(pet: Node) -> list[Node]:
    """A PET's segmentation nodes, its own first."""
    nodes = nodes_of(pet.GetScene(), "vtkMRMLSegmentationNode")
    ours = [node for node in nodes if node.GetNodeReference(PET_ROLE) is pet]
    return sorted(ours, key=lambda node: image_of(node) is not pet)


def image_of(segmentation: Node) -> Node | None:
    return segmentation.GetNodeReference(IMAGE_ROLE)


def find_node(pet: Node, image: Node) -> Node | None:
    return next((node for node in contour_nodes(pet) if image_of(node) is image), None)


def ensure_node(pet: Node, image: Node) -> Node:
    if node := find_node(pet, image):
        return node
    scene = pet.GetScene()
    name = scene.GenerateUniqueName(_("Lesions on {image}").format(image=label_for(pet, image)))
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.SetNodeReferenceID(PET_ROLE, pet.GetID())
    node.SetNodeReferenceID(IMAGE_ROLE, image.GetID())
    node.CreateDefaultDisplayNodes()
    set_up(node, image, of_pet=image is pet)
    hierarchy = scene.GetSubjectHierarchyNode()
    if (image_item := hierarchy.GetItemByDataNode(image)) and (item := hierarchy.GetItemByDataNode(node)):
        hierarchy.SetItemParent(item, hierarchy.GetItemParent(image_item))
    return node


def set_up(segmentation: Node, image: Node, of_pet: bool) -> None:
    """Put a segmentation on an image's voxels, drawn as outlines."""
    segmentation.SetAndObserveTransformNodeID(image.GetTransformNodeID())
    segmentation.SetReferenceImageGeometryParameterFromVolumeNode(image)
    display = segmentation.GetDisplayNode()
    display.SetOpacity2DFill(0)
    display.SetSliceIntersectionThickness(2)
    # Below 1, so that the PET's surface shows inside the anatomy's, and the MIP covers both.
    display.SetOpacity3D(0.9 if of_pet else 0.35)


def new_segment(segmentation: Node, mask: Volume | None, frame: Node, like: Any = None) -> Any:
    """A vtkSegment with a cropped layer of its own, which can never take voxels from another segment."""
    segment = slicer.vtkSegment()
    if like is not None:
        segment.DeepCopyMetadata(like)
    segment.SetLabelValue(1)
    whole = masks.reference_grid(segmentation)
    labelmap = slicer.vtkOrientedImageData()
    if mask is not None:
        labelmap = volumes.to_labelmap(masks.carry(mask, frame, segmentation, whole), whole)
    segment.AddRepresentation(LABELMAP, labelmap)
    return segment


def put(place: Segment, segment: Any, with_surface: bool = True) -> None:
    """Add a segment, or replace the one of that ID where it stands in the list."""
    segmentation = place.node.GetSegmentation()
    ids = list(segmentation.GetSegmentIDs())
    following = ids[ids.index(place.id) + 1 :] if place.id in ids else []
    if place.id in ids:
        segmentation.RemoveSegment(place.id)
    segmentation.AddSegment(segment, place.id, following[0] if following else "")
    if with_surface and segmentation.GetNumberOfSegments() == 1 and not segment.GetRepresentation(SURFACE):
        place.node.CreateClosedSurfaceRepresentation()


def follow(image: Node) -> None:
    """Keep contours on their image when it is put under a transform, taken from one, or hardened."""
    scene = image.GetScene()
    if scene is None or scene.IsImporting() or scene.IsClosing() or not volumes.is_scan(image):
        return
    for node in nodes_of(scene, "vtkMRMLSegmentationNode"):
        if image_of(node) != image or frames.same_frame(node, image):
            continue
        if masks.same_place(masks.reference_grid(node), volumes.grid_of(image)):
            node.SetAndObserveTransformNodeID(image.GetTransformNodeID())
        elif image.GetParentTransformNode() is None:
            node.HardenTransform()
