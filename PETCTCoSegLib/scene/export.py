"""The segments as they now are, as RTSTRUCT and SEG on the original series.

A contour goes onto the pixels that it is shown over, so transforms of either image, hardened or not, are honoured.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..exporting import FORMATS, Export, export_structures
from ..image.grid import Volume
from ..image.structure import Structure
from ..io.staging import require_free, staged_folder
from . import export_list, frames, masks, studies, volumes
from .contouring import Workspace
from .i18n import tr as _
from .jobs import Progress, Task
from .masks import Segment
from .nodes import Node
from .tilt import between_grids

if TYPE_CHECKING:
    from ..io.dicom.stack import Stack


@dataclass(frozen=True)
class ExportOptions:
    margin_mm: float
    tg263_names: bool
    more: tuple[Segment, ...] = ()
    holes: str = "nested"
    overwrite: bool = False


@dataclass(frozen=True, eq=False)
class _Contour:
    name: str
    color: tuple[int, int, int]
    own: Volume
    to_image: sitk.Transform | None
    """From its own frame to the image's, where that is linear."""
    on_image: Volume


def why_not_export(workspace: Workspace, pet: Node, anatomy: Node | None) -> str:
    if reason := workspace.sources.why_no_files(anatomy or pet):
        image = _("PET") if anatomy is None else _("CT or MR")
        return _("The export refers to the original {image}. {reason}").format(image=image, reason=reason)
    return workspace.alignments.why_not_use(pet, anatomy)


def export_task(
    workspace: Workspace, pet: Node, anatomy: Node | None, folder: str | os.PathLike[str], options: ExportOptions
) -> Task:
    """Its result is an :class:`Export`."""
    studies.require_pair(pet, anatomy)
    workspace.alignments.select(pet, anatomy)
    if reason := why_not_export(workspace, pet, anatomy):
        raise InputError(reason)
    if not options.overwrite:
        require_free(folder, [f"{name}.dcm" for name in FORMATS])
    image = anatomy or pet
    files, voxels, contours = workspace.sources.files_of(image), volumes.volume_of(image), []
    entries, notes = export_list.entries(workspace, pet, anatomy, options.tg263_names, options.more)
    for name, segment in entries:
        if (mask := workspace.masks.of(segment)) is None:
            notes.append(_("{name} is empty, and was left out.").format(name=segment.name))
            continue
        red, green, blue = (round(255 * part) for part in segment.vtk.GetColor())
        to_image = frames.to_sitk(segment.node, image, mask.grid) if frames.is_linear(segment.node, image) else None
        on_image = masks.carry(mask, segment.node, image, voxels.grid)
        contours.append(_Contour(name, (red, green, blue), mask, to_image, on_image))
    if not contours:
        raise InputError(" ".join([*notes, _("There is nothing to export. Contour a lesion first.")]))
    workspace.require_exporter()

    def work(progress: Progress) -> Export:
        from ..io.dicom.reading import open_series

        stack = open_series(files)
        structures = list(map(_placer(voxels, stack), contours))
        progress.report()
        with staged_folder(folder, options.overwrite) as stage:
            written = export_structures(structures, stack, stage, margin_mm=options.margin_mm, holes=options.holes)
            progress.commit()  # a cancelled export leaves no file
        return Export(tuple(Path(folder, file.name) for file in written.files), (*notes, *written.warnings))

    return Task(_("Exporting"), work, lambda result: result)


def _placer(voxels: Volume, stack: "Stack") -> Callable[[_Contour], Structure]:
    from ..io.dicom import indexing

    grid = voxels.grid
    on_grid = grid.shape == stack.grid.shape and np.abs(grid.corners() - stack.grid.corners()).max() < 0.1
    regular = indexing.is_regular(stack)
    # Only the voxels can tell a hardened shift from a crop or a resampling that kept the size.
    by_slices = not (on_grid and regular) and indexing.is_reading_of(voxels.array, indexing.read_planes(stack))
    if not (on_grid or by_slices):
        raise InputError(_("The image was cropped or resampled since it was loaded. Choose the original series."))

    def place(contour: _Contour) -> Structure:
        if regular and contour.to_image is not None:
            to_series = sitk.CompositeTransform([between_grids(grid, stack.grid), contour.to_image])
            return Structure(contour.name, contour.own.to_image(), contour.color, to_series)
        mask = contour.on_image
        start = np.rint(grid.to_index(mask.grid.origin)).astype(int)
        box = tuple(map(slice, start.tolist(), (start + mask.grid.shape).tolist()))
        placed = (
            indexing.on_stack_grid(mask.array, box, stack) if by_slices else Volume(mask.array, stack.grid.crop(box))
        )
        return Structure(contour.name, placed.to_image(), contour.color)

    return place
