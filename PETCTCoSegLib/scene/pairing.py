"""Which volume is the PET, and which CT or MR belongs to it."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from . import volumes
from .nodes import Node, nodes_of
from .sources import dicom_attribute

_DICOM_MODALITIES = {"PT": "PET", "CT": "CT", "MR": "MR"}
_WORDS = {"PET": {"pet", "pt", "suv", "suvbw", "fdg", "psma"}, "CT": {"ct"}, "MR": {"mr", "mri", "t1", "t2"}}
_FINEST_UNNAMED_PET_MM = 2.0
_PET_OR_MR = "PET or MR"


def modality(node: Node) -> str | None:
    """PET, CT or MR: from DICOM, else the units, else the name, else the values. None for anything else."""
    kind = _evidence(node)
    return "MR" if kind == _PET_OR_MR else kind


def guess_pet(
    scene: Any, beside: Node | None = None, is_uncorrected: Callable[[Node], bool] = lambda _pet: False
) -> Node | None:
    """The PET that was loaded last. Of one study, the attenuation-corrected; of one scan, that with known units."""
    kinds = {node: _evidence(node) for node in reversed(_scans(scene))}
    pets = [node for node, kind in kinds.items() if kind == "PET"]
    if not pets and "CT" in kinds.values():
        pets = [node for node, kind in kinds.items() if kind == _PET_OR_MR]  # as a PET resampled to its CT is
    if beside is not None:
        pets = sorted((pet for pet in pets if _may_pair(pet, beside)), key=lambda pet: -round(_overlap(pet, beside), 2))
    if not pets:
        return None
    pets = [pet for pet in pets if _study(pet) == _study(pets[0]) and not is_uncorrected(pet)] or pets
    same_scan = [node for node in pets if _study(node) == _study(pets[0]) and _overlap(node, pets[0]) > 0.99]
    return next((node for node in same_scan if volumes.pet_units(node) != "unknown"), pets[0])


def guess_anatomy(pet: Node) -> Node | None:
    """An overlapping scan of the same study: CT before MR, then the closest in extent, then the newest.

    Failing that, one of the same patient that needs registration.
    """
    ranks = {
        node: (
            _study(node) == _study(pet),
            not _needs_registration(node, pet),
            kind == "CT",
            round(_overlap(node, pet), 2),
            order,
        )
        for order, node in enumerate(_scans(pet.GetScene()))
        if _may_pair(node, pet) and (kind := modality(node)) in ("CT", "MR")
    }
    return max(ranks, key=ranks.__getitem__, default=None)


def _evidence(node: Node) -> str | None:
    if stated := dicom_attribute(node, "Modality"):
        return _DICOM_MODALITIES.get(stated)
    if volumes.pet_units(node) != "unknown":
        return "PET"
    words = set(re.findall(r"t[12]|[a-z]+", (node.GetName() or "").lower()))
    named = [kind for kind, known in _WORDS.items() if words & known]
    if words & {"mask", "label", "labels", "seg", "gtv", "dose", "probability"}:
        return None
    if len(named) == 1:
        return named[0]
    values = volumes.sparse_values(node)
    if -values[values < 0].sum() > 0.1 * values[values > 0].sum() and np.percentile(values, 0.5) < -20:
        return "CT"
    if len(np.unique(values)) < 16:
        return None
    return "PET" if "PET" in named or min(node.GetSpacing()) >= _FINEST_UNNAMED_PET_MM else _PET_OR_MR


def _may_pair(a: Node, b: Node) -> bool:
    return a is not b and ((_study(a) == _study(b) and _overlap(a, b) > 0) or _needs_registration(a, b))


def _needs_registration(a: Node, b: Node) -> bool:
    patients, frames = (
        {dicom_attribute(node, name, level) for node in (a, b)}
        for name, level in (("PatientID", "Patient"), ("FrameOfReferenceUID", None))
    )
    return len(patients) == 1 and len(frames) == 2 and "" not in patients | frames


def _scans(scene: Any) -> list[Node]:
    return [node for node in nodes_of(scene, "vtkMRMLScalarVolumeNode") if volumes.is_scan(node)]


def _study(node: Node) -> int:
    """The node's study in the subject hierarchy, or 0 for a plain file."""
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    return hierarchy.GetItemAncestorAtLevel(item, "Study") if item else 0


def _overlap(a: Node, b: Node) -> float:
    """The intersection of two bounding boxes over their union."""
    bounds = np.zeros((2, 6))
    a.GetRASBounds(bounds[0])
    b.GetRASBounds(bounds[1])
    low, high = bounds[:, ::2], bounds[:, 1::2]
    shared = np.prod(np.maximum(high.min(axis=0) - low.max(axis=0), 0))
    return float(shared / (np.prod(high - low, axis=1).sum() - shared))
