"""Tables for the networks behind a click and its corrections."""

import numpy as np
from scipy import ndimage

from PETCTCoSegLib.errors import InputError
from PETCTCoSegLib.image.filters import connected_to
from PETCTCoSegLib.image.grid import Volume, ras_to_lps
from PETCTCoSegLib.image.resample import sample_mask
from PETCTCoSegLib.lesion import extent
from PETCTCoSegLib.lesion.click import search_from_outline
from PETCTCoSegLib.lesion.corrections import Correction, propose
from PETCTCoSegLib.lesion.estimate import estimate
from PETCTCoSegLib.lesion.images import Images, Side
from Testing.cases import Prompter
from Testing.fitting.examples import healthy_body
from Testing.fitting.learn import draw_voxels

BACKGROUND_CLICKS = 400


def climb(example, rng):
    """A random click's peak and outlines, and the Dice of each."""
    pet, truth = Images.of(example.study).pet, example.pet_truth
    peak, _ = extent.find_peak(pet, ras_to_lps(Prompter(truth).click(rng, pet.volume).ras))
    ladder = list(extent.outlines(pet, peak))
    merits = []
    for outline in ladder:
        mask = outline.mask
        shared_mm3 = sample_mask(truth, mask.grid)[mask.array].sum() * mask.grid.voxel_mm3
        volumes_mm3 = mask.array.sum() * mask.grid.voxel_mm3 + truth.array.sum() * truth.grid.voxel_mm3
        merits.append(2 * shared_mm3 / volumes_mm3)
    return peak, ladder, np.array(merits)


def outline_tables(examples):
    rng = np.random.default_rng(3)
    tables = []
    for example in examples:
        _, ladder, merits = climb(example, rng)
        if ladder and merits.max() > 0.4:
            table = np.stack(extent.describe_outlines(ladder), axis=1)
            # Repeated rows turn a merit from 0 to 1 into yes-or-no labels with that mean.
            labels = (merits / merits.max())[:, None] ** 2 > np.linspace(0.1, 0.9, 5)
            tables.append((example.patient, np.repeat(table, 5, axis=0), labels.ravel()))
    return tables + _background_tables(rng)


def _background_tables(rng):
    """Clicks on ordinary tissue: no outline of theirs is a lesion, short of a hot organ beside the click."""
    body, places = healthy_body()
    tables = []
    for place in rng.choice(places, BACKGROUND_CLICKS):
        ladder = list(extent.outlines(Side(body), extent.find_peak(Side(body), place)[0]))
        if ladder:
            ordinary = [outline.peak < 4 or outline.mask.at(place) > 0 for outline in ladder]
            table = np.stack(extent.describe_outlines(ladder), axis=1)[ordinary]
            tables.append((None, np.repeat(table, 5, axis=0), np.zeros(5 * len(table), bool)))
    return tables


def correction_tables(examples):
    """Contours from clicks, some from the wrong outline, and one correction of each kind for each."""
    rng = np.random.default_rng(4)
    tables = {"include": [], "exclude": []}
    for example in examples:
        peak, ladder, merits = climb(example, rng)
        if not ladder or merits.max() < 0.1:
            continue
        images, truth = Images.of(example.study), example.anatomy_truth
        if rng.random() < 0.25:
            images, truth = images.without_anatomy(), example.pet_truth
        chosen = ladder[rng.choice(len(ladder), p=merits**2 / (merits**2).sum())]
        try:
            found = estimate(images, search_from_outline(images, chosen, peak, split=False))
        except InputError:
            continue  # a user would get no contour to correct either
        side, grid = images.sides[-1], found.region.grid
        crop = side.under(grid).grid
        mask = Volume(side.bring(found.chance(-1), crop) > 0.5, crop)
        for name, rows in tables.items():
            wanted = _with_a_neighbour(truth, example, rng) if name == "include" else truth
            point = _wrong_point(mask, wanted, name == "include", rng)
            if point is not None and mask.array.any():
                proposal = propose(images, mask, Correction(side.point_in_work(point), name == "include"))
                label = (side.coverage(wanted, proposal.region.grid) >= 0.5) == (name == "include")
                closeness = 1 / (1 + (proposal.region.radius_mm / (5 * proposal.region.grid.voxel_mm)) ** 2)
                rows.append(draw_voxels(proposal.features, label, proposal.reachable * closeness, rng))
    return tables


def _with_a_neighbour(truth, example, rng):
    """Now and then the user wants the next node too."""
    others = example.neighbours
    if others is None or not others.array.any() or rng.random() < 0.6:
        return truth
    other = connected_to(others.array, tuple(rng.choice(np.argwhere(others.array))))
    return Volume(truth.array | other, truth.grid) if other.sum() < 2 * truth.array.sum() else truth


def _wrong_point(mask, truth, missed, rng):
    """The deepest point of one kind of error, or any point well inside it."""
    grid = truth.grid.lattice(np.vstack([mask.grid.corners(), truth.trimmed().grid.corners()]), truth.grid.voxel_mm)
    found, wanted = sample_mask(mask, grid) >= 0.5, sample_mask(truth, grid) >= 0.5
    error = Volume(wanted > found if missed else found > wanted, grid).trimmed().padded()
    if not error.array.any():
        return None
    depth = ndimage.distance_transform_edt(error.array).ravel()
    index = depth.argmax() if rng.random() < 0.6 else rng.choice(depth.size, p=depth**3 / (depth**3).sum())
    return error.grid.to_lps(np.unravel_index(index, error.grid.shape))
