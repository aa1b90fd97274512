"""Our whole random walk beside scikit-image's solvers on the same region and seeds, at the image's resolution."""

import warnings

import numpy as np
from skimage.segmentation import random_walker

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume, ras_to_lps
from PETCTCoSegLib.lesion.images import Images
from PETCTCoSegLib.lesion.randomwalk import find_seeds
from PETCTCoSegLib.lesion.region import Search
from PETCTCoSegLib.measure.agreement import dice
from Testing.benchmarks.harness import each_case, masks_of, timed

SOLVERS = ("cg_j", "cg_mg")  # "cg" and "bf" are far slower


def main():
    warnings.filterwarnings("ignore", module="skimage")
    rows = []
    print("case       ms: ours  theirs  ratio   Dice: ours  theirs")
    for index, case in enumerate(each_case(__doc__)):
        if "mr" not in case.entry or index % 4:  # theirs takes long
            continue
        study, truth = case.load("mr"), case.truths()["anatomy"]
        lesion, seconds = timed(coseg.segment, study, case.spheres, method="randomwalk")
        images = Images.of(study)
        search = Search(ras_to_lps(case.center_ras), case.inner_mm, case.outer_mm)
        region, inside, outside = find_seeds(images, search, coseg.Settings())
        mr = images.anatomy.under(region.grid)
        seeds = [images.anatomy.bring(Volume(mask, region.grid), mr.grid) >= 0.5 for mask in (inside, outside)]
        values = (mr.array / mr.array.max()).astype(np.float32)
        runs = [
            timed(random_walker, values, np.select(seeds, [1, 2]), mode=mode, spacing=mr.grid.spacing, repeats=1)
            for mode in SOLVERS
        ]
        labels, their_seconds = min(runs, key=lambda run: run[1])
        scores = dice(masks_of(lesion)["anatomy"], truth), dice(Volume(labels == 1, mr.grid), truth)
        rows.append((1000 * seconds, 1000 * their_seconds, their_seconds / seconds, *scores))
        print("{:12}{:7.0f}{:8.0f}{:7.1f}{:13.2f}{:8.2f}".format(case.id, *rows[-1]), flush=True)
    print("{:12}{:7.0f}{:8.0f}{:7.1f}{:13.2f}{:8.2f}".format("median", *np.median(rows, axis=0)))
    print(f"lowest ratio {min(row[2] for row in rows):.1f}")


if __name__ == "__main__":
    main()
