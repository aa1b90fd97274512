"""Fitting one network to a table."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from PETCTCoSegLib.lesion.network import Network

VOXELS_PER_EXAMPLE = 350
HIDDEN = (48, 24)


def fit_network(rows, hidden=HIDDEN, alpha=3.5, batch_size=1024, epochs_per_rate=1):
    """``rows`` holds pairs of a table of features and its labels."""
    table, label = (np.concatenate(part) for part in zip(*rows, strict=True))
    mean, deviation = table.mean(axis=0), table.std(axis=0) + 1e-3
    table = ((table - mean) / deviation).astype(np.float32)
    model = MLPClassifier(
        hidden, alpha=alpha, batch_size=batch_size, learning_rate_init=4e-3, random_state=0, max_iter=1
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(table, label)
        for rate in np.repeat((4e-3, 3e-3, 2e-3, 1e-3, 5e-4, 1e-4), epochs_per_rate):
            model._optimizer.learning_rate_init = float(rate)  # scikit-learn has no public schedule for Adam
            model.partial_fit(table, label)
    weights, biases = [w.T for w in model.coefs_], list(model.intercepts_)
    weights[0] = weights[0] / deviation
    biases[0] = biases[0] - weights[0] @ mean
    layers = [np.column_stack(layer) for layer in zip(weights, biases, strict=True)]
    return Network(tuple(np.round(layer, 4).astype(np.float32) for layer in layers))


def draw_voxels(features, truth, interest, rng):
    """Some voxels' features and labels. ``interest`` must not depend on the truth, or the odds are biased."""
    interest = interest.ravel().astype(float) + 1e-12
    chosen = rng.choice(interest.size, VOXELS_PER_EXAMPLE, p=interest / interest.sum())
    return np.stack([feature.ravel()[chosen] for feature in features], axis=1), truth.ravel()[chosen]
