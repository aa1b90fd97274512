"""The uptake in a contour: the indices of Slicer's PET-IndiC extension, from the PET's own voxels."""

from functools import lru_cache

import numpy as np
from scipy import fft, ndimage

from ..image.grid import Grid, Volume, overlap
from .weights import sphere_weights

PEAK_RADIUS_MM = (3000 / (4 * np.pi)) ** (1 / 3)
_RIM_VOXELS = 2
_RIM = np.linalg.norm(np.indices((2 * _RIM_VOXELS + 1,) * 3) - _RIM_VOXELS, axis=0) <= _RIM_VOXELS + 0.5


def uptake_indices(pet: Volume, mask: Volume) -> dict[str, float | None]:
    """``mask`` is a crop of the PET's grid, and not empty."""
    values = values_in(pet, mask)
    voxel_ml = pet.grid.voxel_mm3 / 1000
    low, first, median, third, high = np.percentile(values, (0, 25, 50, 75, 100)).tolist()
    fence = third + 1.5 * (third - first)
    quarters = np.digitize(values, np.linspace(low, high, 5)[1:-1], right=True)
    counts, sums = np.bincount(quarters, minlength=4), np.bincount(quarters, values, minlength=4)
    rim = values_around(pet, mask)
    return {
        "pet_volume_ml": values.size * voxel_ml,
        "pet_max": high,
        "pet_peak": peak(pet, mask),
        "pet_mean": float(values.mean()),
        "pet_sd": float(values.std()),
        "pet_rms": float(np.sqrt(np.mean(values**2))),
        "pet_min": low,
        "pet_quartile_1": first,
        "pet_median": median,
        "pet_quartile_3": third,
        "pet_upper_adjacent": float(values[values <= fence].max()) if third > first else high,
        "tlg": float(values.sum()) * voxel_ml,
        **{f"tlg_quarter_{n}": float(total) * voxel_ml for n, total in enumerate(sums, start=1)},
        **{f"quarter_{n}_percent": 100 * int(count) / values.size for n, count in enumerate(counts, start=1)},
        "sam": float(values.mean() - rim.mean()) * values.size * voxel_ml if rim.size else None,
        "sam_background": float(rim.mean()) if rim.size else None,
    }


def values_in(image: Volume, mask: Volume) -> np.ndarray:
    """Of a mask on a crop of the image's grid, as far as the image reaches."""
    in_mask, in_image = overlap(mask.grid, image.grid)
    return image.array[in_image][mask.array[in_mask] != 0].astype(float)


def values_around(image: Volume, mask: Volume) -> np.ndarray:
    """In a rim of two voxels."""
    wide = mask.padded(_RIM_VOXELS)
    return values_in(image, Volume(ndimage.binary_dilation(wide.array, _RIM) & (wide.array == 0), wide.grid))


def peak(pet: Volume, mask: Volume) -> float:
    """The highest mean over a 1 mL sphere around a voxel of the mask. What lies beyond the image does not count."""
    kernel = _peak_kernel(tuple(pet.grid.spacing.tolist()))
    wide = mask.padded(np.array(kernel.shape) // 2)
    in_wide, in_pet = overlap(wide.grid, pet.grid)
    uptake_and_view = np.zeros((2, *wide.grid.shape))
    uptake_and_view[0][in_wide], uptake_and_view[1][in_wide] = pet.array[in_pet], 1
    shape = [fft.next_fast_len(n, real=True) for n in wide.grid.shape]
    sums = fft.irfftn(fft.rfftn(uptake_and_view, shape) * fft.rfftn(kernel, shape), shape)
    whole = tuple(slice(k - 1, n) for k, n in zip(kernel.shape, wide.grid.shape, strict=True))
    uptake, weight = (total[whole][mask.array != 0] for total in sums)
    return float((uptake / weight).max())


@lru_cache(maxsize=8)
def _peak_kernel(spacing_mm: tuple[float, ...]) -> np.ndarray:
    return sphere_weights(Grid((1, 1, 1), np.zeros(3), np.diag(spacing_mm)), np.zeros(3), PEAK_RADIUS_MM).array
