"""The console's verbs for figures, comparisons and reports."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..image.uptake import SuvInputs
from ..lesion.prompts import Point
from ..measure.patient import Measurements
from . import references, scan_facts, volumes
from .contouring import Workspace
from .dicom_logic import DicomLogic
from .figure_tables import FigureTables
from .i18n import tr as _
from .measuring import Measuring
from .nodes import Node

if TYPE_CHECKING:
    from ..followup.comparison import Comparison


class MeasureLogic(DicomLogic):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.measuring = Measuring(workspace)
        self.tables = FigureTables(self.measuring)

    def close(self) -> None:
        self.tables.close()
        self.measuring.close()

    def quantify(self, pet: Node) -> Measurements:
        """The figures of the PET's lesions as they now are, with its references."""
        self.prepare(pet)
        return self.measuring.scan(pet).in_world()

    def table(self, pet: Node) -> Node:
        """The table node of the lesions, up to date. It is made at the first call, and then follows every edit."""
        self.prepare(pet)
        return self.tables.table(pet, "lesions")

    def totals_table(self, pet: Node) -> Node:
        """Likewise, of the patient's totals."""
        self.prepare(pet)
        return self.tables.table(pet, "totals")

    def set_reference(self, pet: Node, kind: str, ras: Point | None) -> None:
        """Place the "liver" or the "blood_pool" point. None removes it."""
        self.prepare(pet)
        references.require_kind(kind)
        if ras is None:
            self.measuring.references.remove(pet, kind)
        else:
            self.measuring.place_reference(pet, kind, ras)

    def references(self, pet: Node) -> dict[str, Point]:
        volumes.require_scan(pet, _("PET"))
        return references.points_in(pet, None)

    def set_patient(self, pet: Node, stated: SuvInputs) -> None:
        """Weight, height, sex, dose and times that no header gives, for SUL and PERCIST. No voxel changes."""
        self.prepare(pet)
        self.measuring.study_of(pet)  # reads the headers, which have the last word
        scan_facts.state(pet, stated)

    def compare(
        self,
        baseline: Node,
        follow_up: Node,
        *,
        register: str = "locally-affine",
        tracers: tuple[str | None, str | None] = (None, None),
    ) -> "Comparison":
        """Of two PETs with their lesions and references. Neither is moved."""
        from .follow_up import Request, compare_task

        return compare_task(self.measuring, Request(baseline, follow_up, register, tracers)).run().in_world()

    def save_report(
        self,
        of: "Node | Measurements | Comparison",
        folder: str | os.PathLike[str],
        *,
        identify: bool = False,
        case: str = "",
        overwrite: bool = False,
    ) -> tuple[Path, ...]:
        """Of a PET node, or of what ``quantify`` or ``compare`` returned. The report's path comes first."""
        from ..followup.comparison import Comparison
        from .reports import Subject, report_task

        if isinstance(of, Measurements | Comparison):
            subject = Subject(of)
        elif volumes.is_scan(of):
            subject = Subject(self.quantify(of), (of,))
        else:
            raise InputError(_("Give a PET node, or what quantify() or compare() returns."))
        self.workspace.require_engine()
        return report_task(subject, folder, identify, case, overwrite).run()
