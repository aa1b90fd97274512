"""Organ recovery on nodes. Each run adds nodes of its own, so no segment is ever overwritten."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk
import slicer

from ..errors import InputError
from ..image.checks import guess_anatomy_kind
from ..image.grid import Grid, Volume, paste
from ..image.resample import on_lattice
from . import contours, masks, transform_nodes, volumes
from .contouring import Workspace
from .i18n import tr as _
from .jobs import Progress, Task
from .masks import Segment
from .nodes import Node, present

if TYPE_CHECKING:
    from ..registration.template.recovery import Organ

Source = Node | Segment
"""A CT, a volume or label map that holds a mask, or a segment."""

_MARGIN_SHARE = 0.3


@dataclass(frozen=True)
class StoredOrgan:
    whole: Segment
    lesions: Segment
    partial: Segment
    transform: Node
    """Under it, the template lies on the patient."""
    volume_ml: float
    lesion_volume_ml: float
    diseased_fraction: float
    warnings: tuple[str, ...]

    @property
    def segmentation(self) -> Node:
        return self.whole.node


def recover(workspace: Workspace, patient: Any, template: Any, threshold_hu: float | None = None) -> StoredOrgan:
    """Each of the two is a volume node, or a pair of a segmentation node and a segment's name or ID."""
    patient, template = (masks.find_segment(one) if isinstance(one, tuple) else one for one in (patient, template))
    return task(workspace, patient, template, threshold_hu).run()


def task(workspace: Workspace, patient: Source, template: Source, threshold_hu: float | None) -> Task:
    """Its result is a :class:`StoredOrgan`."""
    inputs = [(role, _image(source, role)) for role, source in ((_("patient"), patient), (_("template"), template))]
    if patient == template:
        raise InputError(_("The patient and the template are the same. Choose a healthy subject as the template."))
    workspace.require_engine()
    from ..organs import aerated_lungs, recover_organ

    state = _state(patient)
    finding, fitting = _("Finding the lungs"), _("Fitting the template")

    def work(progress: Progress) -> Organ:
        found = []
        for index, (role, image) in enumerate(inputs):
            progress.report(0.25 * index, finding)
            try:
                found.append(aerated_lungs(image, threshold_hu) if _in_hu(image) else image)
            except InputError as error:
                raise InputError(f"{role.capitalize()}: {error}") from error
        return recover_organ(found[0], found[1], progress=lambda done: progress.report(0.5 + done / 2, fitting))

    def finish(organ: Organ) -> StoredOrgan:
        if _state(patient) != state:
            raise InputError(_("The patient's image or segment was changed or deleted meanwhile. Start again."))
        return _store(organ, patient)

    return Task(finding, work, finish)


def _state(source: Source) -> tuple:
    if isinstance(source, Segment):
        return (
            (masks.fingerprint(source), masks.reference_grid(source.node).corners().tobytes()) if source.exists else ()
        )
    return (volumes.stamp(source), volumes.ijk_to_ras(source).tobytes()) if present(source) else ()


def _store(organ: Organ, patient: Source) -> StoredOrgan:
    from ..measure.organ_picture import LESION_COLOR, ORGAN_COLOR

    frame = _node(patient)
    scene, grid = frame.GetScene(), organ.grid
    name = scene.GenerateUniqueName(_("Organ from {name}").format(name=frame.GetName()))
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    node.SetAndObserveTransformNodeID(frame.GetTransformNodeID())
    if not isinstance(patient, Segment):
        node.SetNodeReferenceID(contours.IMAGE_ROLE, frame.GetID())  # so that it follows the image's transforms
    geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(volumes.empty_labelmap(grid, grid))
    node.GetSegmentation().SetConversionParameter("Reference image geometry", geometry)
    whole, lesions, partial = (Segment(node, segment_id) for segment_id in ("Whole", "Recovered", "Partial"))
    for place, title, crop, color in (
        (whole, _("Whole organ"), "mask", ORGAN_COLOR),
        (lesions, _("Recovered"), "lesions", LESION_COLOR),
        (partial, _("Partial mask"), "partial", (130, 210, 130)),
    ):
        segment = contours.new_segment(node, organ.crops[crop].trimmed(), node)
        segment.SetName(title)
        segment.SetColor(*np.divide(color, 255))
        contours.put(place, segment, with_surface=False)
    node.GetDisplayNode().SetSegmentOpacity2DFill(whole.id, 0)
    node.GetDisplayNode().SetSegmentVisibility(partial.id, False)
    name = _("Template to {name}").format(name=frame.GetName())
    transform = transform_nodes.add_composite(scene, name, organ.transform)
    transform.SetAndObserveTransformNodeID(frame.GetTransformNodeID())
    figures = organ.volume_ml, organ.lesion_volume_ml, organ.diseased_fraction
    return StoredOrgan(whole, lesions, partial, transform, *figures, organ.warnings)


def _node(source: Source) -> Node:
    return source.node if isinstance(source, Segment) else source


def _in_hu(image: sitk.Image) -> bool:
    return guess_anatomy_kind(image) == "CT"


def _image(source: Source, role: str) -> sitk.Image:
    """A copy, in the node's own frame."""
    if isinstance(source, Segment) and source.exists:
        mask = masks.read(source)
        if mask is None:
            raise InputError(_("The {role}'s segment is empty. Paint it, or choose another.").format(role=role))
        return _with_room(mask, masks.reference_grid(source.node)).to_image()
    if isinstance(source, slicer.vtkMRMLScalarVolumeNode) and present(source):
        voxels = source.GetImageData()
        if voxels is not None and voxels.GetNumberOfPoints() and voxels.GetNumberOfScalarComponents() == 1:
            return volumes.volume_of(source).to_image()
    raise InputError(_("Choose a CT, a mask or a segment for the {role}.").format(role=role))


def _with_room(mask: Volume, reference: Grid) -> Volume:
    """A segment is stored cropped, but the organ reaches beyond it."""
    if on_lattice(mask.grid, reference):
        on_reference = paste(mask, reference)
        if np.count_nonzero(on_reference) == np.count_nonzero(mask.array):
            return Volume(on_reference, reference)
    return mask.padded(np.ceil(_MARGIN_SHARE * np.array(mask.grid.shape)).astype(int))
