"""Every method from both prompts, three corrections, and how well different clicks agree."""

import itertools
from collections import defaultdict

import numpy as np

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume, label_map
from PETCTCoSegLib.lesion.settings import METHODS
from PETCTCoSegLib.measure.agreement import dice
from Testing.benchmarks.harness import DiceTable, each_case, masks_of, timed
from Testing.cases import Prompter, deepest_error

VARIANTS = {
    **{method: (method, coseg.Settings()) for method in METHODS},
    "threshold, adaptive": ("threshold", coseg.Settings(threshold="adaptive")),
    "randomwalk, published seeds": ("randomwalk", coseg.Settings(seeds="published")),
    "likelihood, published start": ("likelihood", coseg.Settings(start="published")),
    "likelihood, anatomy only": ("likelihood", coseg.Settings(anatomy_only=True)),
}


def attempt(study, prompt, **options):
    try:
        return masks_of(coseg.segment(study, prompt, **options))
    except coseg.InputError as error:
        print(error)
        return None


def corrected(study, click, truth):
    """The lesion and the seconds taken, after the click and after each of three corrections."""
    points = {"include": [], "exclude": []}
    for _ in range(4):
        lesion, seconds = timed(coseg.segment, study, click, **points)
        yield lesion, seconds
        point, missed = deepest_error(label_map([lesion.anatomy_mask], truth.grid), truth)
        points["include" if missed else "exclude"].append(point)


def main():
    table, rng = DiceTable(), np.random.default_rng(0)
    milliseconds, agreements = defaultdict(list), defaultdict(list)
    for case in each_case(__doc__):
        study, truths = case.load(), case.truths()
        for (row, (method, settings)), prompt in itertools.product(VARIANTS.items(), ("spheres", "click")):
            if study.anatomy is not None or not settings.anatomy_only:
                masks, seconds = timed(
                    attempt, study, getattr(case, prompt), method=method, settings=settings, repeats=2
                )
                table.add(f"{row}, {prompt}", case, truths, masks)
                milliseconds[f"{row}, {prompt}"].append(1000 * seconds)
        name, truth = next(iter(truths.items()))
        prompter = Prompter(truth)
        contours = [attempt(study, prompter.click(rng, Volume.of(study.pet))) for _ in range(10)]
        pairs = [dice(a[name], b[name]) if a and b else 0 for a, b in itertools.combinations(contours, 2)]
        agreements[case.set].append(np.median(pairs))
        for masks in contours:
            table.add("graphcut, ten other clicks", case, truths, masks)
        if case.set == "sarcoma":
            table.add("graphcut, click, PET alone", case, truths, attempt(case.load(None), case.click))
            for method in ("graphcut", "randomwalk"):
                table.add(
                    f"{method}, spheres, PET/MR", case, truths, attempt(case.load("mr"), case.spheres, method=method)
                )
            for count, (lesion, seconds) in enumerate(corrected(study, case.click, truth)):
                table.add(f"graphcut, click, {count} corrections", case, truths, masks_of(lesion))
                milliseconds[f"sarcomas, click, {count} corrections"].append(1000 * seconds)
    table.print()
    print("\nMedian milliseconds")
    for row, values in milliseconds.items():
        print(f"  {row}: {np.median(values):.0f}")
    print("\nMedian Dice between ten clicks in one lesion")
    for name, values in agreements.items():
        reached = sum(value >= 0.95 for value in values)
        print(f"  {name}: {np.median(values):.3f}; lowest {min(values):.2f}; {reached} of {len(values)} reach 0.95")


if __name__ == "__main__":
    main()
