"""What a contour rested on, so that a later change of the SUV or of the alignment does not go unnoticed."""

import json

import numpy as np

from ..image.grid import Volume
from . import frames, volumes
from .i18n import tr as _
from .nodes import Node
from .recipe import Recipe, to_tag
from .suv_record import record_of

TAG = "PETCTCoSeg.Basis"
_NOTABLE_SHIFT_VOXELS = 0.25


def describe(pet: Node, anatomy: Node | None, recipe: Recipe, pet_mask: Volume) -> str:
    """Places are voxel indices, which stay true when a transform is hardened."""
    fixed = recipe.method == "threshold" and recipe.settings.threshold == "suv"
    stored: dict[str, object] = {"suv": _scale(pet), "fixed_suv": fixed}
    if anatomy is not None:
        middle = volumes.grid_of(pet).to_index(pet_mask.grid.corners().mean(axis=0))
        stored["pet_kji"] = middle.tolist()
        stored["anatomy_kji"] = volumes.grid_of(anatomy).to_index(_on_anatomy(middle, pet, anatomy)).tolist()
    return to_tag(stored)


def changes(text: str, pet: Node, anatomy: Node | None, detected: bool) -> list[str]:
    """Warnings about what is no longer as it was. ``anatomy`` is None if its alignment cannot be judged now."""
    stored, found = json.loads(text or "{}"), []
    if "suv" in stored and stored["suv"] != _scale(pet):
        if stored["fixed_suv"]:
            found.append(_("The SUV has changed since this was contoured at a fixed SUV. Redo it."))
        elif detected:
            found.append(_("The SUV has changed since this was found. Search again."))
    if "pet_kji" in stored and volumes.is_scan(anatomy) and volumes.is_scan(pet):
        then = volumes.grid_of(anatomy).to_lps(stored["anatomy_kji"])
        shift_mm = np.linalg.norm(_on_anatomy(np.array(stored["pet_kji"]), pet, anatomy) - then)
        if shift_mm > _NOTABLE_SHIFT_VOXELS * volumes.grid_of(pet).voxel_mm:
            found.append(_("The PET has moved against the CT or MR since this was contoured. Redo it."))
    return found


def _scale(pet: Node) -> list:
    record = record_of(pet)
    return [volumes.pet_units(pet), record and record.factor]


def _on_anatomy(pet_index: np.ndarray, pet: Node, anatomy: Node) -> np.ndarray:
    return frames.move_lps(volumes.grid_of(pet).to_lps(pet_index), pet, anatomy)
