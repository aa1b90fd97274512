"""Keeping things out of some views for a while. Slicer shows each segment and markup in all, over any scan.

Imports nothing heavy: every scene that is opened is released.
"""

from collections.abc import Callable
from typing import Any

import slicer

from .nodes import Node

_CONFINED = "PETCTCoSeg.Confined"


def confine(scene: Any, barred_from: Callable[[Node], set[str]]) -> None:
    """``barred_from`` gives the layout names of the views that a node must not show in. The user's own lists stay."""
    views = _all(scene, "vtkMRMLAbstractViewNode")
    for display in _all(scene, "vtkMRMLDisplayNode"):
        node, ours = display.GetDisplayableNode(), display.GetAttribute(_CONFINED)
        if node is None or node.IsA("vtkMRMLVolumeNode") or (display.GetNumberOfViewNodeIDs() and not ours):
            continue
        barred = barred_from(node)
        wanted = [view.GetID() for view in views if view.GetLayoutName() not in barred] if barred else []
        if wanted != [display.GetNthViewNodeID(index) for index in range(display.GetNumberOfViewNodeIDs())]:
            with slicer.util.NodeModify(display):
                display.SetAttribute(_CONFINED, "1" if wanted else None)
                display.RemoveAllViewNodeIDs()
                for view_id in wanted:
                    display.AddViewNodeID(view_id)


def release(scene: Any) -> None:
    confine(scene, lambda _node: set())


def _all(scene: Any, class_name: str) -> list[Node]:
    collection = scene.GetNodesByClass(class_name)
    collection.UnRegister(None)  # the call hands over a reference that Python does not take
    return list(collection)
