"""The one way in to every method."""

from collections.abc import Iterable

import SimpleITK as sitk

from ..errors import InputError
from ..image.grid import Grid, ras_to_lps
from ..image.study import Study
from .graphcut import graphcut
from .images import Images
from .prompts import Prompt, Spheres
from .region import Search
from .result import Lesion
from .settings import METHODS, Settings, require_choice


def segment(
    study: Study,
    prompt: Prompt,
    *,
    method: str = "graphcut",
    include: Iterable[Iterable[float]] = (),
    exclude: Iterable[Iterable[float]] = (),
    avoid: Iterable[Lesion | sitk.Image] = (),
    settings: Settings = Settings(),
) -> Lesion:
    require_choice("method", method, METHODS)
    if not isinstance(prompt, Spheres) or method != "graphcut" or include or exclude or avoid:
        raise InputError("Only the graph cut from spheres is available so far.")
    images = Images.of(study)
    search = Search(images.pet.point_in_work(ras_to_lps(prompt.center_ras)), prompt.inner_mm, prompt.outer_mm)
    masks = graphcut(images, search, settings).masks
    stored = [m.trimmed(1).reoriented(Grid.of(i).steps).to_image() for m, i in zip(masks, (study.pet, study.anatomy))]
    return Lesion(stored[0], stored[1] if len(stored) > 1 else None)
