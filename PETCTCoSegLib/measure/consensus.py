"""One contour from several readers', by STAPLE (Warfield, Zou and Wells, IEEE Trans Med Imaging 2004;23:903)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.grid import Volume, paste, union
from .agreement import on_voxels_of

# STAPLE's estimates depend on how much background it sees. A fixed amount keeps the field of view out of them.
_BACKGROUND_PER_MARKED = 100
# It sees each voxel alone, so a sample with the same share of each pattern of votes gives the same estimates.
_MOST_SAMPLES = 10_000
_MOST_ITERATIONS, _MOST_READERS = 200, 60


@dataclass(frozen=True, eq=False)
class Consensus:
    """Both images are crops of the first reader's grid."""

    mask: sitk.Image
    probability: sitk.Image
    sensitivities: tuple[float, ...]
    specificities: tuple[float, ...]


def staple(readers: Sequence[Volume]) -> Consensus:
    if not 3 <= len(readers) <= _MOST_READERS:
        raise InputError(
            f"A consensus needs three or more readers, and at most {_MOST_READERS}. Of two, STAPLE cannot tell which "
            "is right: compare with each alone."
        )
    if empty := [number for number, mask in enumerate(readers, start=1) if not mask.array.any()]:
        raise InputError(f"The contour of reader {empty[0]} is empty. Check its file and its label.")
    masks = [on_voxels_of(readers[0].grid, mask) for mask in readers]
    marked = reduce(union, masks).padded()
    votes = sum(paste(mask, marked.grid)[marked.array].astype(np.int64) << bit for bit, mask in enumerate(masks))
    patterns, pattern_of, counts = np.unique(votes, return_inverse=True, return_counts=True)
    if np.bitwise_count(patterns).max() < 2:
        raise InputError("No two readers' contours overlap. Check that they are of one lesion.")
    repeats = np.ceil(counts * min(_MOST_SAMPLES / counts.sum(), 1)).astype(int)
    samples = np.zeros((1 + _BACKGROUND_PER_MARKED, repeats.sum()), np.int64)
    samples[0] = patterns.repeat(repeats)
    estimator = sitk.STAPLEImageFilter()
    estimator.SetMaximumIterations(_MOST_ITERATIONS)
    images = [sitk.GetImageFromArray((samples >> bit & 1).astype(np.uint8)) for bit in range(len(masks))]
    chances = sitk.GetArrayFromImage(estimator.Execute(images))[0, repeats.cumsum() - 1]
    probability = np.zeros(marked.grid.shape, np.float32)
    probability[marked.array] = chances[pattern_of]
    return Consensus(
        Volume(probability >= 0.5, marked.grid).to_image(),
        Volume(probability, marked.grid).to_image(),
        estimator.GetSensitivity(),
        estimator.GetSpecificity(),
    )
