"""Improving and judging one linear transform."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import SimpleITK as sitk
from scipy import optimize

from ..image.grid import bounding_box
from ..image.resample import in_view
from ..image.transforms import jacobian, move_points, move_points_back
from .metric import interpolate, mutual_information
from .pair import Pair

Model = Literal["shift", "rigid", "affine"]

FEWEST_VOXELS = 200
_JUDGING_SAMPLES = 20_000
_SETTLED_VOXELS = 0.03
_GAIN = 30
"""Brings the cost's curvature near 1, which the optimiser assumes at first."""
# A correction's matrix is Cayley's transform of a weighted sum of these, which for skew ones is a rotation.
_GENERATORS = {
    "shift": np.zeros((0, 3, 3)),
    "rigid": np.cross(np.eye(3)[:, None], np.eye(3)),
    "affine": np.eye(9).reshape(9, 3, 3),
}


@dataclass(frozen=True)
class Match:
    """How well two images agree where they overlap."""

    voxels: int
    information: float
    """Mutual information for each voxel, in nats."""

    @property
    def evidence(self) -> float:
        return self.voxels * self.information


class _Samples:
    """Some of the PET's voxels that a transform takes into the anatomy: always the same for the same input."""

    def __init__(
        self, pair: Pair, transform: sitk.Transform, most: int, region: np.ndarray | None, seed: int = 0
    ) -> None:
        self._anatomy = pair.anatomy
        if region is None:
            box = pair.pet.grid.box_around(move_points_back(transform, pair.anatomy.grid.corners()))
        else:
            box = bounding_box(region)
        pet = pair.pet.crop(box)
        wanted = True if region is None else region[box]
        used = np.flatnonzero(in_view(pair.anatomy.grid, pet.grid, transform) & wanted)
        self.voxels = len(used)
        if self.voxels < FEWEST_VOXELS:
            return
        if self.voxels > most:
            used = np.sort(np.random.default_rng(seed).choice(used, most, replace=False))
        indices = np.array(np.unravel_index(used, pet.grid.shape))
        middle = indices.mean(axis=1)
        self.center = pet.grid.to_lps(middle)
        self.offsets = np.einsum("ab,bn->an", pet.grid.steps, indices - middle[:, None]).astype(np.float32)
        self._values = pet.array.ravel()[used]
        self._to_index = np.linalg.solve(pair.anatomy.grid.steps, jacobian(transform, self.center))
        self._center_index = pair.anatomy.grid.to_index(move_points(transform, self.center))

    def information(self, matrix: np.ndarray, shift: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """After a correction about ``center`` in the PET's frame; with its derivatives by that matrix and shift."""
        indices = np.einsum("ab,bn->an", (self._to_index @ matrix).astype(np.float32), self.offsets)
        indices += (self._center_index + self._to_index @ shift).astype(np.float32)[:, None]
        moving, gradient = interpolate(self._anatomy.array, indices)
        value, slopes = mutual_information(self._values, moving)
        gradient *= slopes
        by_matrix = np.einsum("an,bn->ab", gradient, self.offsets)
        return value, self._to_index.T @ by_matrix, self._to_index.T @ gradient.sum(axis=1)


def fit(
    pair: Pair,
    start: sitk.Transform,
    model: Model,
    reach_mm: float,
    samples: int,
    region: np.ndarray | None = None,
    seed: int = 0,
) -> sitk.Transform:
    """``start``, which is linear, after the correction that best aligns the PET, or a ``region`` of its voxels."""
    voxels = _Samples(pair, start, samples, region, seed)
    if voxels.voxels < FEWEST_VOXELS:
        return start
    # Scaled so that a unit of any parameter moves the samples by about one PET voxel.
    generators = _GENERATORS[model] * pair.voxel_mm / np.sqrt(2 * np.mean(voxels.offsets**2))

    bound = reach_mm / pair.voxel_mm

    def inverse_half(parameters: np.ndarray) -> np.ndarray:
        return np.linalg.inv(np.eye(3) - np.tensordot(parameters[3:], generators, 1) / 2)

    def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        half = inverse_half(parameters)
        value, by_matrix, by_shift = voxels.information(2 * half - np.eye(3), parameters[:3] * pair.voxel_mm)
        slopes = np.concatenate([by_shift * pair.voxel_mm, np.tensordot(generators, half.T @ by_matrix @ half.T)])
        beyond = parameters - np.clip(parameters, -bound, bound)
        return beyond @ beyond - _GAIN * value, 2 * beyond - _GAIN * slopes

    def stop_once_settled(intermediate_result: optimize.OptimizeResult) -> None:
        path.append(intermediate_result.x)
        if len(path) > 3 and np.abs(path[-1] - path[-3]).max() < _SETTLED_VOXELS:
            raise StopIteration

    path = [np.zeros(3 + len(generators))]
    options = {"maxiter": 30, "gtol": 0.01}
    best = optimize.minimize(cost, path[0], jac=True, method="BFGS", callback=stop_once_settled, options=options).x
    matrix = jacobian(start, voxels.center) @ (2 * inverse_half(best) - np.eye(3))
    return affine(matrix, voxels.center, move_points(start, voxels.center + best[:3] * pair.voxel_mm))


def affine(matrix: np.ndarray, point_lps: np.ndarray, moved_lps: np.ndarray) -> sitk.Transform:
    """The transform with this matrix that takes one point to the other."""
    return sitk.AffineTransform(matrix.ravel().tolist(), (moved_lps - point_lps).tolist(), point_lps.tolist())


def match(pair: Pair, transform: sitk.Transform, region: np.ndarray | None = None) -> Match:
    voxels = _Samples(pair, transform, _JUDGING_SAMPLES, region)
    if voxels.voxels < FEWEST_VOXELS:
        return Match(0, 0.0)
    return Match(voxels.voxels, voxels.information(np.eye(3), np.zeros(3))[0])


def distinctness(details: Pair, transform: sitk.Transform, region: np.ndarray | None = None) -> float:
    """How many times better the details agree here than a little to the side. Near 1, they agree only by chance."""
    voxels = _Samples(details, transform, _JUDGING_SAMPLES, region)
    if voxels.voxels < FEWEST_VOXELS:
        return 0.0
    shifts = 2.5 * details.voxel_mm * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    here, *aside = (voxels.information(np.eye(3), shift)[0] for shift in shifts)
    return here / max(float(np.median(aside)), 1e-9)
