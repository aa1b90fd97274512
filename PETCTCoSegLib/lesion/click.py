"""From one click to the place and size of a lesion."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..image.filters import connected_to, dilate, neighbours, smooth
from ..image.grid import Volume, paste
from . import network
from .estimate import PASSES, estimate
from .extent import Outline, Window, describe_outlines, find_peak, outlines
from .images import Images, Side
from .region import Search

_LEAST_CONTRAST = 1.4
_LEAST_SIGNAL_TO_NOISE = 3.0
_LEAST_MERIT = 0.25
_VOID_CONTRAST = 25
_MOST_LITRES = 3.5
SPLIT_DIP = 0.05  # of the lower peak: shallower dips are noise
_RIVAL = 0.4  # a hill outside the outline with this share of its height is another hot spot
_OUTER_PER_REACH = 1.45


def search_from_click(images: Images, click_lps: np.ndarray, split: bool) -> Search:
    """``click_lps`` lies in the PET's frame."""
    peak_lps, chosen = choose_outline(images.pet, click_lps)
    return search_from_outline(images, chosen, peak_lps, split)


def choose_outline(pet: Side, click_lps: np.ndarray) -> tuple[np.ndarray, Outline]:
    """The maximum that a click climbs to, and the likeliest outline among those that hold the click."""
    pet = replace(pet, avoided=pet.avoided.seen_from(click_lps))  # the widest windows take in the whole trunk
    peak_lps, at_click = find_peak(pet, click_lps)
    best = _best_outline(pet, peak_lps, click_lps, at_click)
    # A click in a cold core climbs nowhere, but the rim around it leads to the lesion.
    if best is None and (rim_lps := _rim_around(pet, click_lps, at_click)) is not None:
        peak_lps, best = rim_lps, _best_outline(pet, rim_lps, click_lps, at_click)
    if best is None:
        raise InputError(
            "The click is on background: uptake there does not stand out from its surroundings. "
            "Click on the hot part of the lesion, or draw spheres around a faint one."
        )
    return peak_lps, best


def search_from_outline(images: Images, chosen: Outline, peak_lps: np.ndarray, split: bool) -> Search:
    """Spheres around the outline, then around what they find, so that it matters little where the user clicked."""
    window = chosen.window
    own = paste(chosen.mask, window.grid)
    peak = window.grid.nearest(peak_lps)
    if split:
        territory = _own_hill(window.uptake, window.modes, own, peak)
        own = connected_to(own & territory, peak) if own[peak] else territory & dilate(own)
        height = float(window.uptake[territory].max()) - chosen.background
    else:
        territory, height = own | own.ravel().take(window.modes), chosen.peak - chosen.background
    others = ~territory & (window.uptake.ravel().take(window.modes) > chosen.background + _RIVAL * height)
    rivals = Volume(others, window.grid) if others.any() else None
    center_lps, inner_mm, outer_mm = _spheres_around(Volume(own, window.grid))
    search = Search(images.pet.point_in_work(center_lps), inner_mm, outer_mm, rivals)
    found = estimate(images, search, passes=PASSES[:2])
    grid, on_pet = found.region.grid, found.masks[0]
    if not split and not Volume(dilate(on_pet), grid).at(images.pet.point_in_work(peak_lps)):
        # The outline held two lesions, and the passes went for the one that was not clicked.
        return search_from_outline(images, chosen, peak_lps, split=True)
    if np.count_nonzero(on_pet) * grid.voxel_mm3 > _MOST_LITRES * 1e6:
        raise InputError(
            f"The uptake at the click spreads over more than {_MOST_LITRES} litres, as that of normal organs does. "
            "Click on a spot that stands out, or draw spheres."
        )
    center_lps, inner_mm, outer_mm = _spheres_around(Volume(found.masks[-1], grid))
    pet_reach_mm = float(grid.distance_to(center_lps)[on_pet].max())
    return Search(center_lps, inner_mm, max(outer_mm, 1.15 * pet_reach_mm), rivals)


def _best_outline(pet: Side, peak_lps: np.ndarray, click_lps: np.ndarray, at_click: float) -> Outline | None:
    ladder = list(outlines(pet, peak_lps))
    if not ladder:
        return None
    merits = network.chance(network.fitted()["outline"](describe_outlines(ladder)))
    merits *= [_holds(outline, click_lps, at_click) for outline in ladder]
    best = ladder[int(np.argmax(merits))]
    # The network takes anything in a cold void for the body in air. A body, though, is not hot all through.
    hot_in_void = at_click > max(0.6 * best.peak, _VOID_CONTRAST * best.background)
    return best if merits.max() > (0 if hot_in_void else _LEAST_MERIT) and _stands_out(best) else None


def _stands_out(outline: Outline) -> bool:
    height = outline.peak - outline.background
    return outline.peak > _LEAST_CONTRAST * outline.background and height > _LEAST_SIGNAL_TO_NOISE * outline.noise


def _holds(outline: Outline, click_lps: np.ndarray, at_click: float) -> bool:
    """A click on the warm slope just outside counts too."""
    mask = outline.mask
    beside = mask.array[mask.grid.box_around(click_lps, mask.grid.voxel_mm)].any()
    return bool(mask.at(click_lps) or (beside and at_click > 2 * outline.background))


def _rim_around(pet: Side, click_lps: np.ndarray, at_click: float) -> np.ndarray | None:
    """The hottest point of the nearest wall of uptake that surrounds the click, if there is one."""
    for voxels in (1, 2, 4):
        window = Window.read(pet, click_lps, voxels * pet.volume.grid.voxel_mm)
        k, j, i = index = window.grid.nearest(click_lps)
        if window.filled[index] > 2 * at_click:
            lines = np.zeros(window.grid.shape, bool)
            lines[:, j, i] = lines[k, :, i] = lines[k, j, :] = True
            wall = lines & (window.uptake >= window.filled[index])
            nearest = np.where(wall, window.grid.distance_to(click_lps), np.inf).argmin()
            return find_peak(pet, window.grid.to_lps(np.unravel_index(nearest, wall.shape)))[0]
    return None


def _own_hill(uptake: np.ndarray, mode: np.ndarray, within: np.ndarray, start: tuple[int, ...]) -> np.ndarray:
    """The basin of one maximum, with those that only a ripple separates from it."""
    hill = mode == mode[start]
    while True:
        ripples = []
        for axis in range(3):
            for here, there in (neighbours(axis), neighbours(axis)[::-1]):
                border = hill[here] & ~hill[there] & within[here]
                modes = mode[there][border]
                saddle = np.minimum(uptake[here][border], uptake[there][border])
                lower_peak = np.minimum(uptake.ravel()[modes], uptake[hill].max())
                ripples.append(modes[saddle >= (1 - SPLIT_DIP) * lower_peak])
        joined = np.concatenate(ripples)
        if not joined.size:
            return hill
        hill |= np.isin(mode, joined)


def _spheres_around(mask: Volume) -> tuple[np.ndarray, float, float]:
    mask = mask.trimmed().padded()
    depth = ndimage.distance_transform_edt(mask.array)
    # The middle of the deep part moves smoothly with the mask, but in a curved lesion it can lie outside.
    weights = depth**4
    middle = np.array(ndimage.center_of_mass(weights))
    if depth[tuple(np.rint(middle).astype(int))] < 0.6 * depth.max():
        middle = np.array(np.unravel_index(np.argmax(smooth(depth, 1.0) * mask.array), depth.shape), float)
    center_lps = mask.grid.to_lps(middle)
    voxel_mm = mask.grid.voxel_mm
    reach_mm = float(mask.grid.distance_to(center_lps)[mask.array].max()) + voxel_mm / 2
    return center_lps, 0.5 * (float(depth[mask.grid.nearest(center_lps)]) - 0.5) * voxel_mm, _OUTER_PER_REACH * reach_mm
