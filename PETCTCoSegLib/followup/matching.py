"""Which lesions of two scans are the same. Masks are on crops of one grid."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..image.grid import Volume, paste

_LEAST_SHARE = 0.2  # of the smaller mask: a mere touch does not make two lesions one
Group = tuple[tuple[int, ...], tuple[int, ...]]


def match(before: Sequence[Volume], after: Sequence[Volume], reach_mm: float) -> list[Group]:
    """Each index stands in one group. Either side of a group may have several lesions, or none.

    Each lesion joins the one that it overlaps most. Those left over pair up if they are within reach, nearest first:
    breathing and posture move a small lesion by more than its size.
    """
    near = _near_pairs(before, after, reach_mm)
    shared = {(i, j): int(np.count_nonzero(paste(before[i], after[j].grid) & after[j].array)) for i, j in near}
    links, taken = [], (set[int](), set[int]())
    for i, j in sorted(near, key=shared.__getitem__, reverse=True):
        enough = shared[i, j] >= _LEAST_SHARE * min(np.count_nonzero(before[i].array), np.count_nonzero(after[j].array))
        if enough and not (i in taken[0] and j in taken[1]):
            links.append((i, j))
            taken[0].add(i)
            taken[1].add(j)
    gaps = {(i, j): _gap_mm(before[i], after[j]) for i, j in near if i not in taken[0] and j not in taken[1]}
    for i, j in sorted(gaps, key=gaps.__getitem__):
        if gaps[i, j] <= reach_mm and i not in taken[0] and j not in taken[1]:
            links.append((i, j))
            taken[0].add(i)
            taken[1].add(j)
    return _groups(links, len(before), len(after))


def _near_pairs(before: Sequence[Volume], after: Sequence[Volume], reach_mm: float) -> list[tuple[int, int]]:
    a, b = (np.reshape([mask.grid.corners() for mask in masks], (-1, 8, 3)) for masks in (before, after))
    apart = np.maximum(a.min(axis=1)[:, None] - b.max(axis=1), b.min(axis=1) - a.max(axis=1)[:, None]).max(axis=2)
    return [
        (i, j) for i, j in np.argwhere(apart <= reach_mm).tolist() if before[i].array.any() and after[j].array.any()
    ]


def _gap_mm(a: Volume, b: Volume) -> float:
    first, second = (mask.grid.to_lps(np.argwhere(mask.array)) for mask in (a, b))
    return float(KDTree(first).query(second)[0].min())


def _groups(links: list[tuple[int, int]], before: int, after: int) -> list[Group]:
    rows, columns = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), (rows, before + columns)), shape=(before + after,) * 2)
    count, labels = connected_components(graph, directed=False)
    return [
        (
            tuple(np.flatnonzero(labels[:before] == label).tolist()),
            tuple(np.flatnonzero(labels[before:] == label).tolist()),
        )
        for label in range(count)
    ]
