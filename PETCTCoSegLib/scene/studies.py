"""From volume nodes to the library's study."""

from collections.abc import Callable
from functools import cache

from ..errors import InputError
from ..image.grid import Volume
from ..image.study import Study
from ..loading import load
from . import frames, volumes
from .i18n import tr as _
from .nodes import Node


def state_of(pet: Node, anatomy: Node | None) -> tuple:
    """A value that changes with anything that would change a contour."""
    scans = [node for node in (pet, anatomy) if node is not None]
    return (
        tuple((node.GetID(), volumes.stamp(node), volumes.ijk_to_ras(node).tobytes()) for node in scans),
        volumes.pet_units(pet),
        frames.relation(pet, scans[-1]),
    )


def require_pair(pet: Node, anatomy: Node | None) -> None:
    volumes.require_scan(pet, _("PET"))
    if anatomy is not None:
        volumes.require_scan(anatomy, _("CT or MR"))
    if anatomy is pet:
        raise InputError(_("The PET and the CT or MR are the same volume. Choose another, or none."))


class Studies:
    """Keeps the last study, since a click must not pay for checking the scans. Its images are views of the nodes."""

    def __init__(self, make_ready: Callable[[Node, Node | None], None]) -> None:
        self._make_ready = make_ready
        self._last: tuple[tuple, Callable[[], Study]] | None = None

    def clear(self) -> None:
        self._last = None

    def loader(self, pet: Node, anatomy: Node | None) -> Callable[[], Study]:
        """Reads the nodes now. The function that it returns does the rest, once, on any thread."""
        require_pair(pet, anatomy)
        self._make_ready(pet, anatomy)
        return self.as_they_are(pet, anatomy)

    def as_they_are(self, pet: Node, anatomy: Node | None) -> Callable[[], Study]:
        """Only to get ahead of :meth:`loader`: nothing is converted, and no pair is refused."""
        state = state_of(pet, anatomy)
        if self._last is None or self._last[0] != state:
            self._last = state, _loader(pet, anatomy)
        return self._last[1]


def _loader(pet: Node, anatomy: Node | None) -> Callable[[], Study]:
    uptake, tissue, units = _lend(pet), anatomy and _lend(anatomy), volumes.pet_units(pet)
    register = "none" if frames.same_frame(pet, anatomy or pet) else frames.to_sitk(pet, anatomy, uptake.grid)
    return cache(lambda: load(uptake, tissue, units, register=register))


def _lend(scan: Node) -> Volume:
    """Safe on a thread: the view holds the voxels' array, and VTK frees or resizes no array that another holds."""
    volume = volumes.volume_of(scan)
    volume.array.flags.writeable = False
    return volume
