"""The one graph builder: a sub-graph for each image, context arcs between them, and one maximum flow.

Q. Song et al., Optimal co-segmentation of tumor in PET-CT images with context information, 2013.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import maxflow
import numpy as np

BoundaryCost = Callable[[int, np.ndarray, np.ndarray], np.ndarray | float]
"""From an axis, and the flat indices of voxels and of their next neighbours along it, to the cost of a cut between."""


@dataclass(frozen=True)
class SubGraph:
    """``preference`` is a voxel's cost as background less its cost as lesion. Infinite values are seeds."""

    preference: np.ndarray
    boundary: BoundaryCost


def minimum_cut(graphs: Sequence[SubGraph], context: np.ndarray | None = None) -> list[np.ndarray]:
    """The labelling of least total cost. ``context`` is what each voxel costs where two sub-graphs disagree on it.

    Seeds get no nodes: their arcs become terminal arcs of their neighbours, so the work follows the free voxels.
    """
    free = [np.flatnonzero(np.isfinite(graph.preference)) for graph in graphs]
    nodes = sum(map(len, free))
    flow = maxflow.GraphFloat(nodes, 4 * nodes)
    layers = [_Layer(graph.preference, voxels, flow) for graph, voxels in zip(graphs, free, strict=True)]
    for layer, graph in zip(layers, graphs, strict=True):
        _, rows, columns = shape = graph.preference.shape
        for axis, (stride, position) in enumerate(
            zip((rows * columns, columns, 1), np.unravel_index(layer.free, shape), strict=True)
        ):
            behind = layer.free[position > 0] - stride
            first = np.concatenate([layer.free[position < shape[axis] - 1], behind[layer.node[behind] < 0]])
            _join(flow, layer, first, layer, first + stride, graph.boundary(axis, first, first + stride))
    if context is not None:
        one, other = layers
        either = np.flatnonzero((one.node >= 0) | (other.node >= 0))
        _join(flow, one, either, other, either, context.ravel()[either])
    solved = [layer for layer in layers if layer.free.size]
    for layer in solved:
        flow.add_grid_tedges(layer.nodes, np.maximum(layer.terminal, 0), np.maximum(-layer.terminal, 0))
    flow.maxflow()
    for layer in solved:
        layer.lesion[layer.free] = ~flow.get_grid_segments(layer.nodes)
    return [layer.lesion.reshape(graph.preference.shape) for layer, graph in zip(layers, graphs, strict=True)]


class _Layer:
    """One sub-graph's nodes, by flat voxel index."""

    def __init__(self, preference: np.ndarray, free: np.ndarray, flow: maxflow.GraphFloat) -> None:
        values = preference.ravel()
        self.lesion = values > 0
        self.free = free
        self.terminal = values[self.free].astype(float)
        self.first_node = flow.get_node_count()
        self.nodes = flow.add_nodes(self.free.size)
        self.node = np.full(values.size, -1, np.int32)
        self.node[self.free] = self.nodes


def _join(
    flow: maxflow.GraphFloat, a: _Layer, in_a: np.ndarray, b: _Layer, in_b: np.ndarray, cost: np.ndarray | float
) -> None:
    costs = np.broadcast_to(cost, in_a.shape)
    nodes_a, nodes_b = a.node[in_a], b.node[in_b]
    both = (nodes_a >= 0) & (nodes_b >= 0)
    if both.any():
        capacity = costs[both].astype(float)
        flow.add_edges(nodes_a[both], nodes_b[both], capacity, capacity)
    for layer, nodes, seeds, seed_nodes, in_seeds in ((a, nodes_a, b, nodes_b, in_b), (b, nodes_b, a, nodes_a, in_a)):
        beside_seed = np.flatnonzero(seed_nodes < 0)
        pull = np.where(seeds.lesion[in_seeds[beside_seed]], costs[beside_seed], -costs[beside_seed])
        layer.terminal[nodes[beside_seed] - layer.first_node] += pull
