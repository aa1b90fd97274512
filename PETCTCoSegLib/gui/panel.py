"""The module's panel: the images and the views on top, and a page for each task below."""

from collections.abc import Callable
from typing import Any, Protocol

import qt

from ..scene.lesion_list import LesionList
from ..scene.logic import Logic
from .contour_page import ContourPage
from .follow_up_page import FollowUpPage
from .images import ImageSelectors
from .measure_page import MeasurePage
from .organ_page import OrganPage
from .own_marks import OwnMarks
from .preparation import PreparationControls
from .reading import ReadingControls
from .whole_body_page import WholeBodyPage


class Page(Protocol):
    title: str
    widget: Any

    def set_active(self, active: bool) -> None:
        """Only the active page may hold the mouse and the keys."""


PAGES: tuple[Callable[["Panel"], Page], ...] = (ContourPage, WholeBodyPage, MeasurePage, FollowUpPage, OrganPage)


class Panel:
    """Pages find the chosen images in ``session``, the lesions in ``lesions`` and the layout in ``views``."""

    def __init__(self, logic: Logic, layout: Any) -> None:
        self.logic = logic
        self.workspace = workspace = logic.workspace
        self.lesions = LesionList(workspace)
        self.session = self.lesions.session
        self._entered = False
        self.images = ImageSelectors(self.session, layout)
        self.preparing = PreparationControls(self.session, layout)
        self.views = ReadingControls(self.session, layout)
        self.preparing.preparation.registered.connect(self._show_registration)
        self.tabs = qt.QTabWidget()
        self.tabs.tabBarAutoHide = True
        self.pages = [make_page(self) for make_page in PAGES]
        for page in self.pages:
            self.tabs.addTab(page.widget, page.title)
        layout.addWidget(self.tabs)
        self._own_marks = OwnMarks(self.session, logic.measuring.references, self.tabs)
        self.tabs.connect("currentChanged(int)", lambda _index: self._activate_page())
        self.images.choice.recall()
        self.session.changed.connect(self.images.choice.remember)
        workspace.watcher.imported.connect(self.images.choice.recall)

    def enter(self) -> None:
        self._entered = True
        self.images.choice.guess()
        self._activate_page()

    def exit(self) -> None:
        self._entered = False
        self.views.stop()
        self._activate_page()

    def close(self) -> None:
        self.exit()
        self.session.set_images(None, None)
        self.views.reading.clear()

    def _show_registration(self, of_whole_pet: bool) -> None:
        if self._entered and of_whole_pet:
            self.views.show_layout(rotating=False)

    def _activate_page(self) -> None:
        self.preparing.set_active(self._entered)
        for index, page in enumerate(self.pages):
            page.set_active(self._entered and index == self.tabs.currentIndex)
        self._own_marks.set_active(self._entered)
