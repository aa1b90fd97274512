"""What the mouse does in a slice view."""

import math
from dataclasses import replace
from enum import Enum

import numpy as np

from ..lesion.prompts import Click, Point, Prompt, Spheres
from . import display, frames, lesions, volumes
from .i18n import tr as _
from .nodes import Node
from .pointer import Gesture
from .session import Session

GRIP_PX = 7
INNER_VOXELS, OUTER_VOXELS = 1.5, 9.0
SMALLEST_GAP_VOXELS = 0.25


class Tool(Enum):
    CLICK = "click"
    SPHERES = "spheres"
    INCLUDE = "include"
    EXCLUDE = "exclude"


class Tools:
    """``seeding`` is the way to start a lesion; ``correcting`` takes its place while there is a draft."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._seeding = Tool.CLICK
        self._correcting: Tool | None = None
        self._grip = ""
        """What the mouse holds, if anything."""
        session.changed.connect(self._session_changed)

    @property
    def tool(self) -> Tool:
        return self._correcting or self._seeding

    @property
    def prompt(self) -> Prompt | None:
        return self._session.recipe.prompt

    def choose(self, tool: Tool) -> None:
        """Choosing Include or Exclude a second time goes back to seeding."""
        if tool in (Tool.INCLUDE, Tool.EXCLUDE):
            self._correcting = None if tool is self._correcting else tool
        else:
            self._seeding, self._correcting = tool, None
        self._session.tell()

    def hint(self) -> str:
        """What the next click does, and to which lesion."""
        session = self._session
        old = lesions.find(session.pet, session.draft.replaces) if session.pet and session.draft.replaces else None
        return (_("Redoing {name}.").format(name=old.name) + " " if old else "") + self._next_step()

    def _next_step(self) -> str:
        if reason := self._session.why_not_seed():
            return reason
        if self.tool is Tool.INCLUDE:
            return _("Click on tissue that belongs to the lesion.")
        if self.tool is Tool.EXCLUDE:
            return _("Click on tissue that does not belong to the lesion.")
        if isinstance(self.prompt, Spheres):
            return _("Drag the circles: the inner must lie in the lesion, and the outer must hold all of it.")
        if self.prompt is not None:
            return _("Shift+click includes, Ctrl+click excludes. Enter accepts.")
        if self.tool is Tool.SPHERES:
            return _("Click the lesion's centre in a slice view, or drag outward from it.")
        return _("Click a lesion in a slice view.")

    def resize(self, side: str, radius_mm: float) -> None:
        """Set ``inner_mm`` or ``outer_mm``."""
        if isinstance(self.prompt, Spheres):
            self._session.adjust(prompt=self._resized(self.prompt, side, radius_mm))

    def handle(self, view: Node, gesture: Gesture) -> None:
        session, modified = self._session, gesture.shift or gesture.control
        if not (gesture.dragged or gesture.finished):
            self._grip = ""
            session.release()  # if the last drag lost its release to another window
            return
        if gesture.dragged and modified:
            return  # Slicer pans and blends on modified drags
        if self._grip and not session.dragging:
            return  # a key has ended this drag
        if reason := session.why_not_seed() or self._why_not_in(view):
            session.tell(problem=reason)
            return
        start = frames.point_on(session.pet, display.world_point(view, gesture.start_xy))
        if gesture.dragged or (self.tool is Tool.SPHERES and not modified and self._on_a_circle(view, start)):
            self._drag(view, gesture, start)
        elif modified or self._correcting:
            session.correct(start, include=not gesture.control if modified else self.tool is Tool.INCLUDE)
        else:
            display.jump(session.workspace.scene, display.world_point(view, gesture.start_xy))
            session.seed(Click(start) if self.tool is Tool.CLICK else self._spheres_at(start))

    def _drag(self, view: Node, gesture: Gesture, start: Point) -> None:
        session = self._session
        spheres = self.prompt if isinstance(self.prompt, Spheres) else None
        if spheres is None and self.tool is not Tool.SPHERES:
            if gesture.finished:
                session.tell(problem=_("The mouse moved during the click. Click again without dragging."))
            return
        if spheres is None:
            spheres, self._grip = self._spheres_at(start), "new"
        elif not self._grip:
            self._grip = _grip(spheres, start, _reach_mm(view))
        point = frames.point_on(session.pet, display.world_point(view, gesture.xy))
        if self._grip == "center":
            spheres = replace(spheres, center_ras=point)
        elif self._grip == "new":
            outer_mm = max(math.dist(point, start), self._voxel_mm())
            spheres = Spheres(start, outer_mm * INNER_VOXELS / OUTER_VOXELS, outer_mm)
        else:
            spheres = self._resized(spheres, self._grip, math.dist(point, spheres.center_ras))
        session.drag(spheres)
        if gesture.finished:
            session.release()
            if self._grip == "new":
                display.jump(session.workspace.scene, frames.move(start, session.pet, None))

    def _on_a_circle(self, view: Node, point: Point) -> bool:
        """A nudge of a few pixels there means the radius, and must not move the centre as a click would."""
        spheres = self.prompt
        if not isinstance(spheres, Spheres):
            return False
        distance_mm = math.dist(point, spheres.center_ras)
        return min(abs(distance_mm - spheres.inner_mm), abs(distance_mm - spheres.outer_mm)) < _reach_mm(view)

    def _spheres_at(self, center: Point) -> Spheres:
        if isinstance(self.prompt, Spheres):
            return replace(self.prompt, center_ras=center)
        return Spheres(center, INNER_VOXELS * self._voxel_mm(), OUTER_VOXELS * self._voxel_mm())

    def _resized(self, spheres: Spheres, side: str, radius_mm: float) -> Spheres:
        """One sphere pushes the other ahead of it."""
        gap_mm = SMALLEST_GAP_VOXELS * self._voxel_mm()
        if side == "inner_mm":
            inner_mm = max(radius_mm, gap_mm)
            return Spheres(spheres.center_ras, inner_mm, max(spheres.outer_mm, inner_mm + gap_mm))
        outer_mm = max(radius_mm, 2 * gap_mm)
        return Spheres(spheres.center_ras, min(spheres.inner_mm, outer_mm - gap_mm), outer_mm)

    def _voxel_mm(self) -> float:
        return volumes.grid_of(self._session.pet).voxel_mm

    def _why_not_in(self, view: Node) -> str:
        """A click on another patient's scan must not contour this one."""
        layers = display.layers_of(view)
        shown = {layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID()}
        if shown & {node.GetID() for node in (self._session.pet, self._session.anatomy) if node}:
            return ""
        return _("This view shows neither of the chosen images. Show them, or choose the ones that it shows.")

    def _session_changed(self) -> None:
        if self._session.recipe.prompt is None:
            self._correcting = None


def _reach_mm(view: Node) -> float:
    return GRIP_PX * view.GetFieldOfView()[0] / view.GetDimensions()[0]


def _grip(spheres: Spheres, point: Point, reach_mm: float) -> str:
    """What a drag from a point takes hold of: the centre, or else the nearer sphere."""
    distance_mm = math.dist(point, spheres.center_ras)
    if distance_mm < min(reach_mm, spheres.inner_mm / 2):
        return "center"
    return "inner_mm" if distance_mm < np.mean([spheres.inner_mm, spheres.outer_mm]) else "outer_mm"
