"""Being told what happens in the scene."""

from collections.abc import Callable
from typing import Any

import slicer
import vtk

from .nodes import Node, nodes_of


class Signal:
    def __init__(self) -> None:
        self._listeners: list[Callable[..., object]] = []

    def connect(self, listener: Callable[..., object]) -> None:
        self._listeners.append(listener)

    def emit(self, *arguments: object) -> None:
        for listener in self._listeners:
            listener(*arguments)


class Observers:
    """VTK observers that are removed together."""

    def __init__(self) -> None:
        self._tags: list[tuple[Any, int]] = []

    def add(self, subject: Any, event: int, listener: Callable[[], object], priority: float = 0.0) -> None:
        self._tags.append((subject, subject.AddObserver(event, lambda *_: listener(), priority)))

    def add_for_node(self, scene: Any, event: int, listener: Callable[[Node], object]) -> None:
        @vtk.calldata_type(vtk.VTK_OBJECT)
        def forward(_scene: Any, _event: str, node: Node) -> None:
            listener(node)

        self._tags.append((scene, scene.AddObserver(event, forward)))

    def clear(self) -> None:
        while self._tags:
            subject, tag = self._tags.pop()
            subject.RemoveObserver(tag)


class SceneWatcher:
    """The scene's events that matter here. Hidden nodes, such as previews, raise none."""

    def __init__(self, scene: Any) -> None:
        self.volume_added = Signal()
        self.volume_removed = Signal()
        self.volume_moved = Signal()
        self.volume_edited = Signal()
        self.segments_changed = Signal()
        self.closing = Signal()
        self.imported = Signal()
        self._of_scene = Observers()
        self._of_node: dict[Node, Observers] = {}
        self._of_scene.add_for_node(scene, scene.NodeAddedEvent, self._added)
        self._of_scene.add_for_node(scene, scene.NodeRemovedEvent, self._removed)
        self._of_scene.add(scene, scene.StartCloseEvent, self.closing.emit)
        self._of_scene.add(scene, scene.EndImportEvent, self.imported.emit)
        for node in nodes_of(scene, "vtkMRMLDisplayableNode"):
            self._added(node)

    def close(self) -> None:
        for observers in (self._of_scene, *self._of_node.values()):
            observers.clear()
        self._of_node.clear()

    def _added(self, node: Node) -> None:
        if node.GetHideFromEditors() or node in self._of_node:
            return
        if node.IsA("vtkMRMLScalarVolumeNode"):
            observers = self._of_node[node] = Observers()
            observers.add(node, node.TransformModifiedEvent, lambda: self.volume_moved.emit(node))
            for event in (node.ImageDataModifiedEvent, vtk.vtkCommand.ModifiedEvent):
                observers.add(node, event, lambda: self.volume_edited.emit(node))
            self.volume_added.emit(node)
        elif node.IsA("vtkMRMLSegmentationNode"):
            observers = self._of_node[node] = Observers()
            events = slicer.vtkSegmentation
            for event in (
                events.SegmentAdded,
                events.SegmentRemoved,
                events.SegmentModified,
                events.SourceRepresentationModified,
                events.RepresentationModified,
                events.ContainedRepresentationNamesModified,
                node.DisplayModifiedEvent,
                node.TransformModifiedEvent,
            ):
                observers.add(node, event, self.segments_changed.emit)
            self.segments_changed.emit()

    def _removed(self, node: Node) -> None:
        if node not in self._of_node:
            return
        self._of_node.pop(node).clear()
        if node.IsA("vtkMRMLSegmentationNode"):
            self.segments_changed.emit()
        else:
            self.volume_removed.emit(node)
