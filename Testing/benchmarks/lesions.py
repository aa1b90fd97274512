"""Accuracy and time from the spheres in cases.json, beside the 40% threshold and Slicer's GrowCut."""

from collections import defaultdict

import numpy as np

import PETCTCoSegLib as coseg
from PETCTCoSegLib.measure.agreement import agreement, dice
from Testing.benchmarks.alternatives import forty_percent, growcut
from Testing.benchmarks.harness import DiceTable, each_case, masks_of, timed


def main():
    table, figures = DiceTable(), defaultdict(list)
    print("case       Dice: ours   40%  GrowCut   ASSD mm  HD95 mm   ms: ours  GrowCut  ratio")
    for case in each_case(__doc__):
        study, truths = case.load(), case.truths()
        lesion, seconds = timed(coseg.segment, study, case.spheres)
        grown, their_seconds = min((growcut(study, case.spheres) for _ in range(3)), key=lambda run: run[1])
        rivals = {"40% of the maximum, holes filled": forty_percent(study, case.spheres), "GrowCut": grown}
        table.add("Co-segmentation", case, truths, masks_of(lesion))
        for row, mask in rivals.items():
            table.add(row, case, truths, dict.fromkeys(truths, mask))
        name, truth = next(iter(truths.items()))
        ours = agreement(masks_of(lesion)[name], truth)
        row = (ours.assd_mm, ours.hd95_mm, 1000 * seconds, 1000 * their_seconds, their_seconds / seconds)
        figures[case.set].append(row)
        figures["all"].append(row)
        scores = (ours.dice, *(dice(mask, truth) for mask in rivals.values()))
        print(
            "{:15}{:6.2f}{:6.2f}{:9.2f}{:10.1f}{:9.1f}{:11.0f}{:9.0f}{:7.1f}".format(case.id, *scores, *row), flush=True
        )
    table.print()
    print("\n| Median | ASSD, mm | HD95, mm | Ours, ms | GrowCut, ms | Times as fast (lowest) |\n" + "|---" * 6 + "|")
    for name, rows in figures.items():
        lowest = min(row[-1] for row in rows)
        print(
            "| {} | {:.1f} | {:.1f} | {:.0f} | {:.0f} | {:.1f} ({:.1f}) |".format(
                name, *np.median(rows, axis=0), lowest
            )
        )


if __name__ == "__main__":
    main()
