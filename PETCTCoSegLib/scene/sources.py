"""Where a volume came from: its DICOM files, its patient, and its frame of reference."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError
from . import frames, volumes
from .i18n import tr as _
from .nodes import Node

if TYPE_CHECKING:
    from ..io.dicom.series import Series

ACQUISITION_TRANSFORM = "acquisition transform"  # how Slicer names it, in any language
_SAME_POSITION_MM = 0.2
INVENTED_ID = "Patient-"  # how Slicer files a study that has no patient ID


def dicom_attribute(node: Node, name: str, level: str | None = None) -> str:
    """What the subject hierarchy knows of a series, or of its ancestor at a level. It is saved with the scene."""
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    item = hierarchy.GetItemAncestorAtLevel(item, level) if item and level else item
    return hierarchy.GetItemAttribute(item, f"DICOM.{name}") if item else ""


def instance_uids(node: Node) -> list[str]:
    return (node.GetAttribute("DICOM.instanceUIDs") or "").split()


def series_frame(node: Node) -> Node:
    """The node in whose own frame a scan has its true shape.

    Unevenly spaced or tilted slices lie under a transform that belongs to the scan, and aligns nothing.
    """
    parent = node.GetParentTransformNode()
    return parent if parent is not None and ACQUISITION_TRANSFORM in (parent.GetName() or "") else node


class Sources:
    """``file_of_instance`` gives the path for a SOP Instance UID, or nothing, as Slicer's DICOM database does."""

    def __init__(self, file_of_instance: Callable[[str], str]) -> None:
        self._file_of_instance = file_of_instance
        self._first_files: dict[str, Series | None] = {}

    def clear(self) -> None:
        self._first_files.clear()

    def why_no_files(self, node: Node) -> str:
        """Looks for the first file only, to be quick."""
        if not instance_uids(node):
            return _("This image was not loaded from DICOM.")
        return "" if self.first_file(node) else _missing()

    def files_of(self, node: Node) -> list[str]:
        if reason := self.why_no_files(node):
            raise InputError(reason)
        files = [self._file_of_instance(uid) for uid in instance_uids(node)]
        if not all(file and Path(file).is_file() for file in files):
            raise InputError(_missing())
        return files

    def first_file(self, node: Node) -> "Series | None":
        """The header of one file, which speaks for the series."""
        uids = instance_uids(node)
        file = self._file_of_instance(uids[0]) if uids else ""
        if not file or not Path(file).is_file():
            return None
        if file not in self._first_files:
            from ..io.dicom.series import find_series

            try:
                self._first_files[file] = next(iter(find_series([file])), None)
            except InputError:
                return None
        return self._first_files[file]

    def is_pet(self, node: Node) -> bool:
        first = self.first_file(node)
        return (first.modality if first else dicom_attribute(node, "Modality")) == "PT" and bool(instance_uids(node))

    def is_uncorrected(self, pet: Node) -> bool:
        first = self.first_file(pet)
        return first is not None and not first.attenuation_corrected

    def differ_in_patient(self, a: Node, b: Node) -> bool:
        one, other = self.first_file(a), self.first_file(b)
        if one is None or other is None:
            ids = {dicom_attribute(node, "PatientID", "Patient").casefold() for node in (a, b)}
            return sum(bool(each) and not each.startswith(INVENTED_ID.casefold()) for each in ids) > 1
        from ..io.dicom.series import require_one_patient

        try:
            require_one_patient(one, other)
        except InputError:
            return True
        return False

    def differ_in_frame(self, a: Node, b: Node) -> bool:
        return len({self._frame_of_reference(a), self._frame_of_reference(b)} - {""}) > 1

    def was_moved(self, node: Node) -> bool:
        """Whether a scan has left the place that its files give, as by hardening a transform."""
        first = self.first_file(node)
        if first is None:
            return False
        from ..io.dicom import tags

        keyword, grid = "ImagePositionPatient", volumes.grid_of(node)
        stated = [tags.numbers(frame.holder(keyword, "PlanePositionSequence"), keyword) for frame in first.frames]
        ends = frames.move_lps(grid.to_lps([(0, 0, 0), (grid.shape[0] - 1, 0, 0)]), node, series_frame(node))
        distances_mm = [np.linalg.norm(ends - position, axis=1).min() for position in stated if position.size == 3]
        return bool(min(distances_mm, default=0) > _SAME_POSITION_MM)

    def _frame_of_reference(self, node: Node) -> str:
        first = self.first_file(node)
        return first.frame_of_reference if first else dicom_attribute(node, "FrameOfReferenceUID")


def _missing() -> str:
    """Without the node's name, which may hold the patient's, and would reach the log from the console."""
    return _("This image's files are not in the DICOM database. Import them again.")
