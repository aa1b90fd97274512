"""The mathematics of template registration."""

import numpy as np
import pytest

from PETCTCoSegLib.image.filters import along_axes
from PETCTCoSegLib.registration.template.fitting import fit
from PETCTCoSegLib.registration.template.matching import AFFINE_COUNT, TIME_STEPS, Energy, Warp
from PETCTCoSegLib.registration.template.shapes import Depth, Shape
from PETCTCoSegLib.registration.template.shooting import Band, shoot
from PETCTCoSegLib.registration.template.weights import EPSILON, Weights
from Testing.registration.chest import chest


@pytest.fixture(scope="module")
def fitted():
    return fit(Shape(chest().partial), Shape(chest(healthy=True).lungs), "local", lambda _fraction: None)


@pytest.fixture(scope="module")
def band():
    return Band(np.zeros(3), np.array([3.0, 2.6, 3.4]), 0.2, 0.25)


@pytest.fixture(scope="module")
def momentum(band):
    """Moves points by up to 0.3, a third of an organ's radius."""
    momentum = band.velocity(np.random.default_rng(0).normal(size=(3, *band.shape)))
    return momentum * np.float32(0.3 / np.abs(band.velocity(momentum)).max())


def test_the_weights_are_the_papers():
    assert Weights.of(0.5, epsilon=1e-4, lambda_0=0.3).lambda_seg == pytest.approx(0.1274, abs=5e-5)
    plain = Weights.of(EPSILON)
    assert (plain.lambda_ssd, plain.lambda_seg) == pytest.approx((0.3, 0))


def test_energy_is_conserved_along_the_geodesic(band, momentum):
    drifts = []
    for steps in (TIME_STEPS, 4 * TIME_STEPS):
        momenta = shoot(band, momentum, steps).momenta
        assert np.linalg.norm(momenta[-1] - momentum) > 0.3 * np.linalg.norm(momentum)
        drifts.append(max(abs(band.energy(one) / band.energy(momentum) - 1) for one in momenta))
    assert drifts[0] < 0.01
    assert drifts[1] < drifts[0] / 10


def test_energy_is_conserved_along_a_fitted_geodesic(fitted):
    energies = [fitted.warp.band.energy(momentum) for momentum in fitted.warp.geodesic().momenta]
    assert energies == pytest.approx([np.sum(fitted.warp.code**2)] * len(energies), rel=0.01)


def test_the_displacement_undoes_the_flow_of_the_velocities(band, momentum):
    def at(field, point):
        return along_axes(field, band.reader(point[:, None])).ravel()

    geodesic = shoot(band, momentum, 24)
    velocities = [band.velocity(one) for one in geodesic.momenta]
    for start in np.random.default_rng(1).uniform(0.5, 2.5, (5, 3)):
        point = start
        for now, middle in zip(velocities[:-1:2], velocities[1::2], strict=True):
            point = point + at(middle, point + at(now, point) / 24) / 12
        assert np.linalg.norm(point + at(geodesic.displacement, point) - start) < 0.02 * np.linalg.norm(point - start)


def test_the_adjoint_of_shooting_matches_finite_differences(band, momentum):
    rng = np.random.default_rng(2)
    weights = rng.normal(size=momentum.shape).astype(np.float32)
    gradient = shoot(band, momentum, TIME_STEPS).momentum_gradient(weights)
    for _ in range(3):
        step = rng.normal(0, 0.02 * momentum.std(), momentum.shape).astype(np.float32)
        ahead, behind = (shoot(band, momentum + sign * step, TIME_STEPS).displacement for sign in (1, -1))
        assert np.sum(gradient * step) == pytest.approx(np.sum(weights * (ahead - behind)) / 2, rel=5e-3)


@pytest.mark.parametrize("delta", [EPSILON, 0.5])
@pytest.mark.parametrize("part", [slice(9), slice(9, 12), slice(12, 13), slice(AFFINE_COUNT, None)])
def test_the_energys_gradient_matches_finite_differences(fitted, delta, part):
    rng = np.random.default_rng(3)
    warp = Warp(fitted.warp.band, 0.5 * fitted.warp.parameters + 0.01 * rng.normal(size=fitted.warp.parameters.size))
    warp.parameters[:AFFINE_COUNT] += 1.5  # well off the optimum, where no slope is left to compare
    template, lattice = Depth(fitted.template, 0.06, 0.25), fitted.partial.lattice(0.1, 0.3)
    marked, depth = fitted.partial.coverage(lattice), warp.depth(template, lattice)
    energy = Energy(warp.band, template, lattice, marked, depth, Weights.of(delta))
    gradient, step = energy(warp.parameters, 0.05)[1], np.zeros(warp.parameters.size)
    step[part] = gradient[part] * rng.uniform(0, 2, gradient[part].size)
    step *= 0.01 / np.linalg.norm(step)
    ahead, behind = (energy(warp.parameters + sign * step, 0.05)[0] for sign in (1, -1))
    assert gradient @ step == pytest.approx((ahead - behind) / 2, rel=0.01)


def test_a_fold_is_noticed(fitted):
    lattice, warp = fitted.partial.lattice(0.1, 0.3), fitted.warp
    wild = np.concatenate([warp.parameters[:AFFINE_COUNT], 12 * warp.parameters[AFFINE_COUNT:]])
    assert Warp(warp.band, wild).least_jacobian(lattice) < 0 < warp.least_jacobian(lattice)
