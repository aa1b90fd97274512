"""The energy of equation 5 of Vidal et al. 2009 on one lattice, with its exact gradient."""

from dataclasses import dataclass

import numpy as np

from ...image.filters import along_axes
from .shapes import Depth, Lattice
from .shooting import Band, Geodesic, shoot
from .weights import Weights

TIME_STEPS = 3
AFFINE_COUNT = 13
# What one unit of a parameter does. These even out the energy's curvature, for the optimiser.
_AFFINE_UNIT, _CODE_UNIT = 0.03, 0.2
_SHEAR_STIFFNESS = 0.06
_EDGE_CELLS = 0.23
_REACH_OUTSIDE = 0.2


@dataclass(frozen=True, eq=False)
class Warp:
    """Takes a point of the patient to the template: back along a geodesic, and then through an affine map.

    The parameters are a 3 x 3 distortion, a shift, a log scale and, unless it is only affine, the momentum's code.
    """

    band: Band
    parameters: np.ndarray

    @property
    def is_affine(self) -> bool:
        return self.parameters.size == AFFINE_COUNT

    @property
    def distortion(self) -> np.ndarray:
        return _AFFINE_UNIT * self.parameters[:9].reshape(3, 3)

    @property
    def shift(self) -> np.ndarray:
        return _AFFINE_UNIT * self.parameters[9:12]

    @property
    def scale(self) -> float:
        return float(np.exp(_AFFINE_UNIT * self.parameters[12]))

    @property
    def matrix(self) -> np.ndarray:
        return self.scale * (np.eye(3) + self.distortion)

    @property
    def code(self) -> np.ndarray:
        return _CODE_UNIT * self.parameters[AFFINE_COUNT:]

    def deformable(self) -> "Warp":
        missing = AFFINE_COUNT + 3 * int(np.prod(self.band.shape)) - self.parameters.size
        return Warp(self.band, np.pad(self.parameters, (0, missing)))

    def geodesic(self) -> Geodesic:
        return shoot(self.band, self.band.momentum(self.code.reshape(3, *self.band.shape)), TIME_STEPS)

    def displacement(self, lattice: Lattice) -> np.ndarray:
        if self.is_affine:
            return np.zeros((3, *lattice.shape), np.float32)
        return along_axes(self.geodesic().displacement, self.band.reader(lattice.positions))

    def through_affine(self, points: np.ndarray) -> np.ndarray:
        return self.matrix.astype(np.float32) @ points + self.shift.astype(np.float32)[:, None]

    def depth(self, template: Depth, lattice: Lattice) -> np.ndarray:
        """How far inside the deformed template each cell lies."""
        points = (lattice.points() + self.displacement(lattice)).reshape(3, -1)
        return template.at(self.through_affine(points))[0].reshape(lattice.shape)

    def least_jacobian(self, lattice: Lattice) -> float:
        """The smallest determinant of the geodesic's map; negative too if the affine map mirrors."""
        moved = lattice.points() + self.displacement(lattice)
        by_slice, by_row, by_column = np.gradient(moved, lattice.spacing, axis=(1, 2, 3))
        least = float((by_slice * np.cross(by_row, by_column, axis=0)).sum(axis=0).min())
        return least if np.linalg.det(self.matrix) > 0 else -1.0


class Energy:
    """``partial`` is the share of each cell that is marked, and ``depth`` that of the template as fitted so far."""

    def __init__(
        self, band: Band, template: Depth, lattice: Lattice, partial: np.ndarray, depth: np.ndarray, weights: Weights
    ) -> None:
        self._band, self._template, self._lattice = band, template, lattice
        self._reader = band.reader(lattice.positions)
        self._cells = np.flatnonzero((depth > -_REACH_OUTSIDE) | (partial > 0))
        self._points = lattice.points().reshape(3, -1).take(self._cells, axis=1)
        self._edge = np.float32(_EDGE_CELLS * lattice.spacing)
        # On blurred edges, unequal weights push the template outward. A margin of that size takes the push instead.
        even = np.maximum(weights.break_even, 0.12)
        margin = 1.15 * self._edge * np.log((1 - even) / even)
        # Equation 5 multiplied out, less its constant term.
        terms = (weights.lambda_ssd - weights.lambda_seg, 2 * weights.lambda_ssd * partial, margin)
        self._square, self._linear, self._margin = (
            np.broadcast_to(term, lattice.shape).take(self._cells).astype(np.float32) for term in terms
        )

    def __call__(self, parameters: np.ndarray, stiffness: float) -> tuple[float, np.ndarray]:
        warp, points, geodesic = Warp(self._band, parameters), self._points, None
        if not warp.is_affine:
            geodesic = warp.geodesic()
            points = points + along_axes(geodesic.displacement, self._reader).reshape(3, -1).take(self._cells, axis=1)
            if not np.abs(geodesic.displacement).max() < self._band.periods.max():  # a wild trial step
                return np.inf, np.zeros_like(parameters)
        energy, by_point = self._data_term(warp.through_affine(points))
        energy += _SHEAR_STIFFNESS * np.sum(warp.distortion**2) + stiffness * np.sum(warp.code**2)
        by_matrix = by_point @ points.T
        by_distortion = warp.scale * by_matrix + 2 * _SHEAR_STIFFNESS * warp.distortion
        by_affine = np.array([*by_distortion.ravel(), *by_point.sum(axis=1), np.sum(by_matrix * warp.matrix)])
        by_code = 2 * stiffness * warp.code
        if geodesic is not None:
            by_code += self._by_code(geodesic, warp.matrix.T.astype(np.float32) @ by_point)
        return float(energy), np.concatenate([_AFFINE_UNIT * by_affine, _CODE_UNIT * by_code])

    def _data_term(self, points_in_template: np.ndarray) -> tuple[float, np.ndarray]:
        depth, slope = self._template.at(points_in_template)
        inside = 0.5 + 0.5 * np.tanh((depth + self._margin) / (2 * self._edge))
        cell = self._lattice.spacing**3
        by_depth = (2 * self._square * inside - self._linear) * inside * (1 - inside) * (cell / self._edge)
        return cell * float(np.sum(inside * (self._square * inside - self._linear), dtype=float)), slope * by_depth

    def _by_code(self, geodesic: Geodesic, by_point: np.ndarray) -> np.ndarray:
        by_cell = np.zeros((3, *self._lattice.shape), np.float32)
        by_cell.reshape(3, -1)[:, self._cells] = by_point
        by_displacement = along_axes(by_cell, [matrix.T for matrix in self._reader])
        return self._band.code_gradient(geodesic.momentum_gradient(by_displacement)).ravel()
