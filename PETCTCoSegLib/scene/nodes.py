"""Finding nodes, and the helper nodes that are neither listed nor saved."""

from typing import Any, TypeAlias

import slicer

Node: TypeAlias = Any  # the wrapped MRML classes carry no annotations


def nodes_of(scene: Any, class_name: str) -> list[Node]:
    """The nodes that the user sees, oldest first."""
    collection = scene.GetNodesByClass(class_name)
    collection.UnRegister(None)  # the call hands over a reference that Python does not take
    return [node for node in collection if not node.GetHideFromEditors()]


def present(node: Node | None) -> bool:
    """Whether a node is still in its scene."""
    return node is not None and node.GetScene() is not None and bool(node.GetScene().IsNodePresent(node))


def add_helper(scene: Any, class_name: str, name: str, display_class_name: str | None = None) -> Node:
    return scene.AddNode(new_helper(scene, class_name, name, display_class_name))


def new_helper(scene: Any, class_name: str, name: str, display_class_name: str | None = None) -> Node:
    """A helper that knows its scene, but is not yet in it."""
    node = getattr(slicer, class_name)()
    node.SetScene(scene)
    node.SetName(name)
    node.SetHideFromEditors(True)
    node.SetSaveWithScene(False)
    if display_class_name:
        display = add_helper(scene, display_class_name, name)
        node.SetAndObserveDisplayNodeID(display.GetID())
    return node


def remove_helper(node: Node | None) -> None:
    if node is None or not present(node):
        return
    scene = node.GetScene()
    count = node.GetNumberOfDisplayNodes() if node.IsA("vtkMRMLDisplayableNode") else 0
    for part in [node, *map(node.GetNthDisplayNode, range(count))] if count else [node]:
        if present(part):
            scene.RemoveNode(part)
