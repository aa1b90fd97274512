"""Fit the networks behind the default costs: python -m Testing.fitting.fit [--folds DIR]

With --folds, fit one set for each third of the sarcoma patients, without that third, for the benchmarks.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from PETCTCoSegLib.image.grid import ras_to_lps
from PETCTCoSegLib.lesion import estimate, network
from PETCTCoSegLib.lesion.images import Images
from PETCTCoSegLib.lesion.region import Search
from Testing.cases import read_cases, use_networks
from Testing.fitting.clicks import correction_tables, outline_tables
from Testing.fitting.examples import make_examples, make_wide_examples
from Testing.fitting.learn import draw_voxels, fit_network
from Testing.fitting.simulate import texture

FOLDS = 3


def _bias(region, rng):
    """A pass errs more on a new patient than on those it has learnt from, and the next must expect that."""
    return np.float32(rng.normal()) + texture(rng, 4, region.grid.shape)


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
        both = [fit_network(rows) for rows in drawn]
        networks |= {f"{side} {name}": fitted for side, fitted in zip(estimate.SIDES, both, strict=True)}
        estimates = [
            estimate.conclude(
                region, [decide(list(t)) + _bias(region, rng) for decide, t in zip(both, tables, strict=False)], use_pet
            )
            for region, tables, use_pet in prepared
        ]
    return networks


def save(networks, path):
    """Write the networks, and make the library use them."""
    stored = {name: [layer.astype(float).round(4).tolist() for layer in net.layers] for name, net in networks.items()}
    path.write_text(json.dumps(stored, separators=(",", ":")).replace("],", "],\n") + "\n")
    use_networks(path)


def fit_all(pairs, outlines, held_out, path):
    pairs = [pair for pair in pairs if pair[0].patient not in held_out]
    networks = fit_passes(pairs)
    rows = [row for patient, *row in outlines if patient not in held_out]
    networks["outline"] = fit_network(rows, hidden=(32, 16), alpha=0.3, batch_size=256, epochs_per_rate=2)
    save(networks, path)
    for name, tables in correction_tables([example for example, _ in pairs[::2]]).items():
        networks[name] = fit_network(tables)
    save(networks, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=Path, metavar="DIR")
    folder = parser.parse_args().folds
    pairs = make_examples()
    outlines = outline_tables([example for example, _ in pairs] + make_wide_examples())
    if folder is None:
        fit_all(pairs, outlines, [], network.WEIGHTS_FILE)
        return
    folder.mkdir(parents=True, exist_ok=True)
    patients = [case.id for case in read_cases("sarcoma")]
    for fold in range(FOLDS):
        fit_all(pairs, outlines, patients[fold::FOLDS], folder / f"fold-{fold}.json")
    (folder / "held-out.json").write_text(json.dumps({p: f"fold-{i % FOLDS}.json" for i, p in enumerate(patients)}))


if __name__ == "__main__":
    main()
