"""The arrangement of the reading layout's views. Imports nothing heavy: it is registered at start-up."""

from .nodes import Node

LAYOUT_ID = 7381
ANATOMY, PET, MIP, SURFACES = "CoSegAnatomy", "CoSegPET", "CoSegMIP", "CoSegSurfaces"
FUSION = {"Axial": "CoSegAxial", "Coronal": "CoSegCoronal", "Sagittal": "CoSegSagittal"}
HEADER_RGB = (154, 165, 177)
SLICES = {ANATOMY: "Axial", PET: "Axial", **{tag: orientation for orientation, tag in FUSION.items()}}


def layout_description() -> str:
    def view(tag: str, label: str) -> str:
        values = {"viewlabel": label, "viewcolor": "#" + bytes(HEADER_RGB).hex()} | (
            {"orientation": SLICES[tag]} if tag in SLICES else {}
        )
        properties = "".join(
            f'<property name="{name}" action="default">{value}</property>' for name, value in values.items()
        )
        kind = "vtkMRMLSliceNode" if tag in SLICES else "vtkMRMLViewNode"
        return f'<view class="{kind}" singletontag="{tag}">{properties}</view>'

    def box(direction: str, *parts: tuple[int, str]) -> str:
        items = "".join(f'<item splitSize="{share * 100}">{part}</item>' for share, part in parts)
        return f'<layout type="{direction}" split="true">{items}</layout>'

    # Two slice views across at most: each needs over 300 pixels, and a laptop must hold them beside the panel.
    return box(
        "horizontal",
        (9, box("vertical", (3, view(ANATOMY, "CT")), (3, view(PET, "PET")), (3, view(FUSION["Axial"], "F")))),
        (9, box("vertical", (5, view(FUSION["Coronal"], "C")), (5, view(FUSION["Sagittal"], "S")))),
        (8, box("vertical", (6, view(MIP, "MIP")), (3, view(SURFACES, "3D")))),
    )


def register_layout(layout_node: Node) -> None:
    layout_node.AddLayoutDescription(LAYOUT_ID, layout_description())
