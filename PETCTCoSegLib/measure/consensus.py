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
_BACKGROUND_PER_MARKED = 7
_MOST_ITERATIONS = 200


@dataclass(frozen=True, eq=False)
class Consensus:
    """Both images are crops of the first reader's grid."""

    mask: sitk.Image
    probability: sitk.Image
    sensitivities: tuple[float, ...]
    specificities: tuple[float, ...]


def staple(readers: Sequence[Volume]) -> Consensus:
    if len(readers) < 2:
        raise InputError("A consensus needs the contours of two or more readers.")
    if empty := [number for number, mask in enumerate(readers, start=1) if not mask.array.any()]:
        raise InputError(f"The contour of reader {empty[0]} is empty. Check its file and its label.")
    masks = [on_voxels_of(readers[0].grid, mask) for mask in readers]
    marked = reduce(union, masks).padded()
    count = int(np.count_nonzero(marked.array))
    votes = np.zeros((len(masks), 1 + _BACKGROUND_PER_MARKED, count), np.uint8)
    votes[:, 0] = [paste(mask, marked.grid)[marked.array] for mask in masks]
    if votes.sum(axis=0, dtype=np.uint16).max() < 2:
        raise InputError("No two readers' contours overlap. Check that they are of one lesion.")
    estimator = sitk.STAPLEImageFilter()
    estimator.SetMaximumIterations(_MOST_ITERATIONS)
    chances = sitk.GetArrayFromImage(estimator.Execute([sitk.GetImageFromArray(vote) for vote in votes]))
    probability = np.zeros(marked.grid.shape, np.float32)
    probability[marked.array] = chances[0]
    return Consensus(
        Volume(probability >= 0.5, marked.grid).to_image(),
        Volume(probability, marked.grid).to_image(),
        estimator.GetSensitivity(),
        estimator.GetSpecificity(),
    )
