"""From a smooth field on the working grid, 0.5 at the boundary, to a mask at an image's own resolution."""

import numpy as np

from ..image.grid import Volume, bounding_box
from .densities import log_ratio, quantiles, to_bins
from .features import tissue_contrast
from .images import Images, Side
from .mincut import SubGraph, minimum_cut
from .region import Search

_BAND = 0.25  # the field's range about 0.5 in which the image may still move the boundary
_FIELD_WEIGHT = 8.0
_TISSUE_WEIGHT = 0.6
_SMOOTHNESS = 0.5
_BINS = 48


def outline(side: Side, search: Search, field: Volume) -> Volume:
    """The field's boundary as it is. This is all that PET needs: it holds no detail finer than the working grid."""
    fine = _enlarge(side, field)
    return search.impose(side, Volume(fine.array > 0.5, fine.grid))


def cut_band(images: Images, search: Search, field: Volume) -> Volume:
    """A second cut, in a narrow band, moves the boundary onto the edges of the CT or MR."""
    side = images.sides[-1]
    fine = _enlarge(side, field)
    values = side.volume.crop(
        side.volume.grid.box_around(fine.grid.to_lps([(0, 0, 0), np.subtract(fine.grid.shape, 1)]))
    )
    level = fine.array.ravel()
    band = np.flatnonzero((level > 0.5 - _BAND) & (level < 0.5 + _BAND))
    if band.size < 8:
        return outline(side, search, field)

    tissue = np.ascontiguousarray(values.array).ravel()
    offset, in_band = level[band] - np.float32(0.5), tissue[band].astype(np.float32)
    contrast = tissue_contrast(in_band, images.anatomy_kind, in_band[offset >= quantiles(offset, 0.75)[0]])
    bins = to_bins(contrast, -4.5, 4.5, _BINS)
    likeness = log_ratio(bins, np.maximum(offset, 0), np.maximum(-offset, 0), _BINS, 1.5, 3e-3).take(bins)
    preference = np.copysign(np.float32(np.inf), fine.array - np.float32(0.5))
    preference.ravel()[band] = _FIELD_WEIGHT * offset + _TISSUE_WEIGHT * likeness

    # A face's area over a voxel's volume, in units of the finest spacing.
    weights = _SMOOTHNESS * fine.grid.spacing.min() / fine.grid.spacing
    (mask,) = minimum_cut([SubGraph(preference, lambda axis, a, b: weights[axis])])
    return search.impose(side, Volume(mask, fine.grid))


def _enlarge(side: Side, field: Volume) -> Volume:
    crop = side.under(field.grid.crop(bounding_box(field.array > 0.5 - _BAND, margin=1))).grid
    return Volume(side.bring(field, crop), crop)
