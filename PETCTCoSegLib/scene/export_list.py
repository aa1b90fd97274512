"""Which segments are exported, and under which names."""

import itertools
import re
from collections.abc import Sequence

from ..image.structure import tg263_name
from . import alignment, contours, lesions, masks
from .contouring import Workspace
from .editor import EFFECT_TAG
from .i18n import tr as _
from .lesions import StoredLesion
from .masks import Segment
from .nodes import Node, nodes_of

_TARGET = re.compile(r"[GCP]TV")


def segments_on(pet: Node, anatomy: Node | None) -> list[Segment]:
    """All in the PET's segmentation nodes, and those that the Segment Editor effect drew on either image."""
    found = [segment for node in contours.contour_nodes(pet) for segment in masks.segments_of(node)]
    for node in nodes_of(pet.GetScene(), "vtkMRMLSegmentationNode"):
        if contours.drawn_on(node) in (pet, anatomy or pet):
            found += [segment for segment in masks.segments_of(node) if segment.vtk.HasTag(EFFECT_TAG)]
    return list(dict.fromkeys(found))


def entries(
    workspace: Workspace, pet: Node, anatomy: Node | None, tg263_names: bool, more: Sequence[Segment]
) -> tuple[list[tuple[str, Segment]], list[str]]:
    """Each segment with its name, and what the user should know."""
    found = lesions.lesions_of(pet)
    names = _tg263_names(found) if tg263_names else {}
    notes = [f"{lesion.name}: {change}" for lesion in found for change in lesion.changes]
    named, target = [], anatomy or pet
    for segment in dict.fromkeys((*segments_on(pet, anatomy), *more)):
        image = contours.image_of(segment.node) or target
        if _is_of_another_patient(workspace, segment, target):
            notes.append(_("{name} was left out: it was drawn on another patient's image.").format(name=segment.name))
        elif image not in (pet, target) and not _is_aligned(workspace, image, target, pet):
            note = _("{name} was left out: it lies on an image that is not aligned with this series.")
            notes.append(note.format(name=segment.name))
        else:
            named.append((names.get(segment, segment.name), segment))
    return named, notes


def _is_of_another_patient(workspace: Workspace, segment: Segment, target: Node) -> bool:
    image = contours.drawn_on(segment.node)
    return image not in (None, target) and workspace.sources.differ_in_patient(image, target)


def _is_aligned(workspace: Workspace, other: Node, target: Node, pet: Node) -> bool:
    if target is pet:
        return not workspace.alignments.why_not_use(pet, other) and not alignment.is_set_aside(pet, other)
    return not workspace.alignments.why_not_use(other, target)


def _tg263_names(found: list[StoredLesion]) -> dict[Segment, str]:
    """Lesion 3 is GTV3 even if Lesion 2 was deleted. A name such as GTVp is kept."""
    stems = {lesion: lesion.name for lesion in found if _TARGET.match(lesion.name)}
    for lesion in found:
        number = re.search(r"\d+$", lesion.name)
        if number and (stem := tg263_name(int(number[0]))) not in stems.values():
            stems.setdefault(lesion, stem)
    free = (stem for stem in map(tg263_name, itertools.count(1)) if stem not in stems.values())
    names = {}
    for lesion in found:
        stem = stems.get(lesion) or next(free)
        for segment in lesion.segments:
            image = contours.image_of(segment.node)
            modality = "PT" if segment is lesion.pet else image and contours.label_for(lesion.pet_volume, image)
            names[segment] = f"{stem}_{modality}1" if modality else stem
    return names
