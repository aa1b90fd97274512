"""A search of the whole body: from nodes to the detector, and from its result to segments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..errors import InputError
from ..image.grid import Volume, ras_to_lps
from ..lesion.prompts import Click
from ..wholebody.delineate import on_pet_grid
from ..wholebody.options import Progress, unreported
from ..wholebody.result import Detection
from . import contours, lesions, masks, set_aside, studies
from .contouring import Workspace
from .i18n import tr as _
from .lesions import DETECTED_TAG
from .masks import Segment
from .nodes import Node, present
from .recipe import Recipe

SUMMARY_ATTRIBUTE = "PETCTCoSeg.Detection"


class Search:
    """Made and stored on the main thread. :meth:`run` touches no node. ``choices`` are those of ``detect``."""

    def __init__(self, workspace: Workspace, pet: Node, anatomy: Node | None, **choices: Any) -> None:
        workspace.require_engine()
        self._load_study: Callable[[], Any] = workspace.studies.loader(pet, anatomy)
        self._cache, self._pet, self._anatomy, self._choices = workspace.masks, pet, anatomy, choices
        if series := workspace.sources.first_file(pet):
            self._choices = {"dicom_file": series.frames[0].file.path, **choices}
        self._state = studies.state_of(pet, anatomy)

    def run(self, progress: Progress = unreported) -> Detection:
        from ..detecting import detect

        return detect(self._load_study(), progress=progress, **self._choices)

    def store(self, found: Detection) -> None:
        """Replaces an earlier search. Lesions that the reader added, changed or removed stay as they are."""
        pet, anatomy = self._pet, self._anatomy
        if not (present(pet) and present(anatomy or pet)) or self._state != studies.state_of(pet, anatomy):
            raise InputError(_("The images changed during the search. Search again."))
        self._clear_earlier()
        decided = [*lesions.lesions_of(pet), *(spot.lesion for spot in set_aside.spots_of(pet))]
        held = [mask for lesion in decided if lesion.pet and (mask := self._cache.of(lesion.pet, pet))]
        for lesion in found.lesions:
            mask = Volume.of(lesion.pet_mask)
            peak = set_aside.hottest(pet, mask)
            free = set_aside.unclaimed(mask, [other.pet for other in decided], pet, self._cache)
            if free is not None and not any(other.at(ras_to_lps(peak)) for other in held):
                stored = lesions.store(pet, anatomy, Recipe(Click(peak)), replace(lesion, pet_mask=free.to_image()))
                stored.segments[0].vtk.SetTag(DETECTED_TAG, _signature(stored))
        for spot in found.set_aside:
            if not any(other.at(ras_to_lps(spot.peak_ras)) for other in held):
                set_aside.add(pet, on_pet_grid(found.study, spot.region), spot.reason)
        for organ in found.organs:
            place = Segment(set_aside.ensure_node(pet, pet, set_aside.ORGANS_ROLE), organ.name)
            segment = contours.new_segment(place.node, Volume.of(organ.mask), pet)
            segment.SetName(organ.name)
            segment.SetColor([value / 255 for value in organ.color])
            contours.put(place, segment, with_surface=False)
        node = set_aside.ensure_node(pet, pet, set_aside.SET_ASIDE_ROLE)
        node.SetAttribute(SUMMARY_ATTRIBUTE, " ".join((str(found.tracer_call), *found.notes)))
        node.SetAttribute(f"{SUMMARY_ATTRIBUTE}.Sure", "true" if found.tracer_call.sure else "false")

    def _clear_earlier(self) -> None:
        for lesion in lesions.lesions_of(self._pet):
            if lesion.segments[0].tag(DETECTED_TAG) == _signature(lesion):
                lesion.delete()
        for spot in set_aside.spots_of(self._pet):
            if spot.reason != set_aside.REMOVED:
                spot.lesion.delete()
        # Organs may have been edited, so those of an earlier model stay, as a plain segmentation.
        for node in set_aside.nodes_for(self._pet, set_aside.ORGANS_ROLE):
            node.SetNodeReferenceID(set_aside.ORGANS_ROLE, None)


def detect_and_store(workspace: Workspace, pet: Node, anatomy: Node | None, **choices: Any) -> Detection:
    search = Search(workspace, pet, anatomy, **choices)
    found = search.run()
    search.store(found)
    return found


def summary_of(pet: Node) -> tuple[str, bool]:
    """What the last search said of the tracer, and whether it was sure."""
    for node in set_aside.nodes_for(pet, set_aside.SET_ASIDE_ROLE):
        if text := node.GetAttribute(SUMMARY_ATTRIBUTE):
            return text, node.GetAttribute(f"{SUMMARY_ATTRIBUTE}.Sure") == "true"
    return "", True


def _signature(lesion: lesions.StoredLesion) -> str:
    """Changes with the lesion's name or any of its voxels."""
    return " ".join((*map(masks.fingerprint, lesion.segments), lesion.name.replace("|", " ")))
