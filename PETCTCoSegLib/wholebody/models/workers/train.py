"""Plans, preprocesses and trains an nnU-Net after Liu et al. 2024: a residual encoder, with Dice and focal loss."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
from nnunetv2.experiment_planning.experiment_planners.network_topology import get_pool_and_conv_props
from nnunetv2.experiment_planning.experiment_planners.residual_unets.residual_encoder_unet_planners import (
    nnUNetPlannerResEncM,
)
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

_DATASET, _CONFIGURATION, _PLANS = 1, "3d_fullres", "nnUNetResEncUNetMPlans"
_FOCUS = 2.0
_MOST_FEATURES = 320


class DiceAndFocalLoss(torch.nn.Module):
    """Equations 1 and 2. The paper gives no alpha or gamma: these are 1 and 2."""

    def forward(self, logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        target, log_chances = target.long(), logits.float().log_softmax(dim=1)
        of_truth = log_chances.gather(1, target)
        focal = -((1 - of_truth.exp()) ** _FOCUS * of_truth).mean()
        chances, truth = log_chances.exp(), torch.zeros_like(log_chances).scatter_(1, target, 1)
        axes = (0, *range(2, logits.ndim))
        dice = 2 * (chances * truth).sum(axes) / ((chances**2).sum(axes) + truth.sum(axes) + 1e-5)
        return focal + 1 - dice[1:].mean()


def plan(request: dict[str, Any], plans_file: Path) -> None:
    """nnU-Net's plan for these cases, with the recipe's patch, batch and two blocks to a stage, as in ResNet-18."""
    recipe, processes = request["recipe"], max(min((os.cpu_count() or 2) // 2, 8), 1)
    planning.extract_fingerprint_dataset(_DATASET, num_processes=processes, verbose=False)
    plans, _ = planning.plan_experiment_dataset(_DATASET, nnUNetPlannerResEncM)
    configuration = plans["configurations"][_CONFIGURATION]
    _, strides, kernels, patch, _ = get_pool_and_conv_props(configuration["spacing"], [recipe["patch"]] * 3, 4, 99)
    stages = len(strides)
    configuration.update(patch_size=[int(n) for n in patch], batch_size=recipe["batch"])
    configuration["architecture"]["arch_kwargs"].update(
        n_stages=stages,
        strides=strides,
        kernel_sizes=kernels,
        features_per_stage=[min(recipe["features"] * 2**stage, _MOST_FEATURES) for stage in range(stages)],
        n_blocks_per_stage=[1] + [2] * (stages - 1),
        n_conv_per_stage_decoder=[1] * (stages - 1),
    )
    plans["configurations"] = {_CONFIGURATION: configuration}
    plans_file.write_text(json.dumps(plans, indent=1))
    planning.preprocess_dataset(_DATASET, _PLANS, [_CONFIGURATION], [processes])


def train(request: dict[str, Any], plans_file: Path) -> Path:
    """With nnU-Net's own trainer class, so that any installation of nnU-Net can load the result."""
    from predict import device_named

    recipe, device = request["recipe"], device_named(request["device"])
    if device.type == "cpu":  # the network needs the cores more than the loaders do
        os.environ.setdefault("nnUNet_n_proc_DA", "0")
    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002 (nnU-Net draws from the global generator)
    plans, dataset = (json.loads(file.read_bytes()) for file in (plans_file, plans_file.with_name("dataset.json")))
    trainer = nnUNetTrainer({**plans, "continue_training": request["resume"]}, _CONFIGURATION, "all", dataset, device)
    trainer.num_epochs, trainer.initial_lr = recipe["epochs"], recipe["learning_rate"]
    trainer.num_iterations_per_epoch = recipe["iterations"]
    trainer.num_val_iterations_per_epoch = max(recipe["iterations"] // 25, 1)
    trainer.save_every = 1
    trainer.initialize()
    trainer.loss.loss = DiceAndFocalLoss()  # within the wrapper for deep supervision
    latest = Path(trainer.output_folder, "checkpoint_latest.pth")
    if request["resume"] and latest.exists():
        trainer.load_checkpoint(str(latest))
    begin_epoch = trainer.on_epoch_start

    def report() -> None:
        done = trainer.current_epoch
        print(f"@progress {done / trainer.num_epochs:.4f} Epoch {done + 1} of {trainer.num_epochs}")
        begin_epoch()

    trainer.on_epoch_start = report
    trainer.run_training()
    return Path(trainer.output_folder_base)


def main(request: dict[str, Any]) -> None:
    plans_file = Path(request["preprocessed"], f"{_PLANS}.json")
    planned = plans_file.with_name("complete")
    if not planned.exists():
        print("@progress 0 Planning and preprocessing")
        plan(request, plans_file)
        planned.touch()
    shutil.move(train(request, plans_file), request["model"])


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_bytes()))
