"""A generated thorax, for the demo and for tests. Nothing in it comes from a patient."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from .filters import smooth
from .grid import Grid, Volume, lps_to_ras
from .resample import sample

FWHM_PER_SIGMA = 2.3548


@dataclass(frozen=True)
class Phantom:
    """PET in SUV, CT in HU, the tumour on the CT's grid, and a pair of spheres for it."""

    pet: sitk.Image
    ct: sitk.Image
    truth: sitk.Image
    center_ras: tuple[float, float, float]
    inner_mm: float
    outer_mm: float


def centered_grid(size_mm: ArrayLike, spacing_mm: ArrayLike) -> Grid:
    """An axial grid around the origin. Both arguments are in L, P, S order."""
    spacing = np.broadcast_to(spacing_mm, 3).astype(float)
    counts = np.rint(np.divide(size_mm, spacing)).astype(int)
    return Grid(tuple(counts[::-1].tolist()), -(counts - 1) * spacing / 2, np.diag(spacing)[:, ::-1])


def ellipsoid(grid: Grid, center_lps: ArrayLike, radii_mm: ArrayLike) -> np.ndarray:
    """Radii are in L, P, S order; the grid is axial."""
    radii = np.broadcast_to(radii_mm, 3).astype(float)
    return Grid(grid.shape, grid.origin / radii, grid.steps / radii[:, None]).distance_to(center_lps / radii) <= 1


def scan_pet(activity: Volume, grid: Grid, fwhm_mm: float, noise: float, rng: np.random.Generator) -> Volume:
    """Blur, sample, and add correlated noise whose standard deviation is ``noise`` at an uptake of 1."""
    blurred = smooth(activity.array, fwhm_mm / FWHM_PER_SIGMA / activity.grid.spacing)
    uptake = sample(Volume(blurred, activity.grid), grid)
    grain = smooth(rng.standard_normal(grid.shape, np.float32), 0.3 * fwhm_mm / grid.spacing)
    return Volume(np.maximum(uptake + np.float32(noise) * np.sqrt(uptake) * grain / grain.std(), 0), grid)


def thorax(seed: int = 0) -> Phantom:
    """Lungs, chest wall, heart and a tumour against the wall. The PET is 2.7 mm out of step with the CT."""
    rng = np.random.default_rng(seed)
    size_mm = (340, 250, 150)
    grid = centered_grid(size_mm, (1.25, 1.25, 2.5))
    height_mm = grid.to_lps(np.outer(np.arange(grid.shape[0]), (1, 0, 0)))[:, 2, None, None]

    def column(left_mm: float, back_mm: float, radii_mm: tuple[float, float]) -> np.ndarray:
        return ellipsoid(grid, (left_mm, back_mm, 0), (*radii_mm, 1e4))

    lungs = ellipsoid(grid, (-70, 0, -10), (58, 74, 170)) | ellipsoid(grid, (70, 0, -10), (58, 74, 170))
    vessels = smooth(rng.standard_normal(grid.shape, np.float32), (2.5, 1.5, 1.5))
    ribs = column(0, 0, (143, 97)) & ~column(0, 0, (135, 89)) & (height_mm % 28 < 11)
    tumour = (ellipsoid(grid, (-108, 22, 5), (20, 17, 19)) | ellipsoid(grid, (-95, 13, 11), 11)) & lungs
    tissues = [  # later ones cover earlier ones: shape, HU, SUV
        (column(0, 0, (162, 115)), -100, 0.3),
        (column(0, 0, (150, 103)), 45, 0.8),
        (ribs, 600, 1.0),
        (lungs, -820, 0.4),
        (lungs & (vessels > 2.3 * vessels.std()), -150, 0.6),
        (column(0, 72, (17, 16)), 350, 1.6),
        (ellipsoid(grid, (18, -28, -25), (56, 44, 48)), 50, 5.0),
        (ellipsoid(grid, (18, -28, -25), (44, 32, 36)), 40, 1.8),
        (tumour, 35, 9.0),
    ]
    hu, suv = np.full(grid.shape, -1000, np.float32), np.zeros(grid.shape, np.float32)
    for shape, tissue_hu, tissue_suv in tissues:
        hu[shape], suv[shape] = tissue_hu, tissue_suv
    ct = smooth(hu, (0.3, 0.6, 0.6)) + 12 * rng.standard_normal(grid.shape, np.float32)
    displaced = Grid(grid.shape, grid.origin + np.array((1.0, -1.5, 2.0)), grid.steps)
    pet = scan_pet(Volume(suv, displaced), centered_grid(size_mm, (4, 4, 3)), fwhm_mm=6.5, noise=0.12, rng=rng)
    r, a, s = lps_to_ras((-104, 19, 6)).tolist()
    return Phantom(
        pet.to_image(), Volume(ct.astype(np.int16), grid).to_image(), Volume(tumour, grid).to_image(), (r, a, s), 7, 34
    )
