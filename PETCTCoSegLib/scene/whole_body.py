"""The reader's work on a whole-body scan: search, then remove, restore and add, with the total kept up to date."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InputError
from ..image.grid import paste, volume_ml
from ..lesion.prompts import Click
from ..wholebody.result import Detection
from . import lesions, set_aside, volumes
from .descriptions import Descriptions
from .detection import Search
from .i18n import tr as _
from .jobs import Runner
from .lesion_list import LesionList
from .lesions import StoredLesion
from .nodes import Node
from .session import Outcome
from .set_aside import Spot


@dataclass(frozen=True)
class Row:
    """Measured on the PET's voxels."""

    lesion: StoredLesion
    name: str
    volume_ml: float
    peak: float
    burden: float
    """Volume times mean uptake."""
    warnings: tuple[str, ...]
    voxels: np.ndarray = field(compare=False)
    """One number for each."""


class WholeBody:
    def __init__(self, listed: LesionList) -> None:
        self.session = listed.session
        self.runner = Runner()
        self._cache = listed.session.workspace.masks
        self._searched: Node | None = None
        self._lesion_rows = Descriptions(lambda lesion: self._row(lesion, lesion.name))
        self._spot_rows = Descriptions(lambda lesion: self._row(lesion, Spot(lesion).reason))
        self.session.changed.connect(self._drop_stale_search)

    def why_not_change(self) -> str:
        """Another change would alter what a preview keeps out of."""
        session = self.session
        pending = _("Accept or cancel the preview on the Contour page first.") if session.recipe.prompt else ""
        return session.why_not_seed() or pending or (_("The search is running.") if self.runner.progress else "")

    def search(self, **choices: Any) -> None:
        session = self.session
        try:
            if reason := self.why_not_change():
                raise InputError(reason)
            search = Search(session.workspace, session.pet, session.anatomy, **choices)
        except InputError as error:
            session.tell(problem=str(error))
            return

        def store(found: Detection) -> Outcome:
            search.store(found)
            return Outcome(_("Check each lesion, and what was set aside."))

        self._searched = session.pet
        self.runner.start(
            _("Searching"),
            lambda progress: search.run(progress.report),
            lambda found: session.commit(lambda: store(found)),
            lambda reason: session.tell(problem=reason),
        )
        session.tell()

    def lesion_rows(self) -> list[Row]:
        """By burden, highest first."""
        found = [] if self.session.pet is None else lesions.lesions_of(self.session.pet)
        return sorted(self._lesion_rows.of(found), key=lambda row: -row.burden)

    def set_aside_rows(self) -> list[Row]:
        """What the reader removed comes first, then the rest by burden."""
        spots = [] if self.session.pet is None else set_aside.spots_of(self.session.pet)
        rows = self._spot_rows.of([spot.lesion for spot in spots])
        return sorted(rows, key=lambda row: (row.name != set_aside.REMOVED, -row.burden))

    def total_ml(self) -> float:
        """A voxel that was painted into two lesions counts once."""
        rows = self.lesion_rows()
        if not rows:
            return 0.0
        voxels = np.sort(np.concatenate([row.voxels for row in rows]))
        count = voxels.size - np.count_nonzero(voxels[1:] == voxels[:-1])
        return float(count * volumes.grid_of(self.session.pet).voxel_mm3 / 1000)

    def remove(self, lesion: StoredLesion) -> None:
        def change() -> Outcome:
            name, spot = lesion.name, set_aside.move_aside(lesion)
            return Outcome(_("{name} is set aside.").format(name=name), lambda: self._undo_removal(spot))

        self.session.commit(change)

    def restore(self, spot: StoredLesion) -> None:
        def change() -> Outcome:
            self.session.workspace.require_engine()
            reason, lesion = Spot(spot).reason, set_aside.restore(Spot(spot), self._cache)
            return Outcome(_("Restored as {name}.").format(name=lesion.name), lambda: self._undo(lesion, reason))

        self.session.commit(change)

    def accept_click(self) -> None:
        """On this page a click adds its lesion at once, without a preview."""
        session = self.session
        if session.lesion and isinstance(session.recipe.prompt, Click) and session.draft.replaces is None:
            session.accept()

    def show_only(self, spot: StoredLesion | None) -> None:
        """Outline one of the spots that are set aside, or none."""
        for other in set_aside.spots_of(self.session.pet) if self.session.pet else ():
            segment = other.lesion.segments[0]
            segment.node.GetDisplayNode().SetSegmentVisibility(segment.id, other.lesion == spot)
        if spot is not None:
            spot.segments[0].node.CreateClosedSurfaceRepresentation()

    def set_aside_node(self) -> Node | None:
        spots = set_aside.spots_of(self.session.pet) if self.session.pet else []
        return spots[0].lesion.segments[0].node if spots else None

    def _row(self, lesion: StoredLesion, name: str) -> Row:
        mask = self._cache.of(lesion.pet, lesion.pet_volume) if lesion.pet else None
        if mask is None or not mask.array.any():
            return Row(lesion, name, 0.0, 0.0, 0.0, lesion.warnings, np.zeros(0, np.int64))
        pet, size_ml = volumes.volume_of(lesion.pet_volume), volume_ml(mask)
        uptake = np.nan_to_num(paste(pet, mask.grid)[mask.array])
        indices = np.rint(pet.grid.to_index(mask.grid.origin)).astype(np.int64) + np.argwhere(mask.array)
        peak, burden = float(uptake.max()), size_ml * float(uptake.mean())
        return Row(lesion, name, size_ml, peak, burden, lesion.warnings, indices @ (2**40, 2**20, 1))

    def _undo_removal(self, spot: Spot) -> None:
        _require_present(spot.lesion)
        set_aside.restore(spot, self._cache)

    def _undo(self, lesion: StoredLesion, reason: str) -> None:
        _require_present(lesion)
        set_aside.move_aside(lesion, reason)

    def _drop_stale_search(self) -> None:
        if self.session.pet is not self._searched:
            self.runner.drop()
            self._searched = None


def _require_present(lesion: StoredLesion) -> None:
    if not all(segment.exists for segment in lesion.segments):
        raise InputError(_("This cannot be undone: the segment is no longer there."))
