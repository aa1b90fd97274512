"""The weights of the data term: equations 5 and 8 of Vidal et al. 2009, and two ways to estimate their delta."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...image.filters import smooth

EPSILON = 1e-4
LAMBDA_0 = 0.3
MAX_DELTA = 0.5

# Lengths are in a shape's units.
_DELTA_AT_CUT, _DELTA_AT_OWN_SURFACE = 0.99, 0.02
_PARALLEL_COSINES = (0.65, 0.9)
_OWN_SURFACE_DEPTHS = (0.12, 0.24)
_OWN_SHARES = (0.38, 0.75)
_NORMAL_SIGMA, _VOTE_SIGMA = 0.04, 0.06


@dataclass(frozen=True, eq=False)
class Weights:
    """The data term is ``lambda_ssd * (template - partial)**2 - lambda_seg * template**2``, summed over space."""

    lambda_ssd: np.ndarray
    lambda_seg: np.ndarray

    @staticmethod
    def of(delta: ArrayLike, epsilon: float = EPSILON, lambda_0: float = LAMBDA_0) -> "Weights":
        """``delta`` is the chance that a voxel of the organ is missing, and ``epsilon`` that one outside is marked.

        Where the two are equal, lambda_seg is 0: plain squared difference with the weight ``lambda_0``.
        """
        delta = np.asarray(delta, float)
        gamma = lambda_0 / 2 / np.log((1 - epsilon) / epsilon)
        return Weights(
            gamma * np.log((1 - epsilon) * (1 - delta) / (epsilon * delta)),
            gamma * np.log(delta * (1 - delta) / (epsilon * (1 - epsilon))),
        )

    @property
    def break_even(self) -> np.ndarray:
        """The template gains by covering a region in which more than this share of the voxels is marked."""
        return (self.lambda_ssd - self.lambda_seg) / (2 * self.lambda_ssd)


def delta_from_volumes(partial: np.ndarray, depth: np.ndarray) -> float:
    """The paper's rule, but with the template as fitted so far, since subjects differ in size."""
    return float(np.clip(1 - partial.sum() / max(np.count_nonzero(depth > 0), 1), EPSILON, MAX_DELTA))


def delta_from_surfaces(partial: np.ndarray, depth: np.ndarray, spacing: float) -> np.ndarray:
    """A delta for each cell: low near the organ's own surface, and high near a cut that disease has made.

    The partial mask's surface counts as the organ's own where it runs parallel to the template's, and not deep in it.
    With one delta for all, the template either sinks into a large mass or stays loose everywhere.
    """
    of_partial = np.array(np.gradient(smooth(partial, _NORMAL_SIGMA / spacing)))
    of_template = np.array(np.gradient(depth))
    steepness = np.linalg.norm(of_partial, axis=0)
    cosine = (of_partial * of_template).sum(axis=0) / (steepness * np.linalg.norm(of_template, axis=0) + 1e-9)
    own = np.interp(cosine, _PARALLEL_COSINES, (0, 1)) * np.interp(depth, _OWN_SURFACE_DEPTHS, (1, 0))
    own_votes, votes = smooth(np.stack([own, np.ones_like(own)]) * steepness**2, _VOTE_SIGMA / spacing)
    trust = np.interp(own_votes / (votes + 1e-5), _OWN_SHARES, (0, 1))
    return _DELTA_AT_CUT * (_DELTA_AT_OWN_SURFACE / _DELTA_AT_CUT) ** trust
