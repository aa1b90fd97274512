"""The small fitted networks that turn a voxel's features into log-odds."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

WEIGHTS_FILE = Path(__file__).with_name("networks.json")
_BATCH = 2048  # keeps each layer's activations in the processor's cache


@dataclass(frozen=True)
class Network:
    """A perceptron with rectified hidden layers. Each layer is a matrix whose last column is the bias."""

    layers: tuple[np.ndarray, ...]

    def __call__(self, features: list[np.ndarray]) -> np.ndarray:
        """Log-odds, shaped like each feature."""
        table = np.stack(features, dtype=np.float32).reshape(len(features), -1)
        odds = np.empty(table.shape[1], np.float32)
        for start in range(0, table.shape[1], _BATCH):
            values = table[:, start : start + _BATCH]
            for layer in self.layers:
                values = layer[:, :-1] @ values
                values += layer[:, -1:]
                if layer is not self.layers[-1]:
                    np.maximum(values, 0, out=values)
            odds[start : start + _BATCH] = values[0]
        return odds.reshape(features[0].shape)


Networks = dict[str, Network]


@cache
def fitted() -> Networks:
    stored = json.loads(WEIGHTS_FILE.read_text())
    return {name: Network(tuple(np.array(layer, np.float32) for layer in layers)) for name, layers in stored.items()}


def chance(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
