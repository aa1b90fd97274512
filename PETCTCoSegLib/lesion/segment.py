"""The one way in to every method."""

import itertools
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.filters import single_threaded
from ..image.grid import Grid, lps_to_ras, overlap, ras_to_lps
from ..image.study import Study
from .click import search_from_click
from .corrections import Correction, correct, loosen
from .graphcut import graphcut
from .images import Images
from .likelihood import likelihood
from .prompts import Click, Prompt, Spheres, as_point
from .randomwalk import randomwalk
from .record import as_options
from .region import Search
from .result import Contours, Lesion
from .review import warnings_for
from .settings import DEFAULTS, METHODS, Settings, require_choice
from .threshold import threshold

_METHODS: dict[str, Callable[[Images, Search, Settings], Contours]] = dict(
    zip(METHODS, (graphcut, randomwalk, likelihood, threshold), strict=True)
)
_WIDEST_RATIO = 20


@dataclass(frozen=True, eq=False)
class _Uncorrected:
    request: Hashable
    search: Search
    narrowed: Search
    contours: Contours


# A correction starts from the result that it corrects, instead of computing that again.
_last_result: WeakKeyDictionary[Study, _Uncorrected] = WeakKeyDictionary()


@single_threaded
def segment(
    study: Study,
    prompt: Prompt,
    *,
    method: str = "graphcut",
    include: Iterable[Iterable[float]] = (),
    exclude: Iterable[Iterable[float]] = (),
    avoid: Iterable[Lesion | sitk.Image] = (),
    settings: Settings = DEFAULTS,
) -> Lesion:
    """Contour one lesion on PET, and on the CT or MR if there is one.

    All points are RAS millimetres in the PET's frame. ``include`` points end up inside both contours and ``exclude``
    points outside. The contours keep out of everything in ``avoid``: other lesions, or masks in the PET's frame.
    """
    _check_request(study, prompt, method, settings)
    images = Images.of(study, as_lesions(avoid))
    included = [as_point(point, "An include point") for point in include]
    excluded = [as_point(point, "An exclude point") for point in exclude]
    corrections = _corrections(images, included, excluded)

    fingerprints = tuple(one.fingerprint for side in images.sides for one in side.avoided.each)
    request = (prompt, method, replace(settings, looseness=0.0), fingerprints)
    first = _last_result.get(study)
    if first is None or first.request != request or not (corrections or settings.looseness):
        search = _search(images, prompt, settings)
        narrowed = _narrowed(images, search, settings)
        contours = _METHODS[method](images, narrowed, settings)
        first = _last_result[study] = _Uncorrected(request, search, narrowed, contours)

    masks = [
        loosen(side, mask, settings.looseness) for side, mask in zip(images.sides, first.contours.masks, strict=True)
    ]
    if method != "threshold":  # a threshold is reported as what it is, even where the inner sphere is cold
        masks = [first.search.impose(side, mask) for side, mask in zip(images.sides, masks, strict=True)]
    anchor = ras_to_lps(prompt.ras if isinstance(prompt, Click) else prompt.center_ras)
    masks = correct(images, masks, corrections, images.pet.point_in_work(anchor))
    masks = [side.without_avoided(mask).trimmed() for side, mask in zip(images.sides, masks, strict=True)]
    if not masks[0].array.any():
        raise InputError("Nothing is left of the PET contour. Remove an exclude point or a region to avoid.")

    stored = [
        side.with_margin(mask, 1.5 * mask.grid.voxel_mm).reoriented(Grid.of(image).steps).to_image()
        for mask, side, image in zip(masks, images.sides, (study.pet, study.anatomy), strict=False)
    ]
    probability = first.contours.probability
    return Lesion(
        stored[0],
        None if study.anatomy is None else stored[1],
        warnings_for(images, {first.search, first.narrowed}, masks),
        None if probability is None else probability.to_image(),
        as_options(prompt, method, included, excluded, settings),
    )


def as_lesions(avoid: Iterable[Lesion | sitk.Image]) -> list[Lesion]:
    """A bare mask lies in the PET's frame, and bars both contours."""
    items = [avoid] if isinstance(avoid, Lesion | sitk.Image) else list(avoid)
    for item in items:
        if not isinstance(item, Lesion) and not (isinstance(item, sitk.Image) and item.GetDimension() == 3):
            raise InputError(
                f"A region to avoid must be a Lesion or a 3D SimpleITK mask, but is a {type(item).__name__}."
            )
    return [item if isinstance(item, Lesion) else Lesion(item, None) for item in items]


def _check_request(study: Study, prompt: Prompt, method: str, settings: Settings) -> None:
    if not isinstance(study, Study):
        raise InputError(f"The study must be what load() returns, but is a {type(study).__name__}.")
    if not isinstance(prompt, Click | Spheres):
        raise InputError(f"The prompt must be a Click or Spheres, but is {prompt!r}.")
    require_choice("method", method, METHODS)
    if method == "threshold" and settings.threshold == "suv" and study.pet_units != "SUVbw":
        raise InputError(
            f"A fixed SUV threshold needs PET in SUVbw, but its units are {study.pet_units}. "
            "State the units, or use a percentage."
        )


def _search(images: Images, prompt: Prompt, settings: Settings) -> Search:
    if isinstance(prompt, Click):
        return search_from_click(images, locate(images, prompt.ras, "The click"), settings.split)
    center = locate(images, prompt.center_ras, "The spheres' centre")
    pet = images.pet.volume
    around = pet.array[pet.grid.box_around(center, prompt.outer_mm)]
    if around.max() <= 0:
        raise InputError("The PET shows no uptake inside the outer sphere. Check the centre: it is RAS, not LPS.")
    search = Search(images.pet.point_in_work(center), prompt.inner_mm, prompt.outer_mm)
    if settings.split:
        with suppress(InputError):  # a lesion too faint to click has no hot spot to split off
            return replace(search, neighbours=search_from_click(images, center, True).neighbours)
    return search


def _narrowed(images: Images, search: Search, settings: Settings) -> Search:
    """Spheres of very different radii say little about size, so a click at their centre says more."""
    if search.outer_mm > _WIDEST_RATIO * search.inner_mm:
        with suppress(InputError):
            found = search_from_click(images, images.pet.point_from_work(search.center_lps), settings.split)
            return found if found.outer_mm < 1.5 * search.outer_mm else search
    return search


def locate(images: Images, point_ras: Iterable[float], name: str, may_be_avoided: bool = False) -> np.ndarray:
    """A user's point in the PET's frame, once it is known to lie in both images."""
    point_ras = as_point(point_ras, name)
    point = ras_to_lps(point_ras)
    where = f"{name} at RAS ({', '.join(f'{value:g}' for value in point_ras)})"
    for image, side, own in zip(
        ("PET", images.anatomy_kind), images.sides, (point, images.pet.point_in_work(point)), strict=False
    ):
        if not side.volume.grid.contains(own):
            corners = lps_to_ras(side.volume.grid.corners())
            spans = ", ".join(
                f"{axis} {c.min():.0f} to {c.max():.0f}" for axis, c in zip("RAS", corners.T, strict=True)
            )
            raise InputError(f"{where} is outside the {image} image, which spans {spans} mm. Points are RAS, not LPS.")
        if not may_be_avoided and side.avoided.hold(own):
            raise InputError(f"{where} lies in another lesion or in a region to avoid. Move it, or change that region.")
    return point


def _corrections(
    images: Images, include: Iterable[Iterable[float]], exclude: Iterable[Iterable[float]]
) -> list[Correction]:
    def read(points: Iterable[Iterable[float]], wanted: bool) -> list[Correction]:
        name = "An include point" if wanted else "An exclude point"
        return [Correction(images.pet.point_in_work(locate(images, p, name, not wanted)), wanted) for p in points]

    included, excluded = read(include, True), read(exclude, False)
    for side, one, other in itertools.product(images.sides, included, excluded):
        if all(axis.stop > axis.start for axis in overlap(one.voxels(side), other.voxels(side))[0]):
            raise InputError("An include point and an exclude point lie in one voxel. Remove one of them.")
    return included + excluded
