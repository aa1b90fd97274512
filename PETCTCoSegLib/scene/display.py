"""Windows, colours and the position of the slice views."""

from typing import Any

import numpy as np
import slicer
from numpy.typing import ArrayLike

from . import volumes
from .nodes import Node

SUV_TOP = 6.0


def set_colors(table: Node, rgba: np.ndarray) -> None:
    with slicer.util.NodeModify(table):
        table.SetTypeToUser()
        table.SetNumberOfColors(len(rgba))
        table.GetLookupTable().SetTableRange(0, len(rgba) - 1)
        for index, color in enumerate(rgba.tolist()):
            table.SetColor(index, *color)


def window_of(volume: Node) -> tuple[float, float]:
    display = volume.GetDisplayNode()
    return display.GetWindowLevelMin(), display.GetWindowLevelMax()


def set_window(volume: Node, low: float, high: float, colors_id: str | None = None) -> None:
    display = volume.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.AutoWindowLevelOff()
        display.SetWindowLevelMinMax(low, high)
        if colors_id:
            display.SetAndObserveColorNodeID(colors_id)


def pet_top(pet: Node) -> float:
    """SUV 6; without units, the level that only the hottest tissue exceeds."""
    if volumes.pet_units(pet) in ("SUVbw", "SUL"):
        return SUV_TOP
    values = volumes.sparse_values(pet)
    body = values[values > values.mean()]
    return float(np.percentile(body, 99.5)) if body.size else 1.0


def slice_nodes(scene: Any) -> list[Node]:
    count = scene.GetNumberOfNodesByClass("vtkMRMLSliceNode")
    return [scene.GetNthNodeByClass(index, "vtkMRMLSliceNode") for index in range(count)]


def layers_of(view: Node) -> Node:
    return view.GetScene().GetSingletonNode(view.GetLayoutName(), "vtkMRMLSliceCompositeNode")


def world_point(view: Node, xy: ArrayLike) -> np.ndarray:
    """The RAS point under a pixel of a slice view."""
    return slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())[:3] @ (*np.asarray(xy), 0, 1)


def jump(scene: Any, world_ras: ArrayLike, pan: bool = False) -> None:
    """Bring all slices, and the crosshair, to a point. With ``pan``, views that lack it in sight centre on it."""
    point = np.asarray(world_ras).tolist()
    views = slice_nodes(scene)
    # Decided for all at once, so that linked views stay in step.
    centered = pan and not all(_in_sight(view, point) for view in views if view.IsMappedInLayout())
    for view in views:
        (view.JumpSliceByCentering if centered else view.JumpSliceByOffsetting)(*point)
    scene.GetFirstNodeByClass("vtkMRMLCrosshairNode").SetCrosshairRAS(*point)


def _in_sight(view: Node, world_ras: list[float]) -> bool:
    xy = np.linalg.solve(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()), (*world_ras, 1))[:2]
    return bool((np.abs(xy / view.GetDimensions()[:2] - 0.5) < 0.42).all())
