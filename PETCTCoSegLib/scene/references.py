"""A PET's liver and blood-pool points: markups that are saved with the scene, each with the outline of its region."""

import json
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike

from ..errors import InputError
from ..image.grid import lps_to_ras
from ..lesion.prompts import Point, as_point
from ..measure.references import BLOOD_POOL_LENGTH_MM, BLOOD_POOL_RADIUS_MM, LIVER_RADIUS_MM
from . import frames, volumes
from .contouring import Workspace
from .events import Observers, Signal
from .i18n import tr as _
from .nodes import Node, add_helper, nodes_of, present, remove_helper
from .stored_names import REFERENCE_OF, REFERENCE_RECORD

FORMAT = 1
KINDS = ("liver", "blood_pool")
_CLASS = "vtkMRMLMarkupsFiducialNode"
COLORS = {"liver": (0.0, 0.65, 0.55), "blood_pool": (0.85, 0.2, 0.55)}


def title_of(kind: str) -> str:
    return {"liver": _("Liver"), "blood_pool": _("Blood pool")}[kind]


def nodes_for(pet: Node) -> dict[str, Node]:
    ours = (node for node in nodes_of(pet.GetScene(), _CLASS) if node.GetNodeReference(REFERENCE_OF) is pet)
    return {kind: node for node in reversed(list(ours)) if (kind := _record(node).get("kind")) in KINDS}


def points_in(pet: Node, frame: Node | None) -> dict[str, Point]:
    """In a node's own frame, or in the world."""
    return {
        kind: as_point(frames.move(node.GetNthControlPointPosition(0), node, frame), title_of(kind))
        for kind, node in nodes_for(pet).items()
        if node.GetNumberOfDefinedControlPoints()
    }


def require_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(
            _("A reference is one of {kinds}, and not {kind!r}.").format(kinds=", ".join(KINDS), kind=kind)
        )


def add_outline(scene: Any, color: tuple[float, float, float]) -> Node:
    """A helper whose surface shows where it cuts a slice."""
    outline = add_helper(scene, "vtkMRMLModelNode", _("Region"), "vtkMRMLModelDisplayNode")
    outline.SetSelectable(False)
    display = outline.GetDisplayNode()
    display.SetColor(color)
    display.SetVisibility2D(True)
    display.SetVisibility3D(False)
    display.SetSliceIntersectionThickness(2)
    return outline


class References:
    """Keeps the points on their PETs and the outlines on the points."""

    def __init__(self, workspace: Workspace) -> None:
        self.changed = Signal()
        self._scene = scene = workspace.scene
        self._watched: dict[Node, tuple[Observers, Node]] = {}
        self._of_scene = Observers()
        self._of_scene.add_for_node(scene, scene.NodeRemovedEvent, self._removed)
        workspace.watcher.volume_moved.connect(self._follow)
        workspace.watcher.imported.connect(self._adopt)
        self._adopt()

    def close(self) -> None:
        self._of_scene.clear()
        for node in list(self._watched):
            self._release(node)

    def place(self, pet: Node, kind: str, world_ras: ArrayLike) -> Node:
        node = nodes_for(pet).get(kind) or self._new(pet, kind)
        with slicer.util.NodeModify(node):
            node.RemoveAllControlPoints()
            node.AddControlPoint(*frames.point_on(node, world_ras), title_of(kind))
        return node

    def remove(self, pet: Node, kind: str) -> None:
        while node := nodes_for(pet).get(kind):
            self._scene.RemoveNode(node)

    def marks_of(self, pet: Node) -> list[Node]:
        """Each of its points, followed by that one's outline."""
        points = [node for node in self._watched if node.GetNodeReference(REFERENCE_OF) is pet]
        return [mark for node in points for mark in (node, self._watched[node][1])]

    def _new(self, pet: Node, kind: str) -> Node:
        name = self._scene.GenerateUniqueName(_("{region} reference").format(region=title_of(kind)))
        node = self._scene.AddNewNodeByClass(_CLASS, name)
        node.SetNodeReferenceID(REFERENCE_OF, pet.GetID())
        node.SetAndObserveTransformNodeID(pet.GetTransformNodeID())
        node.SetMaximumNumberOfControlPoints(1)
        _write_record(node, kind, pet)
        node.CreateDefaultDisplayNodes()
        display = node.GetDisplayNode()
        display.SetSelectedColor(COLORS[kind])
        display.SetGlyphScale(2)
        display.SetTextScale(2.5)
        display.SetVisibility3D(False)
        self._watch(node)
        return node

    def _adopt(self) -> None:
        for node in nodes_of(self._scene, _CLASS):
            if node not in self._watched and _record(node).get("kind") in KINDS:
                self._watch(node)
                if pet := node.GetNodeReference(REFERENCE_OF):
                    self._follow(pet)

    def _watch(self, node: Node) -> None:
        outline = add_outline(self._scene, COLORS[_record(node)["kind"]])
        display = outline.GetDisplayNode()
        observers = Observers()
        self._watched[node] = observers, outline
        events = (node.PointAddedEvent, node.PointModifiedEvent, node.PointRemovedEvent, node.TransformModifiedEvent)
        for event in events:
            observers.add(node, event, lambda: self._moved(node))
        observers.add(node, node.DisplayModifiedEvent, lambda: display.SetVisibility(node.GetDisplayVisibility()))
        self._moved(node)

    def _moved(self, node: Node) -> None:
        outline, pet = self._watched[node][1], node.GetNodeReference(REFERENCE_OF)
        surface = vtk.vtkPolyData()
        if volumes.is_scan(pet) and node.GetNumberOfDefinedControlPoints():
            surface = region_surface(
                _record(node)["kind"], frames.move(node.GetNthControlPointPosition(0), node, pet), pet
            )
        if present(outline):
            outline.SetAndObserveTransformNodeID(pet and pet.GetTransformNodeID())
            outline.SetAndObservePolyData(surface)
        self.changed.emit()

    def _follow(self, pet: Node) -> None:
        """When the PET is put under a transform, taken from one, or hardened."""
        if not present(pet) or not volumes.is_scan(pet) or self._scene.IsImporting() or self._scene.IsClosing():
            return
        for kind, node in nodes_for(pet).items():
            if not frames.same_frame(node, pet):
                moved = not np.allclose(_record(node)["pet_ijk_to_ras"], volumes.ijk_to_ras(pet)[:3], atol=1e-4)
                if moved and pet.GetParentTransformNode() is None:
                    node.HardenTransform()
                else:
                    node.SetAndObserveTransformNodeID(pet.GetTransformNodeID())
            _write_record(node, kind, pet)

    def _removed(self, node: Node) -> None:
        if node in self._watched:
            self._release(node)
            self.changed.emit()

    def _release(self, node: Node) -> None:
        observers, outline = self._watched.pop(node)
        observers.clear()
        if not self._scene.IsClosing():
            remove_helper(outline)


def _record(node: Node) -> dict:
    """Empty for another's markup, and for one in a later format."""
    stored = json.loads(node.GetAttribute(REFERENCE_RECORD) or "{}")
    return stored if stored.get("format") == FORMAT else {}


def _write_record(node: Node, kind: str, pet: Node) -> None:
    stored = {"format": FORMAT, "kind": kind, "pet_ijk_to_ras": volumes.ijk_to_ras(pet)[:3].tolist()}
    node.SetAttribute(REFERENCE_RECORD, json.dumps(stored))


def region_surface(kind: str, center_ras: np.ndarray, pet: Node) -> Any:
    if kind == "liver":
        source = vtk.vtkSphereSource(radius=LIVER_RADIUS_MM, theta_resolution=32, phi_resolution=32)
        source.SetCenter(*center_ras)
    else:
        grid = volumes.volume_of(pet).upright().grid
        half = lps_to_ras(grid.steps[:, 0]) / grid.spacing[0] * BLOOD_POOL_LENGTH_MM / 2
        line = vtk.vtkLineSource(point1=tuple(center_ras - half), point2=tuple(center_ras + half))
        source = vtk.vtkTubeFilter(radius=BLOOD_POOL_RADIUS_MM, number_of_sides=24, capping=True)
        source.SetInputConnection(line.GetOutputPort())
    source.Update()
    return source.GetOutput()
