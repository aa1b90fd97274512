"""nnU-Net's own preprocessing, windows and weights, without the work that cannot change a lesion.

Windows without uptake are skipped. The mirror images, seven eighths of the work, are run only for windows that
carry weight where a first pass finds a lesion possible.
"""

import itertools
import json
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.inference.sliding_window_prediction import compute_gaussian
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
from nnunetv2.utilities.find_objects import recursive_find_trainer_class_by_name
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

_EMPTY = 0.03  # of the way from the PET's least value to its 99th percentile
_POSSIBLE = -2.0  # log odds of lesion, against the likeliest other label
_LEAST_WEIGHT = 0.1  # a window's share of a voxel
_BATCH_VOXELS = 64**3


class LesionPredictor(nnUNetPredictor):
    def __init__(self, request: dict[str, Any], device: torch.device) -> None:
        super().__init__(use_mirroring=request["mirror"], device=device, allow_tqdm=False)
        self.request, self.folds_done = request, 0
        dataset, plans = (json.loads(Path(request["model"], f"{n}.json").read_bytes()) for n in ("dataset", "plans"))
        folds = [torch.load(path, map_location="cpu", weights_only=False) for path in request["checkpoints"]]
        plans_manager, first = PlansManager(plans), folds[0]
        configuration = plans_manager.get_configuration(first["init_args"]["configuration"])
        if configuration.previous_stage_name is not None:
            raise ValueError("it is the second stage of a cascade; give a model of one stage")
        heads = plans_manager.get_label_manager(dataset).num_segmentation_heads
        network = _trainer(first["trainer_name"]).build_network_architecture(
            plans_manager, configuration, len(configuration.normalization_schemes), heads, enable_deep_supervision=False
        )
        weights, axes = [fold["network_weights"] for fold in folds], first.get("inference_allowed_mirroring_axes")
        self.manual_initialization(network, plans_manager, configuration, weights, dataset, first["trainer_name"], axes)

    @torch.inference_mode()
    def _internal_predict_sliding_window_return_logits(
        self, data: torch.Tensor, slicers: list[Any], do_on_device: bool = True
    ) -> torch.Tensor:
        pet = data[self.request["pet_channel"]]
        level = pet.min() + _EMPTY * (np.percentile(pet[::3, ::3, ::3].numpy(), 99) - pet.min())
        patch = tuple(self.configuration_manager.patch_size)
        gaussian = compute_gaussian(patch, value_scaling_factor=10, dtype=torch.float32, device=torch.device("cpu"))
        sums, weights = torch.zeros((self.label_manager.num_segmentation_heads, *pet.shape)), torch.zeros(pet.shape)
        windows = [window for window in slicers if pet[window[1:]].max() > level]
        for number, first_pass in enumerate(self._logits(data[window] for window in windows)):
            self._report(0.4 * number / len(windows), f"Searching {len(windows)} of {len(slicers)} windows")
            window = windows[number]
            sums[window] += gaussian * first_pass
            weights[window[1:]] += gaussian
        unseen = weights == 0
        weights[unseen] = 1
        logits = sums.div_(weights)
        if self.label_manager.has_regions:
            logits[:, unseen] = -10
        else:
            logits[0, unseen] = 10
        if self.use_mirroring and self.allowed_mirroring_axes:
            possible = self._lesion_odds(logits) > _POSSIBLE
            windows = [w for w in windows if (possible[w[1:]] & (gaussian > _LEAST_WEIGHT * weights[w[1:]])).any()]
            for number, window in enumerate(windows):
                self._report(0.4 + 0.6 * number / len(windows), f"Refining lesions in {len(windows)} windows")
                logits[window] += gaussian / weights[window[1:]] * self._change_by_mirroring(data[window])
        self.folds_done += 1
        return logits.half()

    def _logits(self, patches: Iterable[torch.Tensor]) -> Iterator[torch.Tensor]:
        """Small patches go in batches: for one alone, PyTorch picks a far slower convolution on the CPU."""
        size, waiting = min(max(_BATCH_VOXELS // math.prod(self.configuration_manager.patch_size), 1), 8), iter(patches)
        while batch := list(itertools.islice(waiting, size)):
            yield from self.network(torch.stack(batch).to(self.device)).float().cpu()

    def _change_by_mirroring(self, patch: torch.Tensor) -> torch.Tensor:
        """The plain patch is run again: keeping the first pass of every window would take gigabytes."""
        axes = [axis + 1 for axis in self.allowed_mirroring_axes]
        mirrors = [flips for count in range(len(axes) + 1) for flips in itertools.combinations(axes, count)]
        results = map(torch.flip, self._logits(map(patch.flip, mirrors)), mirrors)
        plain = next(results)
        return sum(results, plain) / len(mirrors) - plain

    def _lesion_odds(self, logits: torch.Tensor) -> torch.Tensor:
        manager = self.label_manager
        labels = manager.regions_class_order if manager.has_regions else manager.all_labels
        lesion = logits[[label in self.request["lesion_labels"] for label in labels]].amax(dim=0)
        return lesion if manager.has_regions else lesion - logits.amax(dim=0)

    def _report(self, share: float, step: str) -> None:
        print(f"@progress {(self.folds_done + share) / len(self.list_of_parameters):.4f} {step}")


def _trainer(name: str) -> Any:
    """Most custom trainers change only the training. If one changed the network, its weights will not load."""
    if name == nnUNetTrainer.__name__:
        return nnUNetTrainer
    try:
        return recursive_find_trainer_class_by_name(name)
    except RuntimeError:
        return nnUNetTrainer


def device_named(name: str) -> torch.device:
    """Apple's GPUs lack some 3D operations, so they are used only when asked for."""
    return torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)


def main(request: dict[str, Any]) -> None:
    predictor = LesionPredictor(request, device_named(request["device"]))
    print(f"@progress 0 Preparing the scan for the {predictor.device.type.upper()}")
    labels = predictor.predict_single_npy_array(np.load(request["image"]), {"spacing": request["spacing_mm"]})
    np.save(request["labels"], labels)


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_bytes()))
