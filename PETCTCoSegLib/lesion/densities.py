"""Weighted kernel densities of image values, in linear time: one histogram and one convolution."""

import numpy as np
from scipy import ndimage


def density(bins: np.ndarray, weights: np.ndarray, count: int, bandwidth_bins: float) -> np.ndarray:
    """The share of the weight in each of ``count`` bins, smoothed by a Gaussian kernel."""
    histogram = np.bincount(bins.ravel(), weights.ravel(), count)
    return ndimage.gaussian_filter1d(histogram / max(histogram.sum(), 1e-12), bandwidth_bins)


def log_ratio(
    bins: np.ndarray, inside: np.ndarray, outside: np.ndarray, count: int, bandwidth_bins: float, floor: float
) -> np.ndarray:
    """For each bin, the log of how much likelier its value is inside than outside. ``floor`` tames rare values."""
    likely_in, likely_out = (density(bins, weights, count, bandwidth_bins) + floor for weights in (inside, outside))
    return np.log(likely_in / likely_out).astype(np.float32)


def to_bins(values: np.ndarray, low: float, high: float, count: int) -> np.ndarray:
    scaled = (values - np.float32(low)) * np.float32(count / max(high - low, 1e-30))
    return np.clip(scaled, 0, count - 1).astype(np.intp)


def quantiles(values: np.ndarray, *shares: float) -> list[float]:
    """Nearest-rank quantiles, without np.quantile's overhead."""
    ordered = np.sort(values, axis=None)
    return [float(ordered[round(share * (ordered.size - 1))]) for share in shares]
