"""All that is needed to make a contour again, and its stored form (docs/slicer.md describes it)."""

import itertools
import json
from dataclasses import Field, asdict, dataclass, field, fields, replace

import numpy as np

from ..errors import InputError
from ..lesion.prompts import Click, Point, Prompt, Spheres, as_point
from ..lesion.settings import METHODS, Settings, require_choice
from . import volumes
from .i18n import tr as _
from .masks import Segment
from .nodes import Node

FORMAT = 1
AVOID_ROLE = "PETCTCoSeg.Avoid"


@dataclass(frozen=True)
class Recipe:
    """Points are RAS in the PET node's own frame. Without a prompt it holds the options for the next lesion."""

    prompt: Prompt | None = None
    include: tuple[Point, ...] = ()
    exclude: tuple[Point, ...] = ()
    method: str = METHODS[0]
    settings: Settings = field(default_factory=Settings)
    avoid: tuple[Segment, ...] = ()

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)

    def uses(self, option: Field) -> bool:
        """Whether a setting has any effect. One that is named after a choice counts only when that is chosen."""
        choosers = [each for each in fields(Settings) if option.name in each.metadata.get("choices", ())]
        chosen = all(getattr(self.settings, each.name) == option.name for each in choosers)
        return chosen and option.metadata["method"] in (None, self.method)

    def for_next_lesion(self) -> "Recipe":
        """Keeps the method and its settings, but nothing that was fitted to this lesion."""
        settings = replace(self.settings, looseness=Settings.looseness, split=Settings.split)
        return Recipe(method=self.method, settings=settings, avoid=self.avoid)


def seed_of(prompt: Prompt) -> Point:
    return prompt.ras if isinstance(prompt, Click) else prompt.center_ras


def with_seed(prompt: Prompt, ras: Point) -> Prompt:
    return Click(ras) if isinstance(prompt, Click) else replace(prompt, center_ras=ras)


def to_text(recipe: Recipe, pet: Node, owner: Node) -> str:
    """Node IDs change when scenes are merged, so ``owner``, the node that keeps the text, refers to avoided nodes."""
    prompt = recipe.prompt
    stored = {
        "format": FORMAT,
        "prompt": prompt and {"kind": "click" if isinstance(prompt, Click) else "spheres", **asdict(prompt)},
        "include": recipe.include,
        "exclude": recipe.exclude,
        "method": recipe.method,
        "settings": asdict(recipe.settings),
        "avoid": [{"role": _role_for(segment.node, owner), "segment": segment.id} for segment in recipe.avoid],
        "pet_size": pet.GetImageData().GetDimensions(),
        "pet_ijk_to_ras": volumes.ijk_to_ras(pet)[:3].tolist(),
    }
    return to_tag(stored)


def to_tag(value: object) -> str:
    """JSON that a segment's tag can hold: segmentation files separate tags with a bar."""
    return json.dumps(value, separators=(",", ":"), default=float).replace("|", "\\u007c")


def from_text(text: str, pet: Node, owner: Node) -> Recipe:
    try:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise InputError(_("These prompts were saved by a later release of PETCTCoSeg. Update the extension."))
        return _from_format_1(stored, pet, owner)
    except (json.JSONDecodeError, KeyError, TypeError, np.linalg.LinAlgError) as error:
        raise InputError(_("The saved prompts are damaged ({error}). Click again.").format(error=error)) from error


def _from_format_1(stored: dict, pet: Node, owner: Node) -> Recipe:
    if tuple(stored["pet_size"]) != pet.GetImageData().GetDimensions():
        raise InputError(_("The PET was resampled after these prompts were placed. Click again."))
    then, now = np.vstack([stored["pet_ijk_to_ras"], (0, 0, 0, 1)]), volumes.ijk_to_ras(pet)

    def in_place(values: list[float]) -> Point:
        """Hardening a transform moves the PET's frame; a point stays with its voxel."""
        point = as_point(values, "A saved point")
        if np.allclose(then, now, atol=1e-4):
            return point
        return as_point(now[:3] @ np.linalg.solve(then, (*point, 1)), "A saved point")

    prompt = None
    if stored["prompt"] is not None:
        given = dict(stored["prompt"])
        prompt = {"click": Click, "spheres": Spheres}[given.pop("kind")](**given)
        prompt = with_seed(prompt, in_place(list(seed_of(prompt))))
    return Recipe(
        prompt,
        tuple(map(in_place, stored["include"])),
        tuple(map(in_place, stored["exclude"])),
        stored["method"],
        Settings(**stored["settings"]),
        tuple(Segment(owner.GetNodeReference(item["role"]), item["segment"]) for item in stored["avoid"]),
    )


def _role_for(node: Node | None, owner: Node) -> str:
    if node is None:
        return AVOID_ROLE
    # A role is never given out twice, so that a deleted node's place is not taken by another.
    used = int(owner.GetAttribute(AVOID_ROLE) or 0)
    for number in itertools.count(1):
        role = f"{AVOID_ROLE}{number}"
        if number > used:
            owner.SetAttribute(AVOID_ROLE, str(number))
            owner.SetNodeReferenceID(role, node.GetID())
            break
        if owner.GetNodeReference(role) is node:
            break
    return role
