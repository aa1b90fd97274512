"""Our inference against nnUNetv2_predict on the CPU, with one model and nnU-Net's default options."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import PETCTCoSegLib as coseg
from PETCTCoSegLib.commands.progress import StepPrinter
from PETCTCoSegLib.image.grid import volume_ml
from PETCTCoSegLib.measure.agreement import dice
from Testing.wholebody import tiny
from Testing.wholebody.bodies import organ_maps, simulate
from Testing.wholebody.scoring import all_lesions

FIELD_MM = 600


def in_scanner(scan):
    """With the air around the body that a scanner's field holds, and its faint scatter."""
    grid = scan.pet.grid
    pet = scan.pet.padded(np.maximum((FIELD_MM / grid.spacing - grid.shape) // 2, 0).astype(int) * (0, 1, 1))
    pet.array[:] += np.random.default_rng(0).uniform(0, 0.02, pet.grid.shape)
    return coseg.load(pet.to_image(), scan.ct.to_image(), "SUVbw")


def compare(model, study, folder, rounds):
    theirs = tiny.NnUNetCommand(model, study, folder)
    options = coseg.ModelOptions(trust=True, device="cpu")
    for _ in range(rounds):
        start = clocks_s()
        ours = all_lesions(coseg.detect(study, tracer="FDG", model=model, options=options, progress=StepPrinter()))
        middle = clocks_s()
        reference = theirs.run()
        for name, ours_s, theirs_s in zip(("Elapsed", "CPU"), middle - start, clocks_s() - middle, strict=True):
            print(f"{name}: detect {ours_s:.1f} s; nnUNetv2_predict {theirs_s:.1f} s; ratio {theirs_s / ours_s:.2f}")
        print(f"Dice {dice(ours, reference):.4f} on {volume_ml(reference):.0f} mL")


def clocks_s():
    """Elapsed time, and the CPU time of this process with its children."""
    return np.array((time.perf_counter(), sum(os.times()[:4])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="from train segmenter (default: train a tiny one on phantoms)")
    parser.add_argument("--lesions", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", nnUNet_def_n_proc="1")  # one thread each
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = arguments.model or tiny.train_segmenter(tiny.write_cases(folder), folder / "training")
        scan = simulate(organ_maps()[10], "FDG", 0, lesions=arguments.lesions, voxel_mm=8, radius_mm=(16, 24))
        compare(model, in_scanner(scan), folder, arguments.rounds)
