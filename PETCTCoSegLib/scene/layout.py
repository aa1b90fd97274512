"""The arrangement of the reading layout's views. Imports nothing heavy: it is registered at start-up."""

from .nodes import Node

LAYOUT_ID = 7381
ANATOMY, PET, MIP, SURFACES = "CoSegAnatomy", "CoSegPET", "CoSegMIP", "CoSegSurfaces"
FUSION = {"Axial": "CoSegAxial", "Coronal": "CoSegCoronal", "Sagittal": "CoSegSagittal"}
SLICES = {ANATOMY: "Axial", PET: "Axial", **{tag: orientation for orientation, tag in FUSION.items()}}


def layout_description() -> str:
    def view(tag: str, label: str) -> str:
        values = {"viewlabel": label, "viewcolor": "#9aa5b1"} | ({"orientation": SLICES[tag]} if tag in SLICES else {})
        properties = "".join(
            f'<property name="{name}" action="default">{value}</property>' for name, value in values.items()
        )
        kind = "vtkMRMLSliceNode" if tag in SLICES else "vtkMRMLViewNode"
        return f'<view class="{kind}" singletontag="{tag}">{properties}</view>'

    def row(*views: str) -> str:
        return (
            '<item><layout type="horizontal">' + "".join(f"<item>{each}</item>" for each in views) + "</layout></item>"
        )

    upper = row(view(ANATOMY, "A"), view(PET, "P"), view(FUSION["Axial"], "F"))
    lower = row(view(FUSION["Coronal"], "C"), view(FUSION["Sagittal"], "S"), view(SURFACES, "3D"))
    return (
        '<layout type="horizontal" split="true">'
        f'<item splitSize="750"><layout type="vertical">{upper}{lower}</layout></item>'
        f'<item splitSize="250">{view(MIP, "MIP")}</item></layout>'
    )


def register_layout(layout_node: Node) -> None:
    layout_node.AddLayoutDescription(LAYOUT_ID, layout_description())
