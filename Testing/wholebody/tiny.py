"""Simulated cases, and the commands that train tiny models on them."""

import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import SimpleITK as sitk

from PETCTCoSegLib.cli import main
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.wholebody.models.child import PYTHON_VARIABLE
from PETCTCoSegLib.wholebody.models.folder import ModelFolder
from PETCTCoSegLib.wholebody.models.nnunet import channel
from Testing.wholebody.bodies import BRAIN, organ_maps, simulate


def coarse_scan(number, tracer):
    return simulate(organ_maps()[number], tracer, seed=[3, number], lesions=10, voxel_mm=8, radius_mm=(16, 24))


def write_cases(folder):
    with (folder / "cases.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(("pet", "lesions", "organs", "tracer"))
        for number in range(8):
            for tracer in ("FDG", "PSMA"):
                scan = coarse_scan(number, tracer)
                scan.organs.array[:] = scan.organs.array == BRAIN
                files = {f"{tracer}{number}_{name}.nrrd": name for name in ("pet", "lesions", "organs")}
                for path, name in files.items():
                    sitk.WriteImage(getattr(scan, name).to_image(), folder / path)
                table.writerow((*files, tracer))
    return folder / "cases.csv"


def train_segmenter(cases, folder):
    recipe = shlex.split("--epochs 2 --iterations 130 --batch 2 --patch 32 --features 8 --learning-rate 0.02")
    command = ["train", "segmenter", str(cases), "--out", str(folder), "--tracer", "FDG", "--organs", "brain"]
    assert main([*command, *recipe]) == 0
    return folder / "model"


def train_classifier(cases, folder):
    recipe = shlex.split("--epochs 40 --batch 8 --size 64 --learning-rate 0.001")
    assert main(["train", "classifier", str(cases), "--out", str(folder), *recipe]) == 0
    return folder / "classifier.pt"


_ADD_CT = """
import sys, torch
checkpoint = torch.load(sys.argv[1], weights_only=False)
weights = checkpoint["network_weights"]
weights.update({name: torch.cat([0 * w, w], 1) for name, w in weights.items() if "stem" in name and w.ndim == 5})
torch.save({**checkpoint, "trainer_name": "SomeoneElsesTrainer"}, sys.argv[1])
"""


def model_python():
    return Path(os.environ.get(PYTHON_VARIABLE, sys.executable))


def add_idle_ct_channel(model):
    """Makes a model take CT and PET, by a trainer that nnU-Net does not know. The CT has no weight."""
    subprocess.run([model_python(), "-c", _ADD_CT, model / "fold_all" / "checkpoint_final.pth"], check=True)
    dataset, plans = (json.loads((model / f"{name}.json").read_text()) for name in ("dataset", "plans"))
    for key in ("normalization_schemes", "use_mask_for_norm"):
        plans["configurations"]["3d_fullres"][key] *= 2
    properties = plans["foreground_intensity_properties_per_channel"]
    properties["1"] = properties["0"]
    (model / "plans.json").write_text(json.dumps(plans))
    (model / "dataset.json").write_text(json.dumps({**dataset, "channel_names": {"0": "CT", "1": "SUV"}}))
    return model


class NnUNetCommand:
    """``nnUNetv2_predict`` with its defaults, on the inputs that ``detect`` gives the model."""

    def __init__(self, model, study, folder):
        self.folder, self.model = folder, ModelFolder.read(model)
        shutil.copytree(model, folder / "Dataset001_Lesions" / "nnUNetTrainer__nnUNetPlans__3d_fullres")
        (folder / "in").mkdir()
        for index, kind in enumerate(self.model.channels):
            sitk.WriteImage(channel(study, kind).to_image(), folder / "in" / f"scan_{index:04}.nii.gz")

    def run(self, *options):
        """The lesions."""
        command = [model_python().with_name("nnUNetv2_predict"), "-i", "in", "-o", "out", *options]
        command += shlex.split("-d 1 -c 3d_fullres -f all -device cpu -npp 0 -nps 0 --disable_progress_bar")
        subprocess.run(command, cwd=self.folder, env={**os.environ, "nnUNet_results": str(self.folder)}, check=True)
        return Volume.of(sitk.ReadImage(self.folder / "out" / "scan.nii.gz") == self.model.lesion_labels[0])
