"""Several lesions of one study, none overwriting another."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.filters import single_threaded
from ..image.grid import Grid, Volume, lps_to_ras, ras_to_lps
from ..image.study import Study
from .click import SPLIT_DIP, choose_outline
from .extent import Window
from .features import background_uptake
from .images import Images
from .modes import ripples
from .prompts import Click, Prompt, Request, Spheres, as_point
from .result import Lesion
from .segment import as_lesions, locate, segment
from .settings import DEFAULTS, Settings

MAX_LESIONS = 1000
_MOST_WINDOW_VOXELS = 200


def segment_all(
    study: Study,
    prompts: Iterable[Prompt | Request],
    *,
    method: str = "graphcut",
    avoid: Iterable[Lesion | sitk.Image] = (),
    settings: Settings = DEFAULTS,
) -> list[Lesion]:
    """One lesion for each prompt. Each keeps out of the earlier ones, and leaves the later ones their seeds."""
    requests = [prompt if isinstance(prompt, Request) else Request(prompt) for prompt in prompts]
    if len(requests) > MAX_LESIONS:
        raise InputError(f"There are {len(requests)} prompts, and the limit is {MAX_LESIONS}.")
    pet = Volume.of(study.pet)
    avoided = as_lesions(avoid)
    balls = np.reshape([np.append(*_center_and_radius(request.prompt)) for request in requests], (-1, 4))
    lesions: list[Lesion] = []
    for number, request in enumerate(requests, start=1):

        def contour(seeds: Sequence[Volume], chosen: Settings, request: Request = request) -> Lesion:
            barred = [*avoided, *lesions, *(seed.to_image() for seed in seeds)]
            include, exclude = request.include, request.exclude
            return segment(
                study, request.prompt, method=method, include=include, exclude=exclude, avoid=barred, settings=chosen
            )

        try:
            lesion = contour([], settings)
            near = [requests[number + index].prompt for index in _near(lesion, balls[number:])]
            later = [_seed(pet, prompt) for prompt in near if _takes(study, lesion, prompt)]
            # Two prompts in one hot region: the user means two lesions.
            lesions.append(contour(later, replace(settings, split=True)) if later else lesion)
        except InputError as error:
            raise InputError(f"Lesion {number}: {error}" if len(requests) > 1 else str(error)) from error
    return lesions


@single_threaded
def hot_spots(study: Study, center_ras: Iterable[float], radius_mm: float) -> list[Click]:
    """A click on each separate hot spot in a ball, hottest first: all voxels climb to a maximum (Potesil et al.)."""
    ball = Spheres(as_point(center_ras, "The region's centre"), radius_mm / 2, radius_mm)
    images = Images.of(study)
    pet, center = images.pet, locate(images, ball.center_ras, "The region's centre")
    spacing_mm = max(pet.volume.grid.voxel_mm, 2 * radius_mm / _MOST_WINDOW_VOXELS)
    window = Window.read(pet, center, spacing_mm, radius_mm + 3 * spacing_mm)
    within = window.grid.ball(center, radius_mm) & window.seen
    within[window.grid.nearest(center)] = True
    uptake = window.uptake.ravel()
    modes = np.setdiff1d(window.modes[within], ripples(window.uptake, window.modes, SPLIT_DIP))
    modes = modes[within.ravel()[modes] & (uptake[modes] > 2 * background_uptake(window.uptake[within]))]
    clicks: list[Click] = []
    claimed: list[Volume] = []
    for mode in modes[np.argsort(-uptake[modes], kind="stable")]:
        point = window.grid.to_lps(np.unravel_index(mode, window.grid.shape))
        if any(mask.at(point) for mask in claimed):
            continue
        try:
            mask = choose_outline(pet, point)[1].mask
        except InputError:
            continue  # a ripple of the background
        if not any(mask.at(ras_to_lps(click.ras)) for click in clicks):
            clicks.append(Click(as_point(lps_to_ras(point), "A hot spot")))
            claimed.append(mask)
    return clicks


def _center_and_radius(prompt: Prompt) -> tuple[np.ndarray, float]:
    return (
        (ras_to_lps(prompt.ras), 0.0) if isinstance(prompt, Click) else (ras_to_lps(prompt.center_ras), prompt.inner_mm)
    )


def _near(lesion: Lesion, balls: np.ndarray) -> list[int]:
    """Which balls, each a centre and a radius, either contour could reach. The two are never far apart."""
    low, high = Grid.of(lesion.pet_mask).bounds()
    size_mm = max(
        np.ptp(Grid.of(mask).bounds(), axis=0).max()
        for mask in (lesion.pet_mask, lesion.anatomy_mask)
        if mask is not None
    )
    gaps_mm = np.maximum(low - balls[:, :3], balls[:, :3] - high).max(axis=1)
    return np.flatnonzero(gaps_mm <= balls[:, 3] + size_mm).tolist()


def _takes(study: Study, lesion: Lesion, prompt: Prompt) -> bool:
    """Whether a lesion reaches into another prompt's seed."""
    center, radius_mm = _center_and_radius(prompt)
    for image, point in ((lesion.pet_mask, center), (lesion.anatomy_mask, study.pet_to_anatomy.TransformPoint(center))):
        if image is not None:
            mask = Volume.of(image)
            near = mask.crop(mask.grid.box_around(point, radius_mm))
            if mask.at(point) or near.array[near.grid.ball(point, radius_mm)].any():
                return True
    return False


def _seed(pet: Volume, prompt: Prompt) -> Volume:
    center, radius_mm = _center_and_radius(prompt)
    radius_mm += pet.grid.spacing.max()
    grid = pet.grid.crop(pet.grid.box_around(center, radius_mm))
    return Volume(grid.ball(center, radius_mm), grid)
