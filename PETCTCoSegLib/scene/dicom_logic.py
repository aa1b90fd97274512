"""The console's verbs for the way from the scanner to the planning system."""

import logging
import os
from collections.abc import Iterable

from ..exporting import Export
from ..image.uptake import SuvInputs
from ..lesion.prompts import Point
from . import alignment, export, frames, registering, studies, suv_record
from .contouring import Workspace
from .masks import Place, Segment, find_segment
from .nodes import Node
from .suv_record import SuvRecord


class DicomLogic:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def prepare(self, pet: Node, anatomy: Node | None = None) -> None:
        """Convert to SUV, and register different frames of reference, unless that was done or undone before."""
        studies.require_pair(pet, anatomy)
        self.workspace.suv.settle(pet)
        self.workspace.alignments.select(pet, anatomy)
        if self.workspace.alignments.is_due(pet, anatomy):
            self.register(pet, anatomy)
            logging.getLogger(__name__).warning(self.alignment(pet, anatomy))

    def suv(self, pet: Node, entered: SuvInputs | None = None, *, discard_edits: bool = False) -> SuvRecord | None:
        """How the PET got its units; None for a plain file. ``entered`` replaces all that was entered before."""
        self.prepare(pet)
        if entered is not None:
            self.workspace.suv.task(pet, entered, discard_edits).run()
        return suv_record.record_of(pet)

    def register(self, pet: Node, anatomy: Node, method: str = registering.METHODS[0]) -> Node:
        """Put the PET under a new transform node, and return that. A failure raises, and moves nothing."""
        self.prepare(pet)
        registering.whole_images(self.workspace.alignments, pet, anatomy, method).run()
        return alignment.parent_of(pet)

    def align_lesion(self, pet: Node, anatomy: Node, center_ras: Point, radius_mm: float) -> Node:
        """As :meth:`register`, but only around the lesion that the PET shows in this ball."""
        studies.require_pair(pet, anatomy)
        center_on_pet = frames.point_on(pet, center_ras)
        self.prepare(pet, anatomy)
        place = Place(frames.move(center_on_pet, pet, None), radius_mm)
        registering.around_lesion(self.workspace.alignments, pet, anatomy, place).run()
        return alignment.parent_of(pet)

    def undo_registration(self, pet: Node) -> None:
        self.workspace.alignments.undo(pet)

    def alignment(self, pet: Node, anatomy: Node) -> str:
        """How the two images are aligned, in words."""
        studies.require_pair(pet, anatomy)
        return self.workspace.alignments.describe(pet, anatomy)

    def export(
        self,
        pet: Node,
        anatomy: Node | None,
        folder: str | os.PathLike[str],
        *,
        margin_mm: float = 0.0,
        tg263_names: bool = True,
        more: Iterable[tuple[Node, str] | Segment] = (),
        holes: str = "nested",
        overwrite: bool = False,
    ) -> Export:
        """Write RTSTRUCT and SEG on the anatomy's series, or else on the PET's. ``more`` adds other segments."""
        options = export.ExportOptions(margin_mm, tg263_names, tuple(map(find_segment, more)), holes, overwrite)
        return export.export_task(self.workspace, pet, anatomy, folder, options).run()
