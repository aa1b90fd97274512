"""The Segment Editor as a destination: contours are added to its selected segment, under its masking and undo."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..image.grid import Volume, overlap
from ..lesion.result import Lesion
from . import lesions, masks, volumes
from .i18n import tr as _
from .masks import Segment
from .nodes import Node
from .obstacles import Obstacle
from .recipe import to_text
from .session import Draft, Outcome

EFFECT_TAG = "PETCTCoSeg.EffectRecipe"


@dataclass
class EditorDestination:
    """The functions are the editor's own. ``add`` takes a labelmap and the extent of it to use."""

    editor_node: Callable[[], Node]
    blank_labelmap: Callable[[], Any]
    save_for_undo: Callable[[], object]
    add: Callable[[Any, list[int]], object]
    use_pet_contour: bool = False

    def neighbours(self, pet: Node, draft: Draft) -> list[Obstacle]:
        """The other segments that this extension made. The editor's masking settles what happens to the rest."""
        selected = self._selected()
        return [
            Obstacle.of_segment(segment)
            for segment in masks.segments_of(selected.node)
            if segment != selected and (segment.vtk.HasTag(EFFECT_TAG) or segment.vtk.HasTag(lesions.RECIPE_TAG))
        ]

    def accept(self, pet: Node, anatomy: Node | None, draft: Draft, lesion: Lesion, discard_edits: bool) -> Outcome:
        selected = self._selected()
        on_pet = self.use_pet_contour or anatomy is None
        image, mask = (pet, lesion.pet_mask) if on_pet else (anatomy, lesion.anatomy_mask)
        labelmap = self.blank_labelmap()
        canvas = volumes.labelmap_volume(labelmap)
        contour = masks.carry(Volume.of(mask), image, selected.node, canvas.grid)
        in_contour, in_canvas = overlap(contour.grid, canvas.grid)
        if not contour.array[in_contour].any():
            raise InputError(_("The contour lies outside this segmentation. Choose the PET or its CT as the source."))
        canvas.array[in_canvas] = contour.array[in_contour]
        labelmap.Modified()
        first = np.array(labelmap.GetExtent()[::2])
        extent = np.array([(span.start, span.stop - 1) for span in in_canvas[::-1]]) + first[:, None]
        before = _voxel_count(selected)
        self.save_for_undo()
        self.add(labelmap, extent.ravel().tolist())
        if _voxel_count(selected) == before:
            raise InputError(_("Nothing was added: the segment holds this contour already, or the masking bars it."))
        selected.vtk.SetTag(EFFECT_TAG, to_text(draft.recipe, pet, selected.node))
        message = _("The contour is added to {name}.").format(name=selected.name)
        if np.count_nonzero(contour.array[in_contour]) < np.count_nonzero(contour.array):
            message += " " + _("Part of it lies outside this segmentation's grid, and is cut off.")
        return Outcome(message)

    def _selected(self) -> Segment:
        editor = self.editor_node()
        selected = Segment(editor and editor.GetSegmentationNode(), (editor and editor.GetSelectedSegmentID()) or "")
        if not selected.exists:
            raise InputError(_("Add or select a segment first."))
        return selected


def _voxel_count(segment: Segment) -> int:
    mask = masks.read(segment)
    return 0 if mask is None else int(np.count_nonzero(mask.array))
