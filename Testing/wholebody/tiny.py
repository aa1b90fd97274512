"""Simulated cases, and the commands that train tiny models on them."""

import csv

import SimpleITK as sitk

from PETCTCoSegLib.cli import main
from Testing.wholebody.bodies import ORGAN_NAMES, organ_maps, simulate

ORGANS = ORGAN_NAMES[:3]


def coarse_scan(number, tracer):
    return simulate(organ_maps()[number], tracer, seed=[3, number], lesions=10, voxel_mm=8, radius_mm=(16, 24))


def write_cases(folder):
    with (folder / "cases.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(("pet", "ct", "lesions", "organs", "tracer"))
        for number in range(8):
            for tracer in ("FDG", "PSMA"):
                scan = coarse_scan(number, tracer)
                files = {f"{tracer}{number}_{name}.nrrd": name for name in ("pet", "ct", "lesions", "organs")}
                for path, name in files.items():
                    sitk.WriteImage(getattr(scan, name).to_image(), folder / path)
                table.writerow((*files, tracer))
    return folder / "cases.csv"


def train_segmenter(cases, folder):
    recipe = ["--epochs", "2", "--iterations", "120", "--batch", "2", "--patch", "32", "--features", "8", "--learning-rate", "0.02", "--device", "cpu"]
    command = ["train", "segmenter", str(cases), "--out", str(folder), "--tracer", "FDG", "--organs", *ORGANS]
    assert main([*command, *recipe]) == 0
    return folder / "model"


def train_classifier(cases, folder):
    recipe = ["--epochs", "40", "--batch", "8", "--size", "64", "--learning-rate", "0.001", "--device", "cpu"]
    assert main(["train", "classifier", str(cases), "--out", str(folder), *recipe]) == 0
    return folder / "classifier.pt"
