"""The experiments of Song et al. on cases.json: baselines, published costs, misalignment and other seeds."""

import itertools
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from Testing.benchmarks.harness import DiceTable, each_case, masks_of
from Testing.cases import Prompter

MISALIGNMENT_MM = 3
REPEATS = 3


def main():
    table, rng = DiceTable(), np.random.default_rng(0)
    for case in each_case(__doc__):
        study, truths = case.load(), case.truths()
        results = []
        graphs = ["joint"] if study.anatomy is None else ["joint", "fused", "pet-only", "anatomy-only"]
        for costs, graph in itertools.product(("default", "published"), graphs):
            settings = coseg.Settings(costs=costs, graph=graph)
            results.append((f"{costs} costs, {graph}", coseg.segment(study, case.spheres, settings=settings)))
        if "mr" in case.entry:
            results.append(("MR in place of CT", coseg.segment(case.load("mr"), case.spheres)))
        prompter = Prompter(next(iter(truths.values())))
        for _ in range(REPEATS):
            spheres = prompter.spheres(rng)
            results.append(("other spheres", coseg.segment(study, spheres)))
            doubled = replace(spheres, outer_mm=2 * spheres.outer_mm)
            results.append(("other spheres, the outer twice as wide", coseg.segment(study, doubled)))
            if study.anatomy is not None:
                shift = rng.normal(size=3)
                shift *= MISALIGNMENT_MM / np.linalg.norm(shift)
                misaligned = replace(study, pet_to_anatomy=sitk.TranslationTransform(3, shift.tolist()))
                for graph in ("joint", "fused"):
                    lesion = coseg.segment(misaligned, case.spheres, settings=coseg.Settings(graph=graph))
                    results.append((f"misaligned by {MISALIGNMENT_MM} mm, {graph}", lesion))
        for row, lesion in results:
            table.add(row, case, truths, masks_of(lesion))
    table.print()


if __name__ == "__main__":
    main()
