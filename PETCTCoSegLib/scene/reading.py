"""The reading layout: anatomy, PET and fusion, linked, beside a rotating MIP."""

from typing import Any

import numpy as np
import slicer
import vtk

from . import contours, display, frames, mip, pairing, volumes
from .events import Observers, Signal
from .i18n import tr as _
from .layout import ANATOMY, FUSION, HEADER_RGB, MIP, PET, SLICES, SURFACES
from .masks import Place
from .nodes import Node, add_helper, present, remove_helper

INVERTED_GREY = "vtkMRMLColorTableNodeInvertedGrey"
SOFT_TISSUE_HU, LUNG_HU = (-160, 240), (-1350, 150)


class Reading:
    """Fills the layout's views, which must exist. ``application_logic`` gives their slice logics."""

    def __init__(self, scene: Any, application_logic: Any) -> None:
        self._scene, self._application_logic = scene, application_logic
        self.changed = Signal()
        self._pet: Node = None
        self._anatomy: Node | None = None
        # A volume has one colour table in slices, so the fusion shows a second node on the PET's voxels.
        self._hot: Node = None
        self._colors: Node = None
        self._mip_properties: Node = None
        self._placed: tuple = ()
        self._observers = Observers()

    def shows(self, pet: Node | None, anatomy: Node | None) -> bool:
        return pet is self._pet and anatomy is self._anatomy and (pet is None or present(self._hot))

    def was_set_up_for(self, pet: Node) -> bool:
        """Being in its view does not tell: Slicer puts a newly loaded volume into every view."""
        return self._is_in(PET, pet) and pet.GetDisplayNode().GetColorNodeID() == INVERTED_GREY

    def show(self, pet: Node, anatomy: Node | None, keep_windows: bool = False) -> None:
        self.clear()
        self._pet, self._anatomy = pet, anatomy
        if not keep_windows:
            _set_pet_window(pet)
        if anatomy is not None and not (keep_windows and self._is_in(ANATOMY, anatomy)):
            _set_anatomy_window(anatomy)
        self._add_hot_pet()
        for tag in SLICES:
            layers = display.layers_of(self._slice(tag))
            layers.SetBackgroundVolumeID((pet if tag == PET or anatomy is None else anatomy).GetID())
            layers.SetForegroundVolumeID(self._hot.GetID() if tag in FUSION.values() else None)
            layers.SetForegroundOpacity(0.5 if anatomy else 1.0)
            layers.SetLabelVolumeID(None)
            layers.SetDoPropagateVolumeSelection(False)  # or the next volume loaded would take over all five views
            layers.SetLinkedControl(True)
            layers.SetHotLinkedControl(True)
        self._slice(ANATOMY).SetLayoutLabel(contours.label_for(pet, anatomy or pet))
        for tag in (MIP, SURFACES):
            self._view(tag).SetLayoutColor(*np.divide(HEADER_RGB, 255))  # closing a scene resets it
            self._view(tag).SetBoxVisible(False)
            self._view(tag).SetAxisLabelsVisible(False)
            self._view(tag).SetOrientationMarkerType(self._view(tag).OrientationMarkerTypeCube)
            self._view(tag).SetOrientationMarkerSize(self._view(tag).OrientationMarkerSizeSmall)
        self._view(SURFACES).SetBackgroundColor(0, 0, 0)
        self._view(SURFACES).SetBackgroundColor2(0.1, 0.12, 0.15)
        mip.set_up_view(self._view(MIP))
        self._mip_properties = mip.add_rendering(self._hot, self._view(MIP))
        self._copy_window(pet, self._hot)
        modified = vtk.vtkCommand.ModifiedEvent
        self._observers.add(pet.GetDisplayNode(), modified, lambda: self._copy_window(pet, self._hot))
        self._observers.add(self._hot.GetDisplayNode(), modified, lambda: self._copy_window(self._hot, pet))
        for event in (modified, pet.TransformModifiedEvent, pet.ImageDataModifiedEvent):
            self._observers.add(pet, event, self._place_hot_pet)

    def clear(self) -> None:
        self._observers.clear()
        for node in (self._hot, self._colors, self._mip_properties):
            remove_helper(node)
        self._pet = self._anatomy = self._hot = self._colors = self._mip_properties = None

    def fit(self, mip_aspect: float) -> None:
        """Frame the whole scan. ``mip_aspect`` is the MIP view's width over its height."""
        for tag, orientation in SLICES.items():
            view = self._slice(tag)
            view.SetOrientation(orientation)
            logic = self._application_logic.GetSliceLogic(view)
            logic.FitSliceToVolume(self._anatomy or self._pet, *view.GetDimensions()[:2])
        bounds = np.zeros(6)
        self._hot.GetRASBounds(bounds)
        center, size = (bounds[::2] + bounds[1::2]) / 2, bounds[1::2] - bounds[::2]
        for tag in (MIP, SURFACES):
            self._aim(tag, center, np.array((0, 2 * np.linalg.norm(size), 0)))
            self._camera(tag).SetViewUp(0, 0, 1)
        half_height_mm = 0.52 * max(size[2], max(size[:2]) / mip_aspect)
        self._view(MIP).SetFieldOfView(half_height_mm)  # an orthographic view resets its camera to this
        self._camera(MIP).SetParallelScale(half_height_mm)
        crosshair = self._scene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        crosshair.SetCrosshairMode(crosshair.ShowSmallBasic)
        (self._anatomy or self._hot).GetRASBounds(bounds)  # an MR may cover one thigh of a whole-body PET
        display.jump(self._scene, (bounds[::2] + bounds[1::2]) / 2)

    def look_at(self, place: Place) -> None:
        """Frame a lesion in the 3D view, from the side that the user has chosen."""
        if self._pet is not None:
            direction = np.array(self._camera(SURFACES).GetCamera().GetDirectionOfProjection())
            self._aim(SURFACES, place.world_ras, -3.3 * place.radius_mm * direction)

    def hottest_under(self, renderer: Any, xy: tuple[int, int]) -> np.ndarray | None:
        """The world point that a pixel of the MIP shows."""
        if self._hot is None:
            return None
        return mip.hottest_along(volumes.volume_of(self._hot), *mip.ray_under(renderer, xy))

    @property
    def rotating(self) -> bool:
        view = self._view(MIP)
        return view is not None and view.GetAnimationMode() == view.Spin

    def rotate(self, wanted: bool) -> None:
        if view := self._view(MIP):
            view.SetAnimationMode(view.Spin if wanted else view.Off)

    def _add_hot_pet(self) -> None:
        self._colors = add_helper(self._scene, "vtkMRMLColorTableNode", "PET hot")
        level = np.linspace(0, 1, 256)[:, None]
        # Black through red to yellow. White, blended with the anatomy, would look like cold grey.
        hot = np.clip(level * (2, 2, 1) - (0, 1, 0.8), 0, 1)
        display.set_colors(self._colors, np.hstack([hot, np.ones_like(level)]))
        name = _("Fused {name}").format(name=self._pet.GetName())  # a search by the PET's name must find the PET
        self._hot = add_helper(self._scene, "vtkMRMLScalarVolumeNode", name, "vtkMRMLScalarVolumeDisplayNode")
        display.set_window(self._hot, *display.window_of(self._pet), self._colors.GetID())
        self._placed = ()
        self._place_hot_pet()

    def _place_hot_pet(self) -> None:
        """In world coordinates, since volume rendering cannot follow a non-linear transform."""
        pet, hot = self._pet, self._hot
        if not volumes.is_scan(pet):
            return
        hot.SetVoxelValueUnits(pet.GetVoxelValueUnits())
        state = (volumes.stamp(pet), volumes.ijk_to_ras(pet).tobytes(), frames.relation(pet, None))
        if state != self._placed:
            self._placed = state
            with slicer.util.NodeModify(hot):
                hot.CopyOrientation(pet)
                hot.SetAndObserveImageData(pet.GetImageData())
                hot.SetAndObserveTransformNodeID(pet.GetTransformNodeID())
                hot.HardenTransform()

    def _copy_window(self, source: Node, target: Node) -> None:
        low, high = display.window_of(source)
        if not np.allclose((low, high), display.window_of(target), rtol=1e-9, atol=0):
            display.set_window(target, low, high)
        mip.set_window(self._mip_properties, low, high)
        self.changed.emit()

    def _aim(self, tag: str, center: np.ndarray, offset_mm: np.ndarray) -> None:
        camera = self._camera(tag)
        camera.SetFocalPoint(*center)
        camera.SetPosition(*(center + offset_mm))
        camera.ResetClippingRange()

    def _is_in(self, tag: str, volume: Node) -> bool:
        return display.layers_of(self._slice(tag)).GetBackgroundVolumeID() == volume.GetID()

    def _slice(self, tag: str) -> Node:
        return self._scene.GetSingletonNode(tag, "vtkMRMLSliceNode")

    def _view(self, tag: str) -> Node:
        return self._scene.GetSingletonNode(tag, "vtkMRMLViewNode")

    def _camera(self, tag: str) -> Node:
        return self._scene.GetSingletonNode(tag, "vtkMRMLCameraNode")


def _set_anatomy_window(anatomy: Node) -> None:
    anatomy.CreateDefaultDisplayNodes()
    is_ct = pairing.modality(anatomy) == "CT"
    low, high = SOFT_TISSUE_HU if is_ct else np.percentile(volumes.sparse_values(anatomy), (0.5, 99.5))
    display.set_window(anatomy, low, high, "vtkMRMLColorTableNodeGrey")


def _set_pet_window(pet: Node) -> None:
    pet.CreateDefaultDisplayNodes()
    display.set_window(pet, 0, display.pet_top(pet), INVERTED_GREY)
