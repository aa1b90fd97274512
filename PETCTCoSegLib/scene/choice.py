"""Which images a session works on: guessed until the user chooses, and remembered with the scene."""

from ..errors import InputError
from . import contours, lesions, pairing, volumes
from .i18n import tr as _
from .nodes import Node
from .recipe import from_text, to_text
from .session import Draft, Session

MODULE = "PETCTCoSeg"


class ImageChoice:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._by_user = False

    def guess(self) -> None:
        """Never changes images that the user chose or is working on."""
        session = self._session
        if session.pet is None:
            self._by_user = False
        elif self._by_user or session.recipe.prompt or lesions.lesions_of(session.pet):
            return
        pet = self._guess_pet()
        session.set_images(pet, _anatomy_for(pet))

    def choose_pet(self, pet: Node | None) -> None:
        if self._usable(pet):
            self._session.set_images(pet, _anatomy_for(pet))

    def choose_anatomy(self, anatomy: Node | None) -> None:
        if self._usable(anatomy):
            self._session.set_images(self._session.pet, anatomy)

    def start_from(self, volume: Node | None) -> None:
        """Pair the images around the one that the Segment Editor works on."""
        session = self._session
        kind = pairing.modality(volume) if volumes.is_scan(volume) else None
        if kind is None or volume in (session.pet, session.anatomy):
            self.guess()
        elif kind == "PET":
            self.choose_pet(volume)
        else:
            self._by_user = True
            session.set_images(self._guess_pet(beside=volume), volume)

    def remember(self) -> None:
        """Write the images, the options and any unaccepted prompts to the scene."""
        session, scene = self._session, self._session.workspace.scene
        if not volumes.is_scan(session.pet) or scene.IsImporting() or scene.IsClosing():
            return
        assert session.pet is not None
        node = self._parameter_node()
        if node is None:
            node = scene.CreateNodeByClass("vtkMRMLScriptedModuleNode")
            node.UnRegister(None)
            node.SetSingletonTag(MODULE)
            node.SetModuleName(MODULE)
            node.SetName(MODULE)
            node = scene.AddNode(node)
        node.SetNodeReferenceID("PET", session.pet.GetID())
        node.SetNodeReferenceID("Anatomy", session.anatomy and session.anatomy.GetID())
        node.SetParameter("Recipe", to_text(session.recipe, session.pet, node))
        node.SetParameter("Replaces", session.draft.replaces or "")

    def recall(self) -> None:
        """Go on from where a reopened scene left off, unless other work is open."""
        session, node = self._session, self._parameter_node()
        pet = node and node.GetNodeReference("PET")
        if node is None or not volumes.is_scan(pet) or session.recipe.prompt:
            self.guess()
            return
        # Read first: each change of the session writes the node again.
        anatomy, text = node.GetNodeReference("Anatomy"), node.GetParameter("Recipe")
        replaces, problem = node.GetParameter("Replaces") or None, ""
        try:
            draft = Draft(from_text(text, pet, node), replaces)
        except InputError as error:
            draft, problem = Draft(), str(error)
        self._by_user = True
        session.set_images(pet, anatomy)
        session.draft = draft
        session.refresh()
        if problem:
            session.tell(problem=problem)

    def _guess_pet(self, beside: Node | None = None) -> Node | None:
        workspace = self._session.workspace
        return pairing.guess_pet(workspace.scene, beside, workspace.sources.is_uncorrected)

    def _usable(self, volume: Node | None) -> bool:
        if volume is not None and not volumes.is_scan(volume):
            self._session.tell(problem=_("{name} holds no grey-value image.").format(name=volume.GetName()))
            return False
        self._by_user = True
        return True

    def _parameter_node(self) -> Node | None:
        return self._session.workspace.scene.GetSingletonNode(MODULE, "vtkMRMLScriptedModuleNode")


def _anatomy_for(pet: Node | None) -> Node | None:
    if pet is None:
        return None
    contoured = [contours.image_of(node) for node in contours.contour_nodes(pet)]
    return next((image for image in contoured if image not in (None, pet)), None) or pairing.guess_anatomy(pet)
