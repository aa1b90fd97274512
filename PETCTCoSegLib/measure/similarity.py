"""The complex wavelet structural similarity index (Sampat et al., IEEE Trans Image Process 2009;18:2385).

Bagci et al. compare two tracers with it. It forgives shifts of a voxel or so, which change all phases alike.
"""

import numpy as np
from scipy import fft, ndimage

_ORIENTATIONS, _WINDOW = 8, 7
_STEADYING = 1e-4  # of the mean energy: where both images are flat, they agree


def cw_ssim(a: np.ndarray, b: np.ndarray, within: np.ndarray) -> float:
    """The mean over the windows of all slices that are centred in a mask: 1 for the same structure, 0 for none shared.

    Each image is divided by its mean there, so units do not matter. One level of the steerable pyramid is used: that
    around a wavelength of 8 pixels.
    """
    slices = within.any(axis=(1, 2))
    a, b, within = a[slices], b[slices], within[slices]
    shape = [2 * fft.next_fast_len(n // 2 + _WINDOW) for n in a.shape[1:]]
    border = [(0, 0), *((0, wide - n) for wide, n in zip(shape, a.shape[1:], strict=True))]
    # The band lies in the inner half of the spectrum, so half the pixels hold it.
    inner = np.ix_(*(np.rint(fft.fftfreq(n // 2) * (n // 2)).astype(int) for n in shape))
    spectra = [
        fft.fft2(np.pad(image / image[within].mean(), border, "symmetric").astype(np.float32))[:, inner[0], inner[1]]
        for image in (a, b)
    ]
    centers = ndimage.maximum_filter(np.pad(within, border), (1, 2, 2))[:, ::2, ::2]
    scores = []
    for band in _bands(inner[0] / shape[0], inner[1] / shape[1]):
        x, y = (fft.ifft2(spectrum * band) for spectrum in spectra)
        shared, energy = (
            np.abs(ndimage.uniform_filter(values, (1, _WINDOW, _WINDOW), mode="wrap")[centers])
            for values in (2 * x * y.conj(), np.abs(x) ** 2 + np.abs(y) ** 2)
        )
        steadying = _STEADYING * energy.mean() + 1e-12
        scores.append(np.mean((shared + steadying) / (energy + steadying)))
    return float(np.mean(scores))


def _bands(rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    """Frequencies are in cycles for each pixel. Each filter covers half the plane, which makes its output complex."""
    octaves = np.log2(np.maximum(8 * np.hypot(rows, columns), 1e-9))
    radial, angle = np.cos(np.pi / 2 * np.clip(octaves, -1, 1)), np.arctan2(rows, columns)
    return [
        (radial * np.maximum(np.cos(angle - np.pi * n / _ORIENTATIONS), 0) ** (_ORIENTATIONS - 1)).astype(np.float32)
        for n in range(_ORIENTATIONS)
    ]
