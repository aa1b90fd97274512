"""What the lesion benchmarks share."""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.measure.agreement import dice
from Testing.cases import read_cases, use_networks

COLUMNS = {
    ("sarcoma", "anatomy"): "Sarcomas",
    ("lung-tumour", "anatomy"): "Lung, CT contour",
    ("lung-tumour", "pet"): "Lung, PET contour",
    ("nema", "pet"): "NEMA",
}


def each_case(description):
    """The real cases. With --held-out, each sarcoma is contoured by networks that were fitted without it."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--held-out", type=Path, metavar="DIR", help="made by: python -m Testing.fitting.fit --folds DIR"
    )
    folder = parser.parse_args().held_out
    if folder is None:
        print("The shipped networks were fitted on these sarcomas. For cross-validated figures, use --held-out.\n")
    folds = {} if folder is None else json.loads((folder / "held-out.json").read_text())
    for case in read_cases():
        use_networks(folder / folds[case.id] if case.id in folds else None)
        yield case


def timed(function, *arguments, repeats=3, **options):
    """The result, and the least seconds of some runs."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments, **options)
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def masks_of(lesion):
    masks = {"pet": lesion.pet_mask, "anatomy": lesion.pet_mask if lesion.anatomy_mask is None else lesion.anatomy_mask}
    return {name: Volume.of(mask) for name, mask in masks.items()}


class DiceTable:
    """Mean Dice for each row and each set of cases, printed as Markdown."""

    def __init__(self):
        self.scores = defaultdict(lambda: defaultdict(list))

    def add(self, row, case, truths, masks):
        """``masks`` is None where the prompt was refused: that counts as a Dice of 0."""
        for name, truth in truths.items():
            self.scores[row][case.set, name].append(0.0 if masks is None else dice(masks[name], truth))

    def print(self):
        print("\n| Mean Dice (lowest) |", " | ".join(COLUMNS.values()), "|\n" + "|---" * (len(COLUMNS) + 1) + "|")
        for row, scores in self.scores.items():
            cells = [f"{np.mean(scores[key]):.3f} ({min(scores[key]):.2f})" if key in scores else "" for key in COLUMNS]
            print(f"| {row} |", " | ".join(cells), "|")
