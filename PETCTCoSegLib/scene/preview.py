"""Draws a session's draft: its contours, its spheres and its clicks. None of this is saved with the scene."""

from collections.abc import Sequence
from dataclasses import replace

import slicer
import vtk

from ..image.grid import Volume, volume_ml
from ..lesion.prompts import Point, Spheres
from ..lesion.result import Lesion
from . import contours, volumes
from .events import Signal
from .i18n import tr as _
from .masks import LABELMAP, Place, Segment
from .nodes import Node, add_helper, new_helper, nodes_of, present, remove_helper
from .recipe import seed_of
from .session import Session
from .uncertainty import UncertaintyOverlay

_INSIDE, _OUTSIDE = (0.0, 0.85, 0.75), (1.0, 0.2, 0.55)


class Preview:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.drawn = Signal()
        self._scene = session.workspace.scene
        self._uncertainty = UncertaintyOverlay(self._scene)
        self._wants_uncertainty = False
        self._shown: Lesion | None = None
        self._is_sketch = False
        self._segmentations: dict[Node, Node] = {}
        self._models: dict[str, Node] = {}
        self._balls: dict[str, tuple] = {}
        session.changed.connect(self._draw)
        session.dragged.connect(self._draw_prompts)
        session.workspace.watcher.volume_moved.connect(self._follow)

    @property
    def pet_segmentation(self) -> Node | None:
        return self._segmentations.get(self._session.pet)

    def legend(self) -> list[tuple[contours.Color, str]]:
        """Each contour's colour, with its image and its volume."""
        pet, lesion = self._session.pet, self._session.latest
        return [
            (contours.color_for(1, image is pet), f"{contours.label_for(pet, image)} {format_ml(volume_ml(mask))} mL")
            for image, mask in (self._masks(lesion) if lesion else ())
        ]

    def show_uncertainty(self, wanted: bool) -> None:
        self._wants_uncertainty = wanted
        lesion, session = self._shown, self._session
        if wanted and lesion is not None and lesion.probability is not None:
            self._uncertainty.show(Volume.of(lesion.probability), session.anatomy or session.pet)
        else:
            self._uncertainty.hide()

    def _masks(self, lesion: Lesion) -> list[tuple[Node, Volume]]:
        sides = (self._session.pet, lesion.pet_mask), (self._session.anatomy, lesion.anatomy_mask)
        return [(image, Volume.of(mask)) for image, mask in sides if mask is not None]

    def _draw(self) -> None:
        self._draw_prompts()
        session, lesion = self._session, self._session.latest
        # The last contour stays while the next is computed, so that the views do not flicker.
        if (lesion, session.dragging) == (self._shown, self._is_sketch) or (lesion is None and session.busy):
            return
        self._shown, self._is_sketch = lesion, session.dragging
        masks = dict(self._masks(lesion)) if lesion else {}
        if masks.keys() != self._segmentations.keys() or not all(map(present, self._segmentations.values())):
            self._remove_contours()
        self._segmentations = {image: self._draw_contour(image, mask) for image, mask in masks.items()}
        self.show_uncertainty(self._wants_uncertainty)
        if masks and masks[session.pet].array.any() and not session.dragging:
            place, prompt = Place.of(masks[self._session.pet], self._session.pet), self._session.recipe.prompt
            self.drawn.emit(replace(place, radius_mm=1.3 * prompt.outer_mm) if isinstance(prompt, Spheres) else place)

    def _remove_contours(self) -> None:
        # When a preview goes, the slice views' selectors may move to the first segmentation of the scene, and hide
        # one of its segments if they still remember those of a closed scene.
        displays = [node.GetDisplayNode() for node in nodes_of(self._scene, "vtkMRMLSegmentationNode")[:1]]
        visible = [(display, each) for display in filter(None, displays) for each in display.GetVisibleSegmentIDs()]
        for node in self._segmentations.values():
            remove_helper(node)
        self._segmentations = {}
        for display, segment_id in visible:
            display.SetSegmentVisibility(segment_id, True)

    def _draw_contour(self, image: Node, mask: Volume) -> Node:
        """Made outside the scene: Slicer logs an error for each change to a segment of a hidden segmentation."""
        of_pet, shown = image is self._session.pet, self._segmentations.get(image)
        node = slicer.vtkMRMLSegmentationNode() if shown else self._new_node(image, of_pet)
        whole = volumes.grid_of(image)
        segment = slicer.vtkSegment()
        segment.AddRepresentation(LABELMAP, volumes.to_labelmap(mask, whole))
        segment.SetName(_("Preview"))
        segment.SetColor(contours.color_for(1, of_pet))
        # The anatomy's finer surface would delay each correction, and either would delay a drag.
        contours.put(Segment(node, "preview"), segment, with_surface=of_pet and not self._is_sketch)
        if shown is None:
            return self._scene.AddNode(node)
        shown.SetAndObserveSegmentation(node.GetSegmentation())
        return shown

    def _new_node(self, image: Node, of_pet: bool) -> Node:
        node = new_helper(self._scene, "vtkMRMLSegmentationNode", _("Preview"), "vtkMRMLSegmentationDisplayNode")
        contours.set_up(node, image, of_pet)
        node.GetDisplayNode().SetOpacity2DFill(0.07)
        node.GetDisplayNode().SetOpacity3D(0.45)  # the inner sphere and the clicks show through
        return node

    def _draw_prompts(self) -> None:
        prompt, recipe = self._session.recipe.prompt, self._session.recipe
        if prompt is None or not volumes.is_scan(self._session.pet):
            while self._models:
                remove_helper(self._models.popitem()[1])
            return
        seed, mark_mm = seed_of(prompt), 0.5 * volumes.grid_of(self._session.pet).voxel_mm
        self._draw_balls("included", [seed, *recipe.include], mark_mm, _INSIDE, 0.95)
        self._draw_balls("excluded", recipe.exclude, mark_mm, _OUTSIDE, 0.95)
        spheres = prompt if isinstance(prompt, Spheres) else None
        self._draw_balls("inner", [seed] if spheres else [], spheres.inner_mm if spheres else 0, _INSIDE, 0.95)
        self._draw_balls("outer", [seed] if spheres else [], spheres.outer_mm if spheres else 0, _OUTSIDE, 0.15)

    def _draw_balls(
        self, name: str, centers: Sequence[Point], radius_mm: float, color: contours.Color, opacity: float
    ) -> None:
        if not centers:
            remove_helper(self._models.pop(name, None))
            return
        if not present(self._models.get(name)):
            model = add_helper(self._scene, "vtkMRMLModelNode", f"PETCTCoSeg {name}", "vtkMRMLModelDisplayNode")
            model.SetSelectable(False)
            display = model.GetDisplayNode()
            display.SetColor(color)
            display.SetOpacity(opacity)
            display.SetVisibility2D(True)
            display.SetSliceIntersectionThickness(2)
            self._models[name], self._balls[name] = model, ()
        assert self._session.pet is not None
        self._models[name].SetAndObserveTransformNodeID(self._session.pet.GetTransformNodeID())
        if self._balls[name] == (*centers, radius_mm):
            return
        self._balls[name] = *centers, radius_mm
        balls = vtk.vtkAppendPolyData()
        for center in centers:
            ball = vtk.vtkSphereSource()
            ball.SetCenter(center)
            ball.SetRadius(radius_mm)
            ball.SetThetaResolution(48)
            ball.SetPhiResolution(33)
            balls.AddInputConnection(ball.GetOutputPort())
        balls.Update()
        self._models[name].SetAndObservePolyData(balls.GetOutput())

    def _follow(self, image: Node) -> None:
        if image in self._segmentations:
            self._segmentations[image].SetAndObserveTransformNodeID(image.GetTransformNodeID())
            self._draw_prompts()


def format_ml(size_ml: float) -> str:
    """Three significant figures, for a mouse's lesion as for a sarcoma."""
    return f"{size_ml:.0f}" if size_ml >= 100 else f"{size_ml:.3g}"
