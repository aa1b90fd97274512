"""A PET's two table nodes, of its lesions and of its totals, which follow every change."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from ..errors import InputError
from ..io.tables import as_text
from ..measure.figures import LESION_FIGURES, PATIENT_FIGURES
from ..measure.lesion import Figures
from ..measure.patient import Measurements
from . import frames
from .events import Observers, Signal
from .i18n import tr as _
from .measuring import Measuring
from .nodes import Node, nodes_of, present
from .stored_names import TABLE_OF, TABLE_RECORD

FORMAT = 1
_CLASS = "vtkMRMLTableNode"


@dataclass(frozen=True)
class _Column:
    name: str
    title: str
    unit: str | None
    """None for text."""
    values: Sequence


class FigureTables:
    """Whoever has an event loop calls :meth:`refresh` soon after ``outdated``. Saving a table does so by itself."""

    def __init__(self, measuring: Measuring) -> None:
        self.outdated = Signal()
        self._measuring, self._scene = measuring, measuring.workspace.scene
        self._written: dict[Node, object] = {}
        self._before_saving = Observers()
        self._waiting: list[Node] = []
        measuring.due.connect(self._outdate)
        measuring.workspace.watcher.closing.connect(self.close)
        measuring.workspace.watcher.imported.connect(self._adopt)
        self._adopt()

    def close(self) -> None:
        self._stop_waiting()
        self._written.clear()

    def table(self, pet: Node, kind: str) -> Node:
        """``kind`` is "lesions" or "totals". The table is made if there is none, and is up to date."""
        self._measuring.scan(pet)
        found = (node for node in self._tables() if node.GetNodeReference(TABLE_OF) is pet and _kind(node) == kind)
        node = next(found, None) or self._new(pet, kind)
        self.refresh()
        return node

    def refresh(self) -> None:
        if self._scene.IsImporting() or self._scene.IsClosing():
            return
        self._stop_waiting()
        self._written = dict.fromkeys(self._tables()) | {
            node: as_of for node, as_of in self._written.items() if present(node)
        }
        for pet in {node.GetNodeReference(TABLE_OF) for node in self._written}:
            self._refresh(pet)

    def _refresh(self, pet: Node | None) -> None:
        scan, problem = None, _("The PET of this table is no longer in the scene.")
        try:
            scan = self._measuring.scan(pet) if present(pet) else None
        except InputError as error:
            problem = str(error)
        state = (scan, frames.relation(scan.frame, None)) if scan else problem
        for node, written in list(self._written.items()):
            if node.GetNodeReference(TABLE_OF) is pet and _kind(node) and written != state:
                self._written[node] = state
                problems = [_Column("warnings", _("Warnings"), None, [problem])]
                _write(node, _COLUMNS[_kind(node)](scan.in_world()) if scan else problems)

    def _tables(self) -> list[Node]:
        """Not the user's clones of them, which have the attribute but no PET."""
        return [node for node in nodes_of(self._scene, _CLASS) if _kind(node) and node.GetNodeReference(TABLE_OF)]

    def _adopt(self) -> None:
        self._written = dict.fromkeys(self._tables())
        self._stop_waiting()
        self._outdate()

    def _outdate(self) -> None:
        if not self._written or self._scene.IsImporting() or self._scene.IsClosing():
            return
        if not self._waiting:
            # Nothing announces that a table is about to be written, but every writer first sets its storage node's
            # file name or clears its URI. An empty URI means none, and makes that a change.
            self._waiting = [storage for node in self._written if (storage := node.GetStorageNode())]
            for storage in self._waiting:
                storage.SetURI("")
                self._before_saving.add(storage, vtk.vtkCommand.ModifiedEvent, self.refresh)
        self.outdated.emit()

    def _stop_waiting(self) -> None:
        self._before_saving.clear()
        while self._waiting:
            self._waiting.pop().SetURI(None)

    def _new(self, pet: Node, kind: str) -> Node:
        name = _("Lesion measurements") if kind == "lesions" else _("Patient measurements")
        node = self._scene.AddNewNodeByClass(_CLASS, self._scene.GenerateUniqueName(name))
        node.SetNodeReferenceID(TABLE_OF, pet.GetID())
        node.SetAttribute(TABLE_RECORD, json.dumps({"format": FORMAT, "kind": kind}))
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetUseFirstColumnAsRowHeader(False)
        node.SetLocked(True)
        node.AddDefaultStorageNode()
        hierarchy = self._scene.GetSubjectHierarchyNode()
        if (pet_item := hierarchy.GetItemByDataNode(pet)) and (item := hierarchy.GetItemByDataNode(node)):
            hierarchy.SetItemParent(item, hierarchy.GetItemParent(pet_item))
        return node


def _kind(node: Node) -> str:
    """Empty for another's table, and for one in a later format."""
    stored = json.loads(node.GetAttribute(TABLE_RECORD) or "{}")
    return stored["kind"] if stored.get("format") == FORMAT else ""


def _of_lesions(found: Measurements) -> list[_Column]:
    return [
        _Column("name", _("Lesion"), None, found.names),
        *_numbers(found, LESION_FIGURES, found.figures),
        *_units(found, len(found.names)),
        _Column("warnings", _("Warnings"), None, [" ".join(warnings) for warnings in found.warnings]),
    ]


def _of_totals(found: Measurements) -> list[_Column]:
    return [
        *_numbers(found, PATIENT_FIGURES, [found.totals]),
        *_units(found, 1),
        _Column("warnings", _("Warnings"), None, [" ".join((*found.study.notes, *found.notes))]),
    ]


_COLUMNS = {"lesions": _of_lesions, "totals": _of_totals}


def _numbers(found: Measurements, keys: Sequence[str], rows: Sequence[Figures]) -> list[_Column]:
    """Without the figures that no row has."""
    columns = ((key, found.describe(key), [row[key] for row in rows]) for key in keys)
    return [
        _Column(key, figure.label, figure.unit, values)
        for key, figure, values in columns
        if values.count(None) < len(values)
    ]


def _units(found: Measurements, rows: int) -> list[_Column]:
    """A saved table has the columns' names, and their titles and units only in a second file."""
    return [
        _Column("pet_units", _("PET units"), None, [found.study.pet_units] * rows),
        _Column("tlg_units", _("TLG units"), None, [found.describe("tlg").unit] * rows),
    ]


def _write(node: Node, columns: list[_Column]) -> None:
    table = vtk.vtkTable()
    for column in columns:
        array = _array(column)
        array.SetName(column.name)
        table.AddColumn(array)
    with slicer.util.NodeModify(node):
        node.RemoveAllColumns()
        node.SetAndObserveTable(table)
        for column in columns:
            node.SetColumnTitle(column.name, column.title)
            node.SetColumnUnitLabel(column.name, column.unit or "")


def _array(column: _Column) -> Any:
    if column.unit is not None:
        return numpy_support.numpy_to_vtk(np.array(column.values, float), deep=True)
    array = vtk.vtkStringArray()
    for text in column.values:
        array.InsertNextValue(as_text(" ".join(text.split())))
    return array
