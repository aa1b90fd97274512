"""Plain warnings about a finished contour."""

from collections.abc import Collection

import numpy as np
from scipy import ndimage

from ..image.grid import Volume
from .features import Guess, uptake_levels
from .images import Images
from .region import Search, equivalent_radius_mm

_LOW_CONTRAST = 2.0
_LEAST_OVERLAP = 0.5
_LARGEST_SHIFT_RADII = 0.4


def warnings_for(images: Images, searches: Collection[Search], masks: list[Volume]) -> tuple[str, ...]:
    """``masks`` are trimmed to their voxels. ``searches`` are all that bounded them."""
    radius_mm = max(equivalent_radius_mm(mask) for mask in masks)
    corners = np.vstack([side.outline_in_work(mask.grid) for side, mask in zip(images.sides, masks, strict=True)])
    grid = images.working_grid(corners, max(radius_mm / 6, float(np.ptp(corners, axis=0).max()) / 48), radius_mm / 2)
    shares = [side.coverage(mask, grid) + np.float32(1e-9) for side, mask in zip(images.sides, masks, strict=True)]
    warnings = []

    solid = np.maximum.reduce(shares) >= 0.5
    if any(
        (np.abs(grid.distance_to(one.center_lps)[solid] - one.outer_mm) < 0.6 * grid.voxel_mm).any() for one in searches
    ):
        warnings.append("The contour touches the search limit, so the lesion may be larger. Widen the outer sphere.")
    for name, side, mask in zip(("PET", images.anatomy_kind), images.sides, masks, strict=False):
        if not side.volume.grid.contains(mask.grid.to_lps([(-1, -1, -1), mask.grid.shape])).all():
            warnings.append(f"The contour reaches the end of the {name} image, so part of the lesion may be missing.")

    background, _, peak = uptake_levels(images.pet.read(grid)[0], Guess(shares[0]))
    if peak < _LOW_CONTRAST * background:
        warnings.append(
            f"The contrast is low: the peak is {peak / background:.1f} times the background. Check the contour."
        )

    if len(shares) == 2:
        overlap = 2 * np.minimum(*shares).sum() / (shares[0].sum() + shares[1].sum())
        shift_mm = float(np.linalg.norm(np.subtract(*map(ndimage.center_of_mass, shares)))) * grid.voxel_mm
        if overlap < _LEAST_OVERLAP or shift_mm > _LARGEST_SHIFT_RADII * radius_mm:
            warnings.append(
                f"The PET and {images.anatomy_kind} contours disagree (Dice {overlap:.2f}, "
                f"centres {shift_mm:.1f} mm apart). The images may be misaligned."
            )
    return tuple(warnings)
