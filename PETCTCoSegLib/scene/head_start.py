"""Does in the background what the first click would wait for: checking the scans, and importing the engine."""

from importlib import import_module
from importlib.util import find_spec

from . import studies
from .contouring import Workspace
from .jobs import Progress, Runner
from .nodes import Node

_ENGINE_PACKAGES = ("maxflow", "threadpoolctl")


class HeadStart:
    """It changes no node, installs nothing and reports nothing: the click meets any problem again."""

    def __init__(self, workspace: Workspace) -> None:
        self.runner = Runner()
        self._studies = workspace.studies
        self._state: tuple = ()

    def take(self, pet: Node, anatomy: Node | None) -> None:
        state = studies.state_of(pet, anatomy)
        if state == self._state:
            return
        self._state, load_study = state, self._studies.as_they_are(pet, anatomy)

        def work(progress: Progress) -> None:
            load_study()
            progress.report()
            if all(map(find_spec, _ENGINE_PACKAGES)):
                import_module("..lesion.several", __package__)

        self.runner.start("", work, lambda _nothing: None, lambda _reason: None)
