"""The clinical references, on the PET's own voxels: no smoothing, and no filling of cold cores."""

from ..errors import InputError
from ..image.filters import connected_to
from ..image.grid import Volume
from ..image.resample import sample_mask
from .estimate import PASSES, estimate
from .features import Guess, uptake_levels
from .images import Images
from .modes import basins, hotter_hills
from .network import chance
from .region import Search
from .result import Contours
from .settings import Settings


def threshold(images: Images, search: Search, settings: Settings) -> Contours:
    side = images.pet
    center = side.point_from_work(search.center_lps)
    pet = side.volume.crop(side.volume.grid.box_around(center, search.outer_mm))
    allowed = pet.grid.ball(center, search.outer_mm) & ~side.avoided.on(pet.grid)
    if search.neighbours is not None:
        allowed &= sample_mask(search.neighbours, pet.grid) < 0.5

    # The maximum must be the lesion's own, not that of a hotter organ inside the outer sphere.
    found = estimate(images.without_anatomy(), search, passes=PASSES[:2])
    likely = chance(found.log_odds[0])
    lesion = allowed & (side.bring(found.chance(0), pet.grid) > 0.5)
    lesion[pet.grid.nearest(center)] = allowed[pet.grid.nearest(center)] = True
    maximum = float(pet.array[lesion].max())
    if pet.array[allowed].max() > maximum:
        allowed &= lesion | ~hotter_hills(pet.array, basins(pet.array), maximum)

    if settings.threshold == "suv":
        level = settings.suv
        if level > maximum:
            raise InputError(
                f"No voxel of the lesion reaches SUV {level:g}: its maximum is {maximum:.2f}. Lower the level."
            )
    else:
        adaptive = settings.threshold == "adaptive"
        background = min(uptake_levels(found.region.pet, Guess(likely))[0], maximum) if adaptive else 0.0
        level = min(background + settings.percent / 100 * (maximum - background), maximum)
    mask = Volume(connected_to(allowed & (pet.array >= level), lesion), pet.grid)
    return Contours([images.carry(mask.trimmed(1), side, target) for target in images.sides])
