"""Geodesic shooting (EPDiff) of band-limited fields in a periodic box, and its exact discrete adjoint.

A vector field has the shape (3, n0, n1, n2). In a field of derivatives, ``[j, i]`` is component i along axis j.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...image.filters import along_axes


class Band:
    """The fields that a few samples across a box determine, with the metric L = (1 - reach**2 * Laplacian)**3."""

    def __init__(self, low: np.ndarray, high: np.ndarray, spacing: float, reach: float) -> None:
        self.low, self.periods = low, high - low
        # An odd count has no Nyquist wave, whose derivative the samples could not hold.
        self.shape = tuple(int(n) | 1 for n in np.rint(self.periods / spacing))
        self.cell = float(np.prod(self.periods / self.shape))
        self._waves = [2 * np.pi * np.fft.fftfreq(n, p / n) for n, p in zip(self.shape, self.periods, strict=True)]
        self._derivatives, self._hartley = [], []
        for n, period, waves in zip(self.shape, self.periods, self._waves, strict=True):
            phases = np.outer(np.arange(n) * period / n, waves)
            self._hartley.append(((np.cos(phases) + np.sin(phases)) / np.sqrt(n)).astype(np.float32))
            fourier = np.exp(1j * phases)
            self._derivatives.append(((fourier * 1j * waves) @ fourier.conj().T / n).real.astype(np.float32))
        metric = (1 + reach**2 * sum(np.square(waves) for waves in np.ix_(*self._waves))) ** 3
        self._kernel = np.asarray(1 / metric, np.float32)
        self._whitening = np.sqrt(metric / self.cell).astype(np.float32)

    def momentum(self, code: np.ndarray) -> np.ndarray:
        """The momentum whose energy is the sum of squares of ``code``, which suits an optimiser."""
        return along_axes(code * self._whitening, self._hartley)

    def code_gradient(self, by_momentum: np.ndarray) -> np.ndarray:
        return along_axes(by_momentum, self._hartley) * self._whitening

    def velocity(self, momentum: np.ndarray) -> np.ndarray:
        return along_axes(along_axes(momentum, self._hartley) * self._kernel, self._hartley)

    def energy(self, momentum: np.ndarray) -> float:
        """The squared norm of the velocity in this metric."""
        return self.cell * float(np.sum(momentum * self.velocity(momentum), dtype=float))

    def reader(self, positions: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For :func:`along_axes`: the matrices that read a field at these positions on each axis."""
        matrices = []
        for along, low, period, n, waves in zip(
            positions, self.low, self.periods, self.shape, self._waves, strict=True
        ):
            offsets = np.subtract.outer(along - low, np.arange(n) * period / n)
            matrices.append(np.cos(offsets[..., None] * waves).mean(axis=-1).astype(np.float32))
        return matrices

    def derivatives(self, field: np.ndarray) -> np.ndarray:
        return np.stack([self._along(field, axis) for axis in range(3)])

    def outflow(self, carried: np.ndarray, flow: np.ndarray) -> np.ndarray:
        """The divergence of each component of ``carried`` times ``flow``."""
        first, second, third = (self._along(carried * flow[axis], axis) for axis in range(3))
        return first + second + third

    def _along(self, field: np.ndarray, axis: int) -> np.ndarray:
        matrix, n = self._derivatives[axis], self.shape[axis]
        if axis == 2:
            return (field.reshape(-1, n) @ matrix.T).reshape(field.shape)
        return (matrix @ field.reshape(3 * self.shape[0] ** axis, n, -1)).reshape(field.shape)


class _Instant:
    """The state at one time, and its rate of change: the momentum, and the displacement of the inverse map."""

    def __init__(self, band: Band, state: np.ndarray) -> None:
        self.band = band
        self.momentum, displacement = state
        self.velocity = band.velocity(self.momentum)
        self.of_velocity, self.of_displacement = band.derivatives(self.velocity), band.derivatives(displacement)

    def rate(self) -> np.ndarray:
        # In this conservative form the energy is constant but for the error of the time steps.
        epdiff = _transposed(self.of_velocity, self.momentum) + self.band.outflow(self.momentum, self.velocity)
        return -np.stack([epdiff, self.velocity + _directional(self.of_displacement, self.velocity)])

    def pull_back(self, by_rate: np.ndarray) -> np.ndarray:
        """The gradient by the state, from the gradient by its rate."""
        band, (by_epdiff, by_transport) = self.band, by_rate
        of_by_epdiff = band.derivatives(by_epdiff)
        by_velocity = band.outflow(self.momentum, by_epdiff) + _transposed(of_by_epdiff, self.momentum)
        by_velocity -= by_transport + _transposed(self.of_displacement, by_transport)
        by_momentum = _directional(of_by_epdiff, self.velocity) - _directional(self.of_velocity, by_epdiff)
        return np.stack([by_momentum + band.velocity(by_velocity), band.outflow(by_transport, self.velocity)])


@dataclass(frozen=True, eq=False)
class Geodesic:
    momenta: list[np.ndarray]
    """At even times from 0 to 1."""
    displacement: np.ndarray
    """Added to a point at time 1, it gives the point that flowed there."""
    _stages: list[tuple[_Instant, _Instant]]

    def momentum_gradient(self, by_displacement: np.ndarray) -> np.ndarray:
        """The gradient by the first momentum, from the gradient by the displacement."""
        step = np.float32(1 / len(self._stages))
        by_state = np.stack([np.zeros_like(by_displacement), by_displacement])
        for start, middle in reversed(self._stages):
            by_middle = middle.pull_back(step * by_state)
            by_state = by_state + by_middle + start.pull_back(step / 2 * by_middle)
        return by_state[0]


def shoot(band: Band, momentum: np.ndarray, steps: int) -> Geodesic:
    """Integrate equation 6 of Vidal et al. 2009 by the midpoint rule."""
    step = np.float32(1 / steps)
    state = np.stack([momentum, np.zeros_like(momentum)])
    momenta, stages = [momentum], []
    for _ in range(steps):
        start = _Instant(band, state)
        middle = _Instant(band, state + step / 2 * start.rate())
        state = state + step * middle.rate()
        momenta.append(state[0])
        stages.append((start, middle))
    return Geodesic(momenta, state[1], stages)


def _directional(derivatives: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return np.einsum("ji...,j...->i...", derivatives, direction)


def _transposed(derivatives: np.ndarray, covector: np.ndarray) -> np.ndarray:
    return np.einsum("ji...,i...->j...", derivatives, covector)
