"""The aerated part of the lungs on CT, by threshold and connected components. Lengths follow the lungs' size."""

import numpy as np
from scipy import ndimage

from ...errors import InputError
from ...image.filters import connected_to, dilate, single_threaded, smooth
from ...image.grid import Volume, paste
from ...image.resample import sample, sample_mask
from .shapes import Shape

AIR_HU = -1000
_BELOW_FAT_HU = -250
_GAS_HU = -950
_LEAST_SIZE_TO_BODY = 0.18  # lungs span the chest, and reach about 0.4; a pocket of gas does not
_MOST_VOXELS = 6_000_000
_IN_PLANE = ndimage.generate_binary_structure(3, 1) & (np.arange(3) == 1)[:, None, None]
# In a shape's units.
_MIDLINE, _TRACHEA_AREA, _VESSEL_RADIUS = 0.25, 0.09, 0.025
_NO_LUNGS = "No lungs were found on the CT. Check that it is in HU and shows the whole chest wall, or give a mask."


@single_threaded
def aerated_lungs(ct: Volume, threshold_hu: float | None = None) -> Volume:
    """A mask on the CT's grid, without outside air, bowel gas or the trachea. Fine vessels count as lung.

    The default threshold lies midway between these lungs and water: a mouse's are far denser than a human's.
    """
    if threshold_hu is not None and not _GAS_HU < threshold_hu < -100:
        raise InputError(f"The lung threshold must lie between {_GAS_HU} and -100 HU, but is {threshold_hu}.")
    upright = ct.upright()
    work = _working_copy(upright)
    hu, body = work.array, _body(work.array)
    lungs = _without_gas(body & (hu < _BELOW_FAT_HU), hu)
    if threshold_hu is None:
        threshold_hu = min(float(np.median(hu[lungs])) / 2, _BELOW_FAT_HU)
    lungs = (body if threshold_hu > _BELOW_FAT_HU else lungs) & dilate(lungs) & (hu < threshold_hu)
    if not lungs.any():
        raise InputError(f"No part of the lungs is below {threshold_hu:g} HU. Raise the threshold.")
    size_mm = Shape(Volume(lungs, work.grid)).size_mm
    body_mm2 = body[lungs.sum(axis=(1, 2)).argmax()].sum() * work.grid.spacing[1:].prod()
    if size_mm < _LEAST_SIZE_TO_BODY * np.sqrt(body_mm2):
        raise InputError(_NO_LUNGS)
    # Again, since a stricter threshold and the loss of the airways may have parted gas from lung.
    lungs = _without_gas(_without_airways(lungs, work, body, size_mm), hu)
    lungs |= smooth(lungs, _VESSEL_RADIUS * size_mm / work.grid.spacing) > 0.6
    found = Volume(lungs, work.grid).trimmed()
    near = upright.crop(upright.grid.box_around(found.grid.corners()))
    share = sample_mask(found, near.grid)
    mask = Volume((share > 0.9) | ((share > 0.1) & (near.array < threshold_hu)), near.grid)
    return Volume(paste(mask.reoriented(ct.grid.steps), ct.grid), ct.grid)


def _working_copy(ct: Volume) -> Volume:
    if ct.array.size <= _MOST_VOXELS:
        return ct
    grid = ct.grid.lattice(ct.grid.corners(), ct.grid.voxel_mm * float(np.cbrt(ct.array.size / _MOST_VOXELS)))
    return Volume(sample(ct, grid), grid)


def _body(hu: np.ndarray) -> np.ndarray:
    """The largest piece of tissue, filled slice by slice: in 3D the trachea would let the outside air in."""
    labels, count = ndimage.label(hu >= _BELOW_FAT_HU)
    if not count:
        raise InputError(_NO_LUNGS)
    labels, count = ndimage.label(labels != 1 + np.bincount(labels.ravel())[1:].argmax(), _IN_PLANE)
    inside = np.ones(count + 1, bool)
    inside[labels[:, [0, -1]]] = inside[labels[:, :, [0, -1]]] = False
    inside[0] = True
    return inside[labels]


def _without_gas(air: np.ndarray, hu: np.ndarray) -> np.ndarray:
    """The piece with the most lung tissue, and those beside it that are like it. Bowel gas is darker, or lower."""
    labels, count = ndimage.label(air)
    interior = air & ~dilate(~air)  # at a wall, gas and tissue blur into the density of lung
    pieces, values = labels[interior], hu[interior]
    tissue = np.bincount(pieces[values > _GAS_HU], minlength=count + 1)
    main = tissue.argmax()
    if tissue[main] < 500:
        raise InputError(_NO_LUNGS)
    gas_hu = min((np.median(values[pieces == main]) + AIR_HU) / 2, -900)
    sizes = np.bincount(pieces, minlength=count + 1)
    dense = np.bincount(pieces[values > gas_hu], minlength=count + 1) > sizes / 2
    heights = np.nonzero(interior)[0]
    large = tissue > tissue[main] / 3
    low, high = np.percentile(heights[large[pieces]], (10, 100))
    mean_heights = np.bincount(pieces, heights, count + 1) / np.maximum(sizes, 1)
    beside = (low < mean_heights) & (mean_heights < high)
    keep = (dense & beside & (sizes > 0.002 * sizes[main])) | large
    return keep[labels]


def _without_airways(lungs: np.ndarray, ct: Volume, body: np.ndarray, size_mm: float) -> np.ndarray:
    hu, spacing = ct.array, ct.grid.spacing
    middle = round(np.average(np.arange(len(lungs)), weights=lungs.sum(axis=(1, 2))))
    columns = np.arange(lungs.shape[2])
    midline = np.average(columns, weights=body[middle].sum(axis=0))
    lateral = lungs & (np.abs(columns - midline) * spacing[2] > _MIDLINE * size_mm)
    apex = middle + int(np.append(lateral[middle:].any(axis=(1, 2)), False).argmin())
    lungs = lungs & (np.arange(len(lungs)) < apex)[:, None, None]

    sections, _ = ndimage.label(lungs, _IN_PLANE)
    narrow = np.bincount(sections.ravel()) * spacing[1] * spacing[2] < _TRACHEA_AREA * size_mm**2
    narrow[sections[lateral]] = narrow[0] = False
    tubes = narrow[sections]
    upper = tubes & (np.arange(len(lungs)) > middle)[:, None, None]
    if not upper.any():
        return lungs
    seed = np.unravel_index(np.where(upper, smooth(hu, 0.7), np.inf).argmin(), hu.shape)
    airways = connected_to(tubes, tuple(map(int, seed)))
    # The bronchi: the air that joins the trachea, at the highest threshold at which it does not flood the lungs.
    trachea, lung_hu = airways, float(np.median(hu[lungs]))
    for level_hu in np.linspace(AIR_HU, lung_hu, 6)[1:]:
        grown = connected_to(trachea | (lungs & (hu < level_hu)), trachea)
        if np.count_nonzero(grown & ~trachea) > 0.02 * np.count_nonzero(lungs):
            break
        airways = grown
    return lungs & ~dilate(airways)
