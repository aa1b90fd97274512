"""Graph-cut co-segmentation (Song et al. 2013): one joint cut on the working grid, finished on each image's own."""

import numpy as np

from ..errors import InputError
from ..image.filters import connected_to
from ..image.grid import Volume
from .band import cut_band, outline, soften
from .costs import Energy, default_energy, published_energy
from .images import Images
from .mincut import SubGraph, minimum_cut
from .region import Search
from .result import Contours
from .settings import Settings


def graphcut(images: Images, search: Search, settings: Settings) -> Contours:
    if images.anatomy is None and settings.graph == "anatomy-only":
        raise InputError("The anatomy-only graph needs a CT or MR. Load one, or choose another graph.")
    seen = images.without_anatomy() if settings.graph == "pet-only" else images
    if settings.costs == "published":
        energy = published_energy(seen, search)
    else:
        energy = default_energy(seen, search, settings.graph != "anatomy-only")

    if images.anatomy is not None and settings.graph == "joint":
        cuts = minimum_cut(energy.graphs, energy.context)
        fields = [_field(energy, cut, likely) for cut, likely in zip(cuts, energy.chances, strict=True)]
        return Contours([outline(images.pet, fields[0]), cut_band(images, fields[1])])

    used = slice(1 if settings.graph == "anatomy-only" else 0, None)
    (cut,) = minimum_cut([fused(energy.graphs[used])])
    field = _field(energy, cut, np.mean(energy.chances[used], axis=0))
    if seen.anatomy is None:
        return Contours([outline(side, field) for side in images.sides])
    mask = cut_band(images, field)
    return Contours([images.carry(mask, seen.anatomy, images.pet), mask])


def fused(graphs: list[SubGraph]) -> SubGraph:
    """Context arcs of infinite weight merge each pair of nodes into one."""
    with np.errstate(invalid="ignore"):
        preference = np.sum([graph.preference for graph in graphs], axis=0)
    preference[np.isnan(preference)] = 0  # the two images are sure of opposite labels
    return SubGraph(preference, lambda axis, a, b: sum(graph.boundary(axis, a, b) for graph in graphs))


def _field(energy: Energy, cut: np.ndarray, likely: np.ndarray) -> Volume:
    """The cut as a smooth field from 0 to 1. The chances place the boundary between voxel centres."""
    cut = connected_to(cut, energy.region.seeds[0])
    against_cut = (likely > 0.5) != cut
    field = np.where(against_cut, cut * np.float32(0.6) + np.float32(0.2), likely)
    return soften(field, energy.region.grid)
