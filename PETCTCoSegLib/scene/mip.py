"""The PET's maximum intensity projection: its rendering, the lesions' outlines on it, and clicks into it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike

from ..image.grid import Volume, lps_to_ras, ras_to_lps
from . import frames
from .masks import SURFACE, segments_of
from .nodes import Node, add_helper


def set_up_view(view: Node) -> None:
    with slicer.util.NodeModify(view):
        view.SetRaycastTechnique(view.MaximumIntensityProjection)
        view.SetVolumeRenderingQuality(view.Normal)
        view.SetRenderMode(view.Orthographic)
        view.SetUseDepthPeeling(0)  # it garbles a MIP under software rendering
        view.SetBackgroundColor(1, 1, 1)
        view.SetBackgroundColor2(1, 1, 1)
        view.SetSpinDegrees(3)
        view.SetAnimationMs(80)


def add_rendering(volume: Node, view: Node) -> Node:
    """Render a volume in one view. Returns the volume property node, for :func:`set_window`."""
    scene = volume.GetScene()
    properties = add_helper(scene, "vtkMRMLVolumePropertyNode", "PET MIP")
    # Opaque throughout: the grey alone tells the uptake, and translucent surfaces stay hidden behind it.
    properties.GetVolumeProperty().ShadeOff()
    properties.GetVolumeProperty().SetInterpolationTypeToLinear()
    rendering = add_helper(scene, "vtkMRMLGPURayCastVolumeRenderingDisplayNode", "PET MIP")
    rendering.SetAndObserveVolumePropertyNodeID(properties.GetID())
    rendering.AddViewNodeID(view.GetID())
    volume.AddAndObserveDisplayNodeID(rendering.GetID())
    rendering.SetVisibility(True)
    return properties


def set_window(properties: Node, low: float, high: float) -> None:
    grey, opacity = vtk.vtkColorTransferFunction(), vtk.vtkPiecewiseFunction()
    for value, shade in ((low, 1), (high, 0)):
        grey.AddRGBPoint(value, shade, shade, shade)
        opacity.AddPoint(value, 1)
    properties.SetColor(grey)
    properties.SetScalarOpacity(opacity)


def ray_under(renderer: Any, xy: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """A RAS point on the line of sight through a pixel, and that line's direction."""
    ends = []
    for depth in (0.0, 1.0):
        renderer.SetDisplayPoint(*xy, depth)
        renderer.DisplayToWorld()
        *point, scale = renderer.GetWorldPoint()
        ends.append(np.divide(point, scale))
    return ends[0], (ends[1] - ends[0]) / np.linalg.norm(ends[1] - ends[0])


def hottest_along(pet: Volume, point_ras: ArrayLike, direction_ras: ArrayLike) -> np.ndarray | None:
    """The centre of the hottest voxel on a line, or None where the line meets no uptake."""
    point, direction = ras_to_lps(point_ras), ras_to_lps(direction_ras)
    reach = (pet.grid.corners() - point) @ direction
    samples = point + np.outer(np.arange(reach.min(), reach.max(), pet.grid.spacing.min() / 3), direction)
    indices = np.rint(pet.grid.to_index(samples[pet.grid.contains(samples)])).astype(int)
    indices = np.clip(indices, 0, np.subtract(pet.grid.shape, 1))
    values = np.nan_to_num(pet.array[tuple(indices.T)])
    if not (values > 0).any():
        return None
    return lps_to_ras(pet.grid.to_lps(indices[values.argmax()]))


class Outlines:
    """Silhouettes drawn over a 3D view. As 2D actors they lie in front of the MIP without cutting its rays."""

    def __init__(self, renderer: Any) -> None:
        self._renderer = renderer
        self._actors: dict[tuple, Any] = {}

    def show(self, segmentations: Iterable[Node]) -> bool:
        """Returns whether the view must be drawn again."""
        actors, before = {}, set(self._actors)
        for node in segmentations:
            display, place = node.GetDisplayNode(), frames.relation(node, None)
            for segment in segments_of(node) if display and display.GetVisibility() else ():
                surface, color = segment.vtk.GetRepresentation(SURFACE), segment.vtk.GetColor()
                if surface and surface.GetNumberOfPoints() and display.GetSegmentVisibility(segment.id):
                    key = (surface.GetMTime(), place, color)
                    actors[key] = self._actors.pop(key, None) or self._add(surface, node, color)
        for actor in self._actors.values():
            self._renderer.RemoveViewProp(actor)
        self._actors = actors
        return set(actors) != before

    def _add(self, surface: Any, node: Node, color: tuple) -> Any:
        in_world = vtk.vtkTransformPolyDataFilter()
        in_world.SetInputData(surface)
        in_world.SetTransform(frames.between(node, None))
        silhouette = vtk.vtkPolyDataSilhouette()
        silhouette.SetInputConnection(in_world.GetOutputPort())
        silhouette.SetCamera(self._renderer.GetActiveCamera())
        silhouette.SetDirectionToCameraVector()
        silhouette.SetEnableFeatureAngle(False)
        world = vtk.vtkCoordinate()
        world.SetCoordinateSystemToWorld()
        mapper = vtk.vtkPolyDataMapper2D()
        mapper.SetInputConnection(silhouette.GetOutputPort())
        mapper.SetTransformCoordinate(world)
        mapper.ScalarVisibilityOff()
        actor = vtk.vtkActor2D()
        actor.SetMapper(mapper)
        actor.GetProperty().SetLineWidth(2)
        actor.GetProperty().SetColor(color)
        self._renderer.AddViewProp(actor)
        return actor
