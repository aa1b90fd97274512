"""The layout that shows two scans beside each other. Imports nothing heavy: it is registered at start-up."""

from typing import Any

from .layout import HEADER_RGB
from .nodes import Node

LAYOUT_ID = 7382
PLANES = ("Axial", "Coronal")
# For each plane, the baseline's view and the follow-up's.
PAIRS = {plane: (f"CoSegBaseline{plane}", f"CoSegFollowUp{plane}") for plane in PLANES}
CONFINED = "PETCTCoSeg.SideBySide"


def register_layout(layout_node: Node) -> None:
    def view(tag: str, plane: str, label: str) -> str:
        values = {"orientation": plane, "viewlabel": label, "viewcolor": "#" + bytes(HEADER_RGB).hex()}
        properties = "".join(f'<property name="{name}" action="default">{values[name]}</property>' for name in values)
        return f'<item><view class="vtkMRMLSliceNode" singletontag="{tag}">{properties}</view></item>'

    rows = "".join(
        f'<item><layout type="horizontal">{view(left, plane, "Baseline")}{view(right, plane, "Follow-up")}</layout></item>'
        for plane, (left, right) in PAIRS.items()
    )
    layout_node.AddLayoutDescription(LAYOUT_ID, f'<layout type="vertical">{rows}</layout>')


def display_nodes(scene: Any) -> list[Node]:
    collection = scene.GetNodesByClass("vtkMRMLDisplayNode")
    collection.UnRegister(None)
    return list(collection)


def release_views(scene: Any) -> None:
    """Let all that was kept to some of the views show in every view again, also in a scene that was saved so."""
    for display in display_nodes(scene):
        if display.GetAttribute(CONFINED):
            display.RemoveAttribute(CONFINED)
            display.RemoveAllViewNodeIDs()
