"""A search of the whole body: from nodes to the detector, and from its result to segments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..errors import InputError
from ..image.grid import Volume, ras_to_lps
from ..lesion.prompts import Click, Point
from ..lesion.result import Lesion
from ..wholebody.delineate import on_pet_grid
from ..wholebody.options import Progress, unreported
from ..wholebody.result import Detection
from . import contours, gathering, lesions, masks, set_aside, studies
from .contouring import Workspace
from .i18n import tr as _
from .lesions import DETECTED_TAG, StoredLesion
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
        earlier, kept, removed = self._earlier()
        held = [mask for lesion in (*kept, *removed) if lesion.pet and (mask := self._cache.of(lesion.pet, pet))]
        taken = [lesion.pet for lesion in (*kept, *removed)]

        def is_free(point: Point) -> bool:
            return not any(mask.at(ras_to_lps(point)) for mask in held)

        # All that can be refused comes before the first change.
        new = []
        for lesion in found.lesions:
            mask = Volume.of(lesion.pet_mask)
            peak, free = set_aside.hottest(pet, mask), set_aside.unclaimed(mask, taken, pet, self._cache)
            if free is not None and is_free(peak):
                new.append((peak, replace(lesion, pet_mask=free.to_image())))
        lesions.require_room(len(kept) + len(new))
        spots = [
            (on_pet_grid(found.study, spot.region), spot.reason) for spot in found.set_aside if is_free(spot.peak_ras)
        ]
        self._replace(earlier, new, spots)
        self._store_organs(found)
        node = set_aside.ensure_node(pet, pet, set_aside.SET_ASIDE_ROLE)
        node.SetAttribute(SUMMARY_ATTRIBUTE, " ".join((str(found.tracer_call), *found.notes)))
        node.SetAttribute(f"{SUMMARY_ATTRIBUTE}.Sure", "true" if found.tracer_call.sure else "false")

    def _earlier(self) -> tuple[list[StoredLesion], list[StoredLesion], list[StoredLesion]]:
        """What the last search left untouched, the reader's lesions, and those that the reader removed."""
        untouched: list[StoredLesion] = []
        kept: list[StoredLesion] = []
        removed: list[StoredLesion] = []
        for lesion in lesions.lesions_of(self._pet):
            (untouched if lesion.segments[0].tag(DETECTED_TAG) == _signature(lesion) else kept).append(lesion)
        for spot in set_aside.spots_of(self._pet):
            (removed if spot.reason == set_aside.REMOVED else untouched).append(spot.lesion)
        return untouched, kept, removed

    def _replace(
        self, earlier: list[StoredLesion], new: list[tuple[Point, Lesion]], spots: list[tuple[Volume, str]]
    ) -> None:
        pet, anatomy = self._pet, self._anatomy
        if new:
            contours.ensure_node(pet, pet)
        if any(lesion.anatomy_mask is not None for _peak, lesion in new):
            contours.ensure_node(pet, anatomy)
        set_aside.ensure_node(pet, pet, set_aside.SET_ASIDE_ROLE)
        nodes = [*contours.contour_nodes(pet), *set_aside.nodes_for(pet, set_aside.SET_ASIDE_ROLE)]
        # In two steps: told of both at once, the slice views' selectors would hide a new segment.
        with contours.changing(nodes):
            for old in earlier:
                old.delete()
        with contours.changing(nodes):
            for peak, lesion in new:
                stored = lesions.store(pet, anatomy, Recipe(Click(peak)), lesion)
                stored.segments[0].vtk.SetTag(DETECTED_TAG, _signature(stored))
            for mask, reason in spots:
                set_aside.add(pet, mask, reason)
        for node in nodes:
            gathering.gather(node)

    def _store_organs(self, found: Detection) -> None:
        """Organs may have been edited, so those of an earlier model stay, as a plain segmentation."""
        pet = self._pet
        for node in set_aside.nodes_for(pet, set_aside.ORGANS_ROLE):
            node.SetNodeReferenceID(set_aside.ORGANS_ROLE, None)
        for organ in found.organs:
            place = Segment(set_aside.ensure_node(pet, pet, set_aside.ORGANS_ROLE), organ.name)
            segment = contours.new_segment(place.node, Volume.of(organ.mask), pet)
            segment.SetName(organ.name)
            segment.SetColor([value / 255 for value in organ.color])
            contours.put(place, segment, with_surface=False)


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


def _signature(lesion: StoredLesion) -> str:
    """Changes with the lesion's name or any of its voxels."""
    return " ".join((*map(masks.fingerprint, lesion.segments), lesion.name.replace("|", " ")))
