"""The study that a PET's lesions are measured on. Unlike one for contouring, it moves and converts nothing."""

from dataclasses import dataclass, replace

from ..errors import InputError
from ..image.grid import Grid, Volume
from ..image.study import Registration, Study
from ..loading import load
from . import alignment, contours, frames, masks, scan_facts, studies, volumes
from .alignment import State
from .contouring import Workspace
from .i18n import tr as _
from .nodes import Node
from .sources import series_frame
from .tilt import true_shape


@dataclass(frozen=True, eq=False)
class Side:
    """A scan in its true shape, before any transform that aligns it: sizes there are the patient's."""

    node: Node
    frame: Node
    volume: Volume

    @staticmethod
    def of(scan: Node) -> "Side":
        frame = series_frame(scan)
        if frames.is_linear(scan, frame):  # a gantry's tilt changes no volume, but uneven slices do
            return Side(scan, scan, volumes.volume_of(scan))
        return Side(scan, frame, true_shape(scan))

    def take(self, mask: Volume, source: Node) -> Volume:
        """A mask of another node's frame in this one. Within one frame, the library does the resampling."""
        if frames.same_frame(source, self.frame):
            return mask
        return masks.carry(mask, source, self.frame, self.volume.grid)


@dataclass(frozen=True, eq=False)
class MeasuredStudy:
    study: Study
    pet: Side
    anatomy: Side | None


def anatomy_of(workspace: Workspace, pet: Node) -> Node | None:
    """The CT or MR with the most contours, of those that the PET is now aligned with."""
    counts = {
        image: node.GetSegmentation().GetNumberOfSegments()
        for node in contours.contour_nodes(pet)
        if (image := contours.image_of(node)) is not pet
        and volumes.is_scan(image)
        and not alignment.is_set_aside(pet, image)
        and not workspace.alignments.why_not_use(pet, image)
    }
    return max(counts, key=counts.__getitem__, default=None)


def state_of(workspace: Workspace, pet: Node, anatomy: Node | None) -> tuple:
    return studies.state_of(pet, anatomy), scan_facts.state_of(pet, workspace.sources)


def read(workspace: Workspace, pet: Node, anatomy: Node | None) -> MeasuredStudy:
    on_pet, other, notes = Side.of(pet), anatomy and Side.of(anatomy), []
    study, units = None, volumes.pet_units(pet)
    if other is not None:
        same = frames.same_frame(on_pet.frame, other.frame)
        way = "none" if same else frames.to_sitk(on_pet.frame, other.frame, Grid.of(on_pet.volume))
        try:
            study = load(on_pet.volume, other.volume, units, register=way)
        except InputError as error:
            other = None
            notes.append(_("The CT or MR is left out. {why}").format(why=error))
    study = study or load(on_pet.volume, None, units)
    if other and workspace.alignments.state(pet, anatomy) is not State.AS_LOADED:
        summary = workspace.alignments.describe(pet, anatomy)
        study = replace(study, registration=Registration(study.pet_to_anatomy, summary))
    if workspace.suv.is_due(pet):
        notes.append(_("The PET's values are not checked against its DICOM files."))
    study = replace(study, notes=(*study.notes, *notes))
    return MeasuredStudy(scan_facts.with_facts(study, pet, other and anatomy, workspace.sources), on_pet, other)
