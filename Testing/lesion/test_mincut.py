import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from PETCTCoSegLib.lesion.graphcut import fused
from PETCTCoSegLib.lesion.mincut import SubGraph, minimum_cut


def random_graph(rng, shape, seeds=0.25):
    preference = rng.normal(size=shape)
    preference[rng.random(shape) < seeds] *= np.inf
    weights = rng.random((3, preference.size))
    return SubGraph(preference, lambda axis, a, b: weights[axis][a])


def energies(graph, labellings):
    """Equation 2 for each row of labels, summed voxel by voxel."""
    shape, preference = graph.preference.shape, graph.preference.ravel()
    total = np.where(labellings, np.maximum(-preference, 0), np.maximum(preference, 0)).sum(axis=1)
    for index, axis in itertools.product(np.ndindex(shape), range(3)):
        if index[axis] + 1 < shape[axis]:
            a, b = (np.ravel_multi_index(i, shape) for i in (index, np.add(index, np.eye(3, dtype=int)[axis])))
            total = total + (labellings[:, a] != labellings[:, b]) * graph.boundary(axis, a, b)
    return total


def all_labellings(size):
    return np.array(list(itertools.product([False, True], repeat=size)))


@given(st.integers(0, 10**6), st.sampled_from([(2, 2, 2), (1, 2, 3), (3, 1, 2), (2, 4, 1)]))
def test_the_joint_cut_is_the_true_minimum(seed, shape):
    rng = np.random.default_rng(seed)
    graphs, context = [random_graph(rng, shape) for _ in range(2)], rng.random(shape)
    every = all_labellings(context.size)
    least = (
        energies(graphs[0], every)[:, None] + energies(graphs[1], every) + (every[:, None] != every) @ context.ravel()
    ).min()
    pet, anatomy = (cut.reshape(1, -1) for cut in minimum_cut(graphs, context))
    found = energies(graphs[0], pet) + energies(graphs[1], anatomy) + (pet != anatomy) @ context.ravel()
    assert found[0] == pytest.approx(least)


@given(st.integers(0, 10**6))
def test_a_single_cut_is_the_true_minimum(seed):
    graph = random_graph(np.random.default_rng(seed), (2, 3, 2))
    (cut,) = minimum_cut([graph])
    assert energies(graph, cut.reshape(1, -1))[0] == pytest.approx(energies(graph, all_labellings(12)).min())


@given(st.integers(0, 10**6))
def test_the_baselines_are_the_limits_of_the_context_arcs(seed):
    rng, shape = np.random.default_rng(seed), (4, 5, 3)
    graphs = [random_graph(rng, shape, seeds=0) for _ in range(2)]
    for apart, graph in zip(minimum_cut(graphs, np.zeros(shape)), graphs, strict=True):
        assert np.array_equal(apart, minimum_cut([graph])[0])
    for tied in minimum_cut(graphs, np.full(shape, 1e6)):
        assert np.array_equal(tied, minimum_cut([fused(graphs)])[0])


def test_a_graph_of_seeds_alone_is_its_own_cut():
    preference = np.array([[[np.inf, -np.inf]]])
    assert minimum_cut([SubGraph(preference, lambda axis, a, b: 1.0)])[0].tolist() == [[[True, False]]]
