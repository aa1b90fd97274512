"""The small fitted networks that turn a voxel's features into log-odds."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

WEIGHTS_FILE = Path(__file__).with_name("networks.json")
_BATCH = 1024  # keeps each layer's activations in the processor's cache
_ZEROS = np.zeros(_BATCH, np.float32)  # several times quicker to compare with than the scalar


@dataclass(frozen=True)
class Network:
    """A perceptron with rectified hidden layers. Each layer is a matrix whose last column is the bias."""

    layers: tuple[np.ndarray, ...]

    def __call__(self, features: list[np.ndarray]) -> np.ndarray:
        """Log-odds, shaped like each feature."""
        return self.at(features, np.arange(features[0].size)).reshape(features[0].shape)

    def at(self, features: list[np.ndarray], voxels: np.ndarray) -> np.ndarray:
        """Log-odds at some flat indices."""
        table = np.empty((len(features) + 1, len(voxels)), np.float32)
        for row, feature in zip(table, features, strict=False):
            feature.astype(np.float32, copy=False).take(voxels, out=row, mode="wrap")  # this mode needs no buffer
        table[-1] = 1
        # A last row of ones carries each layer's bias, which spares a pass over its activations.
        hidden = [np.ones((len(layer) + 1, _BATCH), np.float32) for layer in self.layers[:-1]]
        odds = np.empty(len(voxels), np.float32)
        for start in range(0, len(voxels), _BATCH):
            values = table[:, start : start + _BATCH]
            for layer, buffer in zip(self.layers, hidden, strict=False):
                active = buffer[:-1, : values.shape[1]]
                np.maximum(np.matmul(layer, values, out=active), _ZEROS[: values.shape[1]], out=active)
                values = buffer[:, : values.shape[1]]
            odds[start : start + _BATCH] = self.layers[-1][0] @ values
        return odds


Networks = dict[str, Network]


@cache
def fitted() -> Networks:
    stored = json.loads(WEIGHTS_FILE.read_text())
    return {name: Network(tuple(np.array(layer, np.float32) for layer in layers)) for name, layers in stored.items()}


def chance(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
