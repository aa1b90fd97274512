"""Two PETs in linked views. Neither is moved or warped: each view looks at its own scan, at the same tissue."""

from typing import Any

import numpy as np
import slicer
import vtk
from scipy.linalg import polar

from ..errors import InputError
from ..followup.changes import Change
from . import confining, contours, display, references, volumes
from .events import Observers
from .follow_up import BASELINE, FOLLOW_UP, Compared
from .i18n import tr as _
from .nodes import Node, add_helper, remove_helper
from .reading import INVERTED_GREY
from .references import References
from .side_by_side_layout import PAIRS

_VIEW_GROUP = 7382
_SITE_COLOR, _SITE_VOXELS = (1.0, 0.55, 0.0), 3
_ARM_MM = 50.0  # long enough that the turn is the body's, and not a local wrinkle's


class SideBySide:
    """Fills the layout's views, which must exist."""

    def __init__(self, scene: Any, application_logic: Any, placed: References) -> None:
        self._scene, self._application_logic, self._references = scene, application_logic, placed
        self.compared: Compared | None = None
        self._copies: list[Node] = []
        self._sites: list[Node] = []
        self._carried: list[Node] = []
        self._crosshair_mode = 0
        self._observers = Observers()
        self._linking = False

    def show(self, compared: Compared) -> None:
        self.clear()
        self.compared = compared
        self._copies = [self._copy(compared.scans[side].pet, side) for side in (BASELINE, FOLLOW_UP)]
        for plane, tags in PAIRS.items():
            for tag, copy in zip(tags, self._copies, strict=True):
                view = self._view(tag)
                view.SetViewGroup(_VIEW_GROUP)
                view.SetOrientation(plane)
                layers = display.layers_of(view)
                layers.SetLinkedControl(False)
                layers.SetDoPropagateVolumeSelection(False)
                layers.SetBackgroundVolumeID(copy.GetID())
                layers.SetForegroundVolumeID(None)
                layers.SetLabelVolumeID(None)
            left = self._view(tags[BASELINE])
            self._application_logic.GetSliceLogic(left).FitSliceToVolume(self._copies[0], *left.GetDimensions()[:2])
            self._link(tags, BASELINE)
            for side, tag in enumerate(tags):
                self._observe(self._view(tag), lambda tags=tags, side=side: self._link(tags, side))
        if compared.comparison.uptake_compares and not compared.comparison.two_tracers:
            for side, copy in enumerate(self._copies):
                self._observe(copy.GetDisplayNode(), lambda side=side: self._share_window(side))
        self._sites = [self._outline(side, _SITE_COLOR) for side in (BASELINE, FOLLOW_UP)]
        self._show_carried_references(compared)
        self._confine(compared)
        # It stands at one point of the world, which is other tissue in each scan.
        self._crosshair_mode = self._crosshair().GetCrosshairMode()
        self._crosshair().SetCrosshairMode(self._crosshair().NoCrosshair)

    def clear(self) -> None:
        self._observers.clear()
        if self.compared is not None:
            confining.release(self._scene)
            for plane, tags in PAIRS.items():  # Slicer logs an error on opening a scene with a turned view
                self._view(tags[FOLLOW_UP]).SetOrientation(plane)
            self._crosshair().SetCrosshairMode(self._crosshair_mode)
        for helper in (*self._copies, *self._sites, *self._carried):
            remove_helper(helper)
        self.compared, self._copies, self._sites, self._carried = None, [], [], []

    def go_to(self, change: Change | None) -> None:
        """A scan without a contour of the lesion gets a ring at its site. None stands for the middle of the body."""
        assert self.compared is not None
        places = self.compared.places(change)
        radius_mm = _SITE_VOXELS * volumes.grid_of(self._copies[BASELINE]).voxel_mm
        contoured = (change.baseline, change.follow_up) if change else (True, True)
        for site, place, has_contour in zip(self._sites, places, contoured, strict=True):
            ring = vtk.vtkSphereSource(center=tuple(place), radius=radius_mm, theta_resolution=32, phi_resolution=32)
            site.SetPolyDataConnection(ring.GetOutputPort())
            site.SetDisplayVisibility(not has_contour)
        self._jump(places)

    def _jump(self, places: list[np.ndarray]) -> None:
        """Each scan to its own point: a small lesion may lie a few slices from where the registration has it."""
        for tags in PAIRS.values():
            _center(self._view(tags[BASELINE]), places[BASELINE])
            self._linking = True
            _center(self._view(tags[FOLLOW_UP]), places[FOLLOW_UP])
            self._linking = False

    def _show_carried_references(self, compared: Compared) -> None:
        scan = compared.scans[FOLLOW_UP]
        for kind, point in compared.comparison.follow_up.reference_points.items():
            if kind not in scan.found.reference_points:
                outline = self._outline(FOLLOW_UP, references.COLORS[kind])
                outline.SetAndObservePolyData(references.region_surface(kind, np.array(point), scan.pet))
                outline.SetAndObserveTransformNodeID(scan.frame.GetTransformNodeID())
                self._carried.append(outline)

    def _outline(self, side: int, color: tuple[float, float, float]) -> Node:
        outline = references.add_outline(self._scene, color)
        for tags in PAIRS.values():
            outline.GetDisplayNode().AddViewNodeID(self._view(tags[side]).GetID())
        return outline

    def _crosshair(self) -> Node:
        return self._scene.GetFirstNodeByClass("vtkMRMLCrosshairNode")

    def _observe(self, node: Node, listener: Any) -> None:
        self._observers.add(node, vtk.vtkCommand.ModifiedEvent, listener)

    def _copy(self, pet: Node, side: int) -> Node:
        """It shares the PET's voxels, and has a window of its own."""
        name = (_("Baseline"), _("Follow-up"))[side]
        copy = add_helper(self._scene, "vtkMRMLScalarVolumeNode", name, "vtkMRMLScalarVolumeDisplayNode")
        copy.CopyOrientation(pet)
        copy.SetAndObserveImageData(pet.GetImageData())
        copy.SetAndObserveTransformNodeID(pet.GetTransformNodeID())
        moved = pet.TransformModifiedEvent
        self._observers.add(pet, moved, lambda: copy.SetAndObserveTransformNodeID(pet.GetTransformNodeID()))
        copy.SetVoxelValueUnits(pet.GetVoxelValueUnits())
        display.set_window(copy, 0, display.pet_top(pet), INVERTED_GREY)
        return copy

    def _share_window(self, side: int) -> None:
        window, other = display.window_of(self._copies[side]), self._copies[1 - side]
        if not np.allclose(window, display.window_of(other), rtol=1e-9, atol=0):
            display.set_window(other, *window)

    def _link(self, tags: tuple[str, str], side: int) -> None:
        if self._linking or self.compared is None:
            return
        source, target = self._view(tags[side]), self._view(tags[1 - side])
        center = display.world_point(source, np.divide(source.GetDimensions()[:2], 2))
        try:
            moved = self.compared.across(center + _ARM_MM * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]), side)
        except InputError:  # far outside the body, a warp has no inverse
            return
        self._linking = True
        try:
            with slicer.util.NodeModify(target):
                if side == BASELINE:  # its planes lead, and stay square to the scan
                    pose = slicer.util.arrayFromVTKMatrix(source.GetSliceToRAS())
                    pose[:3, :3] = polar((moved[1:4] - moved[4:]).T)[0] @ pose[:3, :3]
                    slicer.util.updateVTKMatrixFromArray(target.GetSliceToRAS(), pose)
                pixel_mm = source.GetFieldOfView()[0] / source.GetDimensions()[0]
                target.SetFieldOfView(*np.multiply(target.GetDimensions()[:2], pixel_mm), target.GetFieldOfView()[2])
                _center(target, moved[0])
        finally:
            self._linking = False

    def _confine(self, compared: Compared) -> None:
        """One scan's contours would pass for the other's."""
        views = [{tags[side] for tags in PAIRS.values()} for side in (BASELINE, FOLLOW_UP)]
        barred = {
            node: views[1 - side]
            for side, scan in enumerate(compared.scans)
            for node in (contours.find_node(scan.pet, scan.pet), *self._references.marks_of(scan.pet))
        }
        confining.confine(self._scene, lambda node: barred.get(node, views[0] | views[1]))

    def _view(self, tag: str) -> Node:
        return self._scene.GetSingletonNode(tag, "vtkMRMLSliceNode")


def _center(view: Node, world_ras: np.ndarray) -> None:
    with slicer.util.NodeModify(view):
        view.SetXYZOrigin(0, 0, 0)
        for row, value in enumerate(world_ras.tolist()):
            view.GetSliceToRAS().SetElement(row, 3, value)
        view.UpdateMatrices()
