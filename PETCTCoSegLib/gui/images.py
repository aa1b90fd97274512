"""The selectors of the PET and of its CT or MR."""

from typing import Any

from slicer.i18n import tr as _

from ..scene.choice import ImageChoice
from ..scene.session import Session
from .widgets import Deferred, enable_unless, load_ui, quiet


class ImageSelectors:
    def __init__(self, session: Session, layout: Any) -> None:
        self._session = session
        self.choice = ImageChoice(session)
        self.ui = load_ui("Images", layout)
        for selector, choose in (
            (self.ui.pet_selector, self.choice.choose_pet),
            (self.ui.anatomy_selector, self.choice.choose_anatomy),
        ):
            selector.setMRMLScene(session.workspace.scene)
            # Only the user's own choices: a selector also moves by itself as nodes come and go.
            selector.connect("nodeActivated(vtkMRMLNode*)", choose)
        # Deferred, because a volume is added before it has its image and its name.
        self._settle = Deferred(self._guess, self.ui.form)
        session.workspace.watcher.volume_added.connect(self._settle)
        session.workspace.watcher.volume_removed.connect(self._settle)
        session.changed.connect(self._update)
        self._update()

    def _guess(self) -> None:
        scene = self._session.workspace.scene
        if scene.IsBatchProcessing():
            self._settle()
            return
        self.choice.guess()
        self._update()

    def _update(self) -> None:
        session = self._session
        for selector, node in ((self.ui.pet_selector, session.pet), (self.ui.anatomy_selector, session.anatomy)):
            with quiet(selector):
                selector.setCurrentNode(node)
        enable_unless(self.ui.pet_selector, _("Accept or cancel the preview first.") if session.recipe.prompt else "")
