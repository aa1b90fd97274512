"""The uptake in any segment, for Segment Statistics."""

import logging

from ..errors import InputError
from ..image.grid import Volume
from ..image.study import Study
from ..lesion.result import Lesion
from ..measure.lesion import Figures, measured
from . import pairing, volumes
from .i18n import tr as _
from .masks import Segment
from .measured_study import Side
from .measuring import Measuring
from .nodes import Node, nodes_of


def figures_of(measuring: Measuring, segment: Segment, volume: Node) -> Figures:
    """Nothing for an empty segment, or a volume without grey values. The volume is not converted."""
    segment = _before_hardening(segment)
    mask: Volume | None = measuring.workspace.masks.of(segment) if volumes.is_scan(volume) else None
    if mask is None:
        return {}
    if pairing.modality(volume) == "CT":  # which no study takes for its PET
        side = Side.of(volume)
        study = Study(side.volume)
    else:
        try:
            known = measuring.study_of(volume)
        except InputError as error:
            logging.getLogger(__name__).warning(_("No uptake was measured. {why}").format(why=error))
            return {}
        side, study = known.pet, known.study
    return measured(study, Lesion(side.take(mask, segment.node).to_image(), None)).figures


def _before_hardening(segment: Segment) -> Segment:
    """Segment Statistics hands over a hardened copy of a transformed segmentation. Warping it back would blur it."""
    for node in nodes_of(segment.node.GetScene(), "vtkMRMLSegmentationNode"):
        original = Segment(node, segment.id)
        if segment.node.GetName() == f"_tmp_{node.GetName()}_transformedForSegmentStatistics" and original.exists:
            return original
    return segment
