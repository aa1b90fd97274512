"""Fit the networks behind the default costs: python -m Testing.fitting.fit [--folds DIR]

With --folds, fit one set for each third of the sarcoma patients, without that third, for the benchmarks.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from PETCTCoSegLib.image.grid import ras_to_lps
from PETCTCoSegLib.lesion import estimate, network
from PETCTCoSegLib.lesion.images import Images
from PETCTCoSegLib.lesion.region import Search
from Testing.cases import read_cases
from Testing.fitting.examples import make_examples

FOLDS = 3
VOXELS_PER_EXAMPLE = 700
HIDDEN = (48, 24)


def fit_network(tables, labels):
    table, label = np.concatenate(tables), np.concatenate(labels)
    mean, deviation = table.mean(axis=0), table.std(axis=0) + 1e-3
    table = (table - mean) / deviation
    model = MLPClassifier(HIDDEN, alpha=0.3, batch_size=1024, learning_rate_init=4e-3, random_state=0, max_iter=1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(table, label)
        for rate in (4e-3, 3e-3, 2e-3, 1e-3, 5e-4, 1e-4):
            model._optimizer.learning_rate_init = rate  # scikit-learn has no public schedule for Adam
            model.partial_fit(table, label)
    weights, biases = [w.T for w in model.coefs_], list(model.intercepts_)
    weights[0] = weights[0] / deviation
    biases[0] = biases[0] - weights[0] @ mean
    layers = [np.column_stack(layer) for layer in zip(weights, biases, strict=True)]
    return network.Network(tuple(np.round(layer, 4).astype(np.float32) for layer in layers))


def draw_voxels(features, truth, interest, rng):
    """Some voxels' features and labels. ``interest`` must not depend on the truth, or the odds are biased."""
    interest = interest.ravel().astype(float) + 1e-12
    chosen = rng.choice(interest.size, VOXELS_PER_EXAMPLE, p=interest / interest.sum())
    return np.stack([feature.ravel()[chosen] for feature in features], axis=1), truth.ravel()[chosen]


def fit_passes(pairs):
    rng = np.random.default_rng(1)
    jobs = []
    for example, spheres in pairs:
        images = Images.of(example.study)
        search = Search(images.pet.point_in_work(ras_to_lps(spheres.center_ras)), spheres.inner_mm, spheres.outer_mm)
        use_pet = images.anatomy is None or rng.random() > 0.08  # the rest teach the anatomy-only baseline
        jobs.append((example, images, search, use_pet))
    networks, estimates = {}, [None] * len(jobs)
    for name in estimate.PASSES:
        prepared, drawn = [], ([], [])
        for (example, images, search, use_pet), last in zip(jobs, estimates, strict=True):
            region, tables = estimate.prepare(name, images, search, last, use_pet)
            prepared.append((region, [np.array(features, np.float16) for features in tables], use_pet))
            truths = (example.pet_truth, example.anatomy_truth)
            for side, features, truth, rows in zip(images.sides, tables, truths, drawn, strict=False):
                near = features[1]
                interest = ~np.logical_or(*region.seeds) * (1.0 if last is None else 0.06 + near * (1 - near) * 4)
                if use_pet or side is not images.pet:
                    rows.append(draw_voxels(features, side.coverage(truth, region.grid) >= 0.5, interest, rng))
        both = [fit_network(*zip(*rows, strict=True)) for rows in drawn]
        networks |= {f"{side} {name}": fitted for side, fitted in zip(estimate.SIDES, both, strict=True)}
        estimates = [
            estimate.conclude(region, [decide(list(t)) for decide, t in zip(both, tables, strict=False)], use_pet)
            for region, tables, use_pet in prepared
        ]
    return networks, jobs, estimates


def fit_all(pairs, path):
    networks, _, _ = fit_passes(pairs)
    stored = {name: [layer.astype(float).round(4).tolist() for layer in net.layers] for name, net in networks.items()}
    path.write_text(json.dumps(stored, separators=(",", ":")).replace("],", "],\n") + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=Path, metavar="DIR")
    folder = parser.parse_args().folds
    pairs = make_examples()
    if folder is None:
        fit_all(pairs, network.WEIGHTS_FILE)
        return
    folder.mkdir(parents=True, exist_ok=True)
    patients = [case.id for case in read_cases("sarcoma")]
    for fold in range(FOLDS):
        held_out = patients[fold::FOLDS]
        fit_all([pair for pair in pairs if pair[0].patient not in held_out], folder / f"fold-{fold}.json")
    (folder / "held-out.json").write_text(json.dumps({p: f"fold-{i % FOLDS}.json" for i, p in enumerate(patients)}))


if __name__ == "__main__":
    main()
