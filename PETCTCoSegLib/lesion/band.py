"""From a smooth field on the working grid, 0.5 at the boundary, to a mask at an image's own resolution."""

import numpy as np

from ..image.filters import smooth
from ..image.grid import Grid, Volume, bounding_box, overlap
from .densities import log_ratio, quantiles, to_bins
from .features import tissue_contrast
from .images import Images, Side
from .mincut import SubGraph, minimum_cut

_BAND = 0.25  # the field's range about 0.5 in which the image may still move the boundary
_FIELD_WEIGHT = 8.0
_TISSUE_WEIGHT = 0.6
_SMOOTHNESS = 0.5
_SETTLED = 0.6  # a voxel that leans this far to the side it is on gets no node
_BINS = 48


def soften(chance: np.ndarray, grid: Grid, sigma_voxels: float = 0.5) -> Volume:
    """A field that closes at the working grid's edge and shows none of its steps."""
    padded = Volume(chance.astype(np.float32), grid).padded()
    return Volume(smooth(padded.array, sigma_voxels), padded.grid)


def outline(side: Side, field: Volume) -> Volume:
    """The field's boundary as it is. This is all that PET needs: it holds no detail finer than the working grid."""
    fine = _enlarge(side, field)
    return Volume(fine.array > 0.5, fine.grid)


def cut_band(images: Images, field: Volume) -> Volume:
    """A second cut, in a narrow band, moves the boundary onto the edges of the CT or MR."""
    side = images.sides[-1]
    fine = _enlarge(side, field)
    values = side.volume.crop(overlap(fine.grid, side.volume.grid)[1])
    level = fine.array.ravel()
    band = np.flatnonzero((level > 0.5 - _BAND) & (level < 0.5 + _BAND))
    if band.size < 8:
        return outline(side, field)

    tissue = np.ascontiguousarray(values.array).ravel()
    offset, in_band = level[band] - np.float32(0.5), tissue[band].astype(np.float32)
    contrast = tissue_contrast(in_band, images.anatomy_kind, in_band[offset >= quantiles(offset, 0.75)[0]])
    bins = to_bins(contrast, -4.5, 4.5, _BINS)
    likeness = log_ratio(bins, np.maximum(offset, 0), np.maximum(-offset, 0), _BINS, 1.5, 3e-3).take(bins)
    preference = np.copysign(np.float32(np.inf), fine.array - np.float32(0.5))
    leaning = _FIELD_WEIGHT * offset + _TISSUE_WEIGHT * likeness
    doubtful = leaning * np.sign(offset) < _SETTLED
    preference.ravel()[band[doubtful]] = leaning[doubtful]

    # A face's area over a voxel's volume, in units of the finest spacing.
    weights = _SMOOTHNESS * fine.grid.spacing.min() / fine.grid.spacing
    (mask,) = minimum_cut([SubGraph(preference, lambda axis, a, b: weights[axis])])
    return Volume(mask, fine.grid)


def _enlarge(side: Side, field: Volume) -> Volume:
    crop = side.under(field.grid.crop(bounding_box(field.array > 0.5 - _BAND, margin=1))).grid
    return Volume(side.bring(field, crop), crop)
