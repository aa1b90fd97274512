"""The layout that shows two scans beside each other. Imports nothing heavy: it is registered at start-up."""

from .layout import HEADER_RGB
from .nodes import Node

LAYOUT_ID = 7382
PLANES = ("Axial", "Coronal")
# For each plane, the baseline's view and the follow-up's.
PAIRS = {plane: (f"CoSegBaseline{plane}", f"CoSegFollowUp{plane}") for plane in PLANES}


def register_layout(layout_node: Node) -> None:
    def view(tag: str, plane: str, label: str) -> str:
        values = {"orientation": plane, "viewlabel": label, "viewcolor": "#" + bytes(HEADER_RGB).hex()}
        properties = "".join(f'<property name="{name}" action="default">{values[name]}</property>' for name in values)
        return f'<item><view class="vtkMRMLSliceNode" singletontag="{tag}">{properties}</view></item>'

    def row(plane: str) -> str:
        views = "".join(map(view, PAIRS[plane], (plane, plane), ("Baseline", "Follow-up")))
        return f'<item><layout type="horizontal">{views}</layout></item>'

    rows = "".join(map(row, PLANES))
    layout_node.AddLayoutDescription(LAYOUT_ID, f'<layout type="vertical">{rows}</layout>')
