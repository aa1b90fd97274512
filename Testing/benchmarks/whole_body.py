"""The built-in detector: on the real scan against SimpleITK, and on simulated bodies."""

import argparse
import tempfile
import time
from collections import Counter, defaultdict

import numpy as np
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.measure.detection import evaluation
from PETCTCoSegLib.wholebody.delineate import peak_of
from Testing.cases import DATA, read_cases
from Testing.wholebody.bodies import VIEWS, organ_maps, simulate
from Testing.wholebody.scoring import all_lesions, real_scan, score


def threshold_and_statistics(pet):
    sitk.LabelStatisticsImageFilter().Execute(pet, sitk.ConnectedComponent(pet >= 4))


def speed(name, study):
    found = coseg.detect(study)
    clicks = [coseg.Click(peak_of(Volume.of(study.pet), Volume.of(one.pet_mask))[0]) for one in found.lesions]
    runs = {
        "detect": lambda: coseg.detect(study),
        "SimpleITK": lambda: threshold_and_statistics(study.pet),
        "clicks": lambda: [coseg.segment(study, click) for click in clicks],
    }
    seconds = defaultdict(list)
    for _ in range(7):
        for key, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[key].append(time.perf_counter() - start)
    ours, theirs, clicking = (np.median(values) for values in seconds.values())
    print(
        f"{name}: detect {ours:.3f} s; SimpleITK {theirs:.3f} s; {len(clicks)} clicks {clicking:.3f} s; "
        f"less the clicks, {(ours - clicking) / theirs:.2f} times SimpleITK"
    )


def real():
    with tempfile.TemporaryDirectory() as folder:
        study, truth = real_scan(folder)
    for preset in ("default", "suv4"):
        found = coseg.detect(study, preset=preset)
        print(f"Real scan, {preset}: {len(found.lesions)} lesions, {evaluation(all_lesions(found), truth)}")
    sarcomas()
    speed("Real scan", study)
    speed("Simulated, 12 nodes in the neck", simulate(organ_maps()[7], "FDG", 0, lesions=0, neck_nodes=12).study())


def sarcomas():
    """Crops around the tumour, without liver or brain. The click's networks were fitted on these."""
    results = []
    for case in read_cases("sarcoma"):
        found = coseg.detect(coseg.load(DATA / case.pet, pet_units="SUVbw"))
        results.append(evaluation(all_lesions(found), case.truths()["anatomy"]))
    dices, false_ml = np.transpose([(result.dice, result.false_positive_ml) for result in results])
    print(f"Sarcomas: {np.count_nonzero(dices)} of {len(dices)} found; mean false volume {false_ml.mean():.0f} mL")


def simulated(seed):
    totals = defaultdict(Counter)
    for number, path in enumerate(organ_maps()):
        for tracer in ("FDG", "PSMA"):
            scan = simulate(path, tracer, [seed, number, len(tracer)], neck_nodes=4 * (number % 2))
            for view, heights_mm in VIEWS.items():
                options = {"with_ct": number % 4 == 0, "units": "unknown" if number % 4 == 2 else "SUVbw"}
                totals[tracer, view].update(score(scan.view(*heights_mm), tracer, **options))
    print("| Simulated | Tracer right | Unsure | Lesions over 1 mL found | Mean false volume | Mean Dice |")
    print("|---" * 6 + "|")
    for (tracer, view), n in totals.items():
        found = f"{n['found']} of {n['planted']} ({n['found'] / n['planted']:.0%})"
        tracers = f"{n['right']} of {n['scans']} | {n['unsure']}"
        means = f"{n['false_ml'] / n['scans']:.1f} mL | {n['dice'] / n['scans']:.2f}"
        print(f"| {tracer}, {view} | {tracers} | {found} | {means} |")
    print("Totals over three times the truth plus 100 mL:", sum(n["inflated"] for n in totals.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("real", "simulated"))
    parser.add_argument("--seed", type=int, default=300)
    arguments = parser.parse_args()
    real() if arguments.part == "real" else simulated(arguments.seed)
