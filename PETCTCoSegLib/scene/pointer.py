"""Clicks and drags of the left mouse button in a view. No event is taken from Slicer's own handling."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import vtk

from .events import Observers
from .nodes import nodes_of

CLICK_TOLERANCE_PX = 4


@dataclass(frozen=True)
class Gesture:
    start_xy: tuple[int, int]
    xy: tuple[int, int]
    shift: bool
    control: bool
    dragged: bool = False
    finished: bool = False


class Pointer:
    """Reports a gesture when it starts, each time it is dragged, and when it ends."""

    def __init__(self, scene: Any, interactor: Any, listener: Callable[[Gesture], None]) -> None:
        self._scene, self._interactor, self._listener = scene, interactor, listener
        self._gesture: Gesture | None = None
        self._observers = Observers()
        events = vtk.vtkCommand
        self._observers.add(interactor, events.LeftButtonPressEvent, self._pressed, priority=2.0)
        self._observers.add(interactor, events.MouseMoveEvent, lambda: self._moved(False), priority=2.0)
        self._observers.add(interactor, events.LeftButtonReleaseEvent, lambda: self._moved(True), priority=2.0)

    def close(self) -> None:
        self._observers.clear()

    def _pressed(self) -> None:
        self._gesture = None
        if not _mouse_is_taken(self._scene):
            xy = self._interactor.GetEventPosition()
            self._gesture = Gesture(
                xy, xy, bool(self._interactor.GetShiftKey()), bool(self._interactor.GetControlKey())
            )
            self._listener(self._gesture)

    def _moved(self, released: bool) -> None:
        if self._gesture is None:
            return
        xy = self._interactor.GetEventPosition()
        dragged = self._gesture.dragged or math.dist(xy, self._gesture.start_xy) > CLICK_TOLERANCE_PX
        gesture = replace(self._gesture, xy=xy, dragged=dragged, finished=released)
        self._gesture = None if released else gesture
        if dragged or released:
            self._listener(gesture)


def _mouse_is_taken(scene: Any) -> bool:
    """Whether the user is placing a markup, adjusting the window, or has the pointer on a markup."""
    interaction = scene.GetFirstNodeByClass("vtkMRMLInteractionNode")
    if interaction and interaction.GetCurrentInteractionMode() != interaction.ViewTransform:
        return True
    displays = [markup.GetDisplayNode() for markup in nodes_of(scene, "vtkMRMLMarkupsNode")]
    return any(display and display.HasActiveComponent() for display in displays)
