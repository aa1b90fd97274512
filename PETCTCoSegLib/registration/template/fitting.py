"""Fitting a template to a partial mask: affine first, then ever finer and softer geodesics.

Vidal, Hewitt, Davis, Younes, Jain and Jedynak, "Template registration with missing parts: application to the
segmentation of M. tuberculosis infected lungs", ISBI 2009. Lengths are in a shape's units.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import optimize

from ...errors import InputError
from ...image.grid import Volume
from .matching import AFFINE_COUNT, Energy, Warp
from .shapes import Depth, Shape
from .shooting import Band
from .weights import EPSILON, MAX_DELTA, Weights, delta_from_surfaces, delta_from_volumes


@dataclass(frozen=True)
class _Stage:
    spacing: float
    iterations: int
    stiffness: float = 0.0
    """The weight of the geodesic's energy. A stage without one is affine."""
    sees_cuts: bool = False
    """Whether the fit before it is close enough to tell the organ's own surface from a cut."""


_STAGES = (
    _Stage(0.13, 12),
    _Stage(0.11, 12, 0.4),
    _Stage(0.10, 12, 0.06, True),
    _Stage(0.09, 12, 0.012, True),
    _Stage(0.08, 15, 0.004, True),
    _Stage(0.06, 18, 0.0025, True),
)
_BAND_SPACING, _BAND_MARGIN, _KERNEL_REACH = 0.24, 0.5, 0.25
_LEAST_JACOBIAN = 0.05


@dataclass(frozen=True, eq=False)
class Fit:
    partial: Shape
    template: Shape
    warp: Warp
    depth: Volume
    """How far inside the deformed template each point lies, in the partial mask's units."""

    def transform(self) -> sitk.Transform:
        """Takes a point of the patient to its point of the template."""
        partial, template, warp = self.partial, self.template, self.warp
        lattice = partial.lattice(0.06, _BAND_MARGIN)
        grid = partial.grid(lattice)
        field = sitk.Compose(
            [Volume(part, grid).to_image() for part in warp.displacement(lattice)[::-1] * partial.size_mm]
        )
        matrix = warp.matrix[::-1, ::-1] * template.size_mm / partial.size_mm
        shift = template.center_lps + template.size_mm * warp.shift[::-1] - matrix @ partial.center_lps
        affine = sitk.AffineTransform(matrix.ravel().tolist(), shift.tolist())
        return sitk.CompositeTransform(
            [affine, sitk.DisplacementFieldTransform(sitk.Cast(field, sitk.sitkVectorFloat64))]
        )


def fit(partial: Shape, template: Shape, method: str, progress: Callable[[float], None]) -> Fit:
    """``progress`` is told the share of the work that is done, and may raise to end it."""
    depth_in_template = Depth(template, 0.04, 0.25)
    band = Band(partial.low - _BAND_MARGIN, partial.high + _BAND_MARGIN, _BAND_SPACING, _KERNEL_REACH)
    warp = Warp(band, np.zeros(AFFINE_COUNT))
    stages = _STAGES[:1] if method == "affine" else _STAGES
    for index, stage in enumerate(stages):
        lattice = partial.lattice(stage.spacing, 0.3)
        marked, depth = partial.coverage(lattice), warp.depth(depth_in_template, lattice)
        weights = Weights.of(_delta(method, stage, marked, depth))
        energy = Energy(band, depth_in_template, lattice, marked, depth, weights)
        start = warp.deformable() if stage.stiffness else warp
        # A true geodesic cannot fold, but one in a few time steps can. It is then made stiffer.
        for stiffening in (1, 4, 16, 64):
            warp = _minimise(energy, start, stage, stiffening, functools.partial(progress, index / len(stages)))
            if warp.least_jacobian(lattice) > _LEAST_JACOBIAN:
                break
        else:
            raise InputError("The template cannot be fitted without folding. Check that it is of the same organ.")
    lattice = partial.lattice(0.04, _BAND_MARGIN)
    return Fit(partial, template, warp, Volume(warp.depth(depth_in_template, lattice), partial.grid(lattice)))


def _delta(method: str, stage: _Stage, marked: np.ndarray, depth: np.ndarray) -> float | np.ndarray:
    if not stage.stiffness:
        return MAX_DELTA  # nothing is known yet, and an intolerant start would shrink the template
    if method == "squared-difference":
        return EPSILON
    if method == "local" and stage.sees_cuts:
        return delta_from_surfaces(marked, depth, stage.spacing)
    return delta_from_volumes(marked, depth)


def _minimise(energy: Energy, start: Warp, stage: _Stage, stiffening: float, tick: Callable[[], None]) -> Warp:
    def evaluate(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        tick()
        return energy(parameters, stage.stiffness * stiffening)

    options = {"maxiter": stage.iterations, "maxcor": 6, "ftol": 0, "gtol": 1e-7}
    return Warp(
        start.band, optimize.minimize(evaluate, start.parameters, jac=True, method="L-BFGS-B", options=options).x
    )
