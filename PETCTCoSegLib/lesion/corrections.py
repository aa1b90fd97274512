"""Changes to any method's contour: points to include or exclude, and tighter or looser."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..image.filters import connected_to, dilate, smooth
from ..image.grid import Grid, Volume, paste, union
from . import network
from .band import outline, soften
from .features import Guess, describe_tissue, describe_uptake
from .images import Images, Side
from .region import Region, Search, equivalent_radius_mm

_EXCLUDE_RADII = 1.0
_WILLINGNESS = 0.4  # log-odds in favour of a change, since the user has asked for one
_VOLUME_RANGE = 1.8  # the loosest contour has this many times the volume, and the tightest this many times less


@dataclass(frozen=True, eq=False)
class Correction:
    """A point in the working frame."""

    point_lps: np.ndarray
    include: bool

    def voxels(self, side: Side) -> Grid:
        """The voxel of an image that holds the point, or all that do where it lies on a face."""
        view = side.volume.grid
        return view.crop(view.box_around(side.point_from_work(self.point_lps), 1e-3 * view.voxel_mm))


@dataclass(frozen=True, eq=False)
class Proposal:
    """What a correction may change, and the features from which a fitted network decides how much of it."""

    region: Region
    contour: np.ndarray
    reachable: np.ndarray
    features: list[np.ndarray]


def loosen(side: Side, mask: Volume, looseness: float) -> Volume:
    """Add or remove voxels in order of their distance from the boundary, so that even a few change gradually."""
    radius_mm = equivalent_radius_mm(mask)
    if looseness == 0 or radius_mm == 0:
        return mask
    mask = side.with_margin(mask.trimmed(), 0.3 * radius_mm + mask.grid.voxel_mm)
    inside = mask.array
    rank = smooth(inside, max(0.1 * radius_mm, 0.6 * mask.grid.voxel_mm) / mask.grid.spacing) + inside
    count = int(np.clip(round(np.count_nonzero(inside) * _VOLUME_RANGE**looseness), 1, np.count_nonzero(rank)))
    return Volume(rank >= np.partition(rank[rank > 0], -count)[-count], mask.grid)


def correct(
    images: Images, masks: list[Volume], corrections: Sequence[Correction], anchor_lps: np.ndarray
) -> list[Volume]:
    """Each contour follows its own image. The anchor, the point of the prompt, counts as included."""
    corrected = []
    for side, mask in zip(images.sides, masks, strict=True):
        seen_by = images.without_anatomy() if side is images.pet else images
        voxels = [correction.voxels(side) for correction in corrections]
        for correction, at_point in zip(corrections, voxels, strict=True):
            if (paste(mask, at_point) != correction.include).any():
                opposed = [other.point_lps for other in corrections if other.include != correction.include]
                mask = _correct_one(
                    seen_by, mask, correction, opposed if correction.include else [*opposed, anchor_lps]
                )
        for correction, at_point in zip(corrections, voxels, strict=True):
            if (paste(mask, at_point) != correction.include).any():
                mask = _change(mask, Volume(np.ones(at_point.shape, bool), at_point), correction.include)
        corrected.append(mask)
    return corrected


def propose(images: Images, mask: Volume, correction: Correction) -> Proposal:
    """``mask`` lies on the last of the images."""
    side, point = images.sides[-1], correction.point_lps
    radius_mm = max(equivalent_radius_mm(mask), mask.grid.voxel_mm)
    corners = side.outline_in_work(mask.trimmed().grid)
    spread_mm = max(0.6 * radius_mm, float(np.linalg.norm(point - corners.mean(axis=0))) - radius_mm)
    span = (
        np.vstack([corners, point + np.vstack([np.eye(3), -np.eye(3)]) * spread_mm]) if correction.include else corners
    )
    spacing_mm = max(radius_mm / 7, float(np.cbrt(np.prod(np.ptp(span, axis=0) + 0.6 * radius_mm))) / 36)
    grid = images.working_grid(span, spacing_mm, 0.3 * radius_mm)
    region = Region.read(images, Search(point, 0, np.inf), grid)
    contour = side.coverage(mask, grid)
    guess = Guess(np.maximum(contour, np.float32(1e-3) * (region.radius_mm == region.radius_mm.min())))

    # The boundary moves into the voxels that are on the same wrong side as the point.
    wrong_side = ~guess.core if correction.include else guess.core
    index = grid.nearest(point)
    depth, footing = ndimage.distance_transform_edt(wrong_side, return_indices=True)
    depth, point_depth = depth.astype(np.float32), np.float32(max(depth[index], 0.7))
    along_boundary = np.sqrt(((footing - footing[:, *index, None, None, None]) ** 2).sum(axis=0), dtype=np.float32)
    distance, radius = region.radius_mm / np.float32(grid.voxel_mm), np.float32(radius_mm / grid.voxel_mm)
    uptake = describe_uptake(region.pet, guess)
    tissue = describe_tissue(region, guess)
    features = [guess.chance, guess.near, guess.far, *uptake, *tissue]
    features += [
        np.arcsinh(length / unit) for length in (distance, depth, along_boundary) for unit in (point_depth, radius)
    ]
    features += [field - field[index] for field in (uptake[1], uptake[2])]
    features += [np.abs(field - smooth(field, 0.7)[index]) for field in (uptake[1], tissue[0])]
    reachable = wrong_side & (distance < 0.7 * radius + 2.5 * point_depth) & ~(region.barred & correction.include)
    return Proposal(region, contour, reachable, features)


def _correct_one(images: Images, mask: Volume, correction: Correction, opposed: list[np.ndarray]) -> Volume:
    proposal = propose(images, mask, correction)
    region, grid = proposal.region, proposal.region.grid
    decide = network.fitted()["include" if correction.include else "exclude"]
    change = network.chance(decide(proposal.features) + _WILLINGNESS)
    change *= proposal.reachable
    if not correction.include:  # however deep the point, most of the lesion stays
        change *= region.radius_mm < _EXCLUDE_RADII * max(equivalent_radius_mm(mask), grid.voxel_mm)
    at_point = region.radius_mm <= max(1.1 * grid.voxel_mm, region.radius_mm.min())
    change[at_point] = 1
    for point in opposed:  # a voxel follows the nearer of two points that disagree
        change[grid.distance_to(point) < region.radius_mm] = 0
    changed = connected_to(change > 0.5, at_point)
    touched = dilate(changed)
    # Joined to the side that grows, so that no gap or rind is left along the old boundary.
    growing = proposal.contour if correction.include else 1 - proposal.contour
    field = np.minimum(growing + change, 1) * touched
    return _change(mask, outline(images.sides[-1], soften(field, grid, 0.7)), correction.include)


def _change(mask: Volume, voxels: Volume, include: bool) -> Volume:
    return union(mask, voxels) if include else Volume(mask.array & ~paste(voxels, mask.grid), mask.grid)
