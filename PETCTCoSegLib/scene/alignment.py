"""How a PET lies against its CT or MR, and the transform nodes that registration puts it under.

Each registration is a node of its own that remembers what the PET was under before, so that it can be taken back.
"""

from collections.abc import Iterator
from enum import Enum, auto

import vtk

from ..errors import InputError
from .events import Signal
from .i18n import tr as _
from .nodes import Node, nodes_of
from .sources import Sources, series_frame

PET_ROLE, ANATOMY_ROLE, BEFORE_ROLE = "PETCTCoSeg.PET", "PETCTCoSeg.Anatomy", "PETCTCoSeg.Before"
TRIED_ROLE = "PETCTCoSeg.Tried"
SUMMARY, SET_ASIDE = "PETCTCoSeg.Summary", "PETCTCoSeg.SetAside"


class State(Enum):
    OTHER_PATIENT = auto()
    UNREGISTERED = auto()
    REGISTERED = auto()
    BY_USER = auto()
    AS_LOADED = auto()


class Alignments:
    def __init__(self, sources: Sources, changed: Signal) -> None:
        self._sources, self._changed = sources, changed

    def state(self, pet: Node, anatomy: Node) -> State:
        """Any two scans may stand for the PET and the anatomy."""
        sources = self._sources
        if sources.differ_in_patient(pet, anatomy):
            return State.OTHER_PATIENT
        if registration_of(pet, anatomy):
            return State.REGISTERED
        if _before_registration(parent_of(pet), pet) is not parent_of(anatomy):
            return State.BY_USER
        if not sources.differ_in_frame(pet, anatomy):
            return State.AS_LOADED
        return State.BY_USER if sources.was_moved(pet) or sources.was_moved(anatomy) else State.UNREGISTERED

    def describe(self, pet: Node, anatomy: Node) -> str:
        state = self.state(pet, anatomy)
        if state is State.REGISTERED:
            summaries = [node.GetAttribute(SUMMARY) for node in _chain(parent_of(pet)) if _is_of(node, pet)]
            return " ".join([*filter(None, reversed(summaries)), _("Check the overlay.")])
        return {
            State.OTHER_PATIENT: _("The PET and the CT or MR are of different patients. Choose one patient's scans."),
            State.UNREGISTERED: _(
                "The PET and the CT or MR are in different frames of reference, and are not registered. "
                "Contours have to wait for that, unless you choose no CT or MR."
            ),
            State.BY_USER: _("An image was moved in another module, and is taken as it now lies. Check the overlay."),
            State.AS_LOADED: _("The images are taken as they were loaded. Register them only if the overlay is off."),
        }[state]

    def why_not_use(self, pet: Node, anatomy: Node | None) -> str:
        if anatomy is None or self.state(pet, anatomy) not in (State.OTHER_PATIENT, State.UNREGISTERED):
            return ""
        return self.describe(pet, anatomy)

    def is_due(self, pet: Node, anatomy: Node | None) -> bool:
        """Registration is tried unasked only once for a pair, so that Cancel and Undo hold."""
        return anatomy is not None and not _was_tried(pet, anatomy) and self.state(pet, anatomy) is State.UNREGISTERED

    def select(self, pet: Node, anatomy: Node | None) -> None:
        """A registration to an MR must not pull the PET off its CT: it is set aside while another image is in use."""
        if anatomy is None or registration_of(pet, anatomy):
            return
        old = parent_of(pet)
        new = _before_registration(old, pet)
        if new is not old:
            assert old is not None
            old.SetAttribute(SET_ASIDE, "1")
        if waiting := _set_aside(pet, anatomy):
            waiting.RemoveAttribute(SET_ASIDE)
            new = waiting
        if new is not old:
            self._put_under(pet, new)

    def apply(self, pet: Node, anatomy: Node, nodes: list[Node], under: Node | None, summary: str) -> None:
        """Put the PET under new transform nodes, of which the last acts first."""
        before = parent_of(pet)
        for node in nodes:
            node.SetNodeReferenceID(PET_ROLE, pet.GetID())
            node.SetNodeReferenceID(ANATOMY_ROLE, anatomy.GetID())
            node.SetNodeReferenceID(BEFORE_ROLE, before and before.GetID())
            node.SetAndObserveTransformNodeID(under and under.GetID())
            under = node
        nodes[-1].SetAttribute(SUMMARY, summary)
        mark_tried(pet, anatomy)
        self._put_under(pet, nodes[-1])

    def undo(self, pet: Node) -> None:
        node = parent_of(pet)
        if node is None or not _is_of(node, pet):
            raise InputError(_("There is no registration to undo."))
        before = node.GetNodeReference(BEFORE_ROLE)
        spent = [each for each in _chain(node) if _is_of(each, pet) and each not in _chain(before)]
        self._put_under(pet, before)
        for each in spent:
            pet.GetScene().RemoveNode(each)

    def _put_under(self, pet: Node, transform: Node | None) -> None:
        series_frame(pet).SetAndObserveTransformNodeID(transform and transform.GetID())
        self._changed.emit(pet)


def parent_of(scan: Node) -> Node | None:
    return series_frame(scan).GetParentTransformNode()


def registration_of(pet: Node, anatomy: Node) -> Node | None:
    node = parent_of(pet)
    return node if node is not None and _is_of(node, pet, anatomy) else None


def is_unmoved(pet: Node) -> bool:
    """Whether its latest registration only records that the images' own coordinates are right."""
    node, matrix = parent_of(pet), vtk.vtkMatrix4x4()
    return bool(node and node.IsLinear() and node.GetMatrixTransformToParent(matrix) and matrix.IsIdentity())


def is_set_aside(pet: Node, anatomy: Node) -> bool:
    """Whether the PET now lies as another CT or MR needs it, and not as this one does."""
    if registration_of(pet, anatomy):
        return False
    return _before_registration(parent_of(pet), pet) is not parent_of(pet) or bool(_set_aside(pet, anatomy))


def mark_tried(pet: Node, anatomy: Node) -> None:
    if not _was_tried(pet, anatomy):
        pet.AddNodeReferenceID(TRIED_ROLE, anatomy.GetID())


def _was_tried(pet: Node, anatomy: Node) -> bool:
    return bool(pet.HasNodeReferenceID(TRIED_ROLE, anatomy.GetID()))


def _set_aside(pet: Node, anatomy: Node) -> Node | None:
    """Not one from before the user put the PET under a transform of their own."""
    base = _before_registration(parent_of(pet), pet)
    for node in reversed(nodes_of(pet.GetScene(), "vtkMRMLTransformNode")):
        if node.GetAttribute(SET_ASIDE) and _is_of(node, pet, anatomy) and _before_registration(node, pet) is base:
            return node
    return None


def _is_of(transform: Node, pet: Node, anatomy: Node | None = None) -> bool:
    return transform.GetNodeReference(PET_ROLE) is pet and anatomy in (None, transform.GetNodeReference(ANATOMY_ROLE))


def _before_registration(transform: Node | None, pet: Node) -> Node | None:
    while transform is not None and _is_of(transform, pet):
        transform = transform.GetNodeReference(BEFORE_ROLE)
    return transform


def _chain(transform: Node | None) -> Iterator[Node]:
    while transform is not None:
        yield transform
        transform = transform.GetParentTransformNode()
