"""Write a simulated whole-body FDG study of clinical size, as NIfTI and as DICOM, with a click on each lesion.

Its folder ``tenth`` holds the same for a tenth of the slices.

python -m Testing.benchmarks.full_study DIR
"""

import json
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from PETCTCoSegLib.image.grid import Grid, Volume, lps_to_ras
from PETCTCoSegLib.image.resample import in_view, sample
from Testing.io.scanner import SUV_PER_BQ_ML, save_image
from Testing.wholebody.bodies import organ_maps, simulate

CT_SHAPE, CT_PIXEL_MM = (1000, 512, 512), 0.9766
PET_SHAPE, PET_PIXEL_MM = (650, 440, 440), 1.65
LESIONS = 100


def on_scanner_grid(volume, shape, pixel_mm, outside):
    corners = volume.grid.corners()
    steps = np.diag([pixel_mm, pixel_mm, np.ptp(corners[:, 2]) / shape[0]])[:, ::-1]
    grid = Grid(shape, corners.mean(axis=0) - steps @ (np.subtract(shape, 1) / 2), steps)
    return Volume(np.where(in_view(volume.grid, grid), sample(volume, grid), np.float32(outside)), grid)


def write(folder):
    rng = np.random.default_rng(0)
    scan = simulate(organ_maps()[12], "FDG", seed=104, lesions=LESIONS)
    pet = on_scanner_grid(scan.pet, PET_SHAPE, PET_PIXEL_MM, 0).to_image()
    hu = on_scanner_grid(scan.ct, CT_SHAPE, CT_PIXEL_MM, -1000)
    ct = Volume(hu.array.astype(np.int16) + rng.integers(-20, 21, CT_SHAPE, np.int16), hu.grid).to_image()
    centers = np.array([mask.grid.to_lps(np.argwhere(mask.array).mean(axis=0)) for mask in scan.planted()])
    save_study(pet, ct, centers, folder)
    pet, ct = (image[:, :, image.GetDepth() // 2 : image.GetDepth() * 6 // 10] for image in (pet, ct))
    low, high = Grid.of(pet).bounds()[:, 2]
    save_study(pet, ct, centers[(centers[:, 2] > low + 10) & (centers[:, 2] < high - 10)], folder / "tenth")


def save_study(pet, ct, centers_lps, folder):
    folder.mkdir(parents=True)
    sitk.WriteImage(pet, folder / "pet.nii.gz")
    sitk.WriteImage(ct, folder / "ct.nii.gz")
    slope = 40 / 32767
    save_image(pet / SUV_PER_BQ_ML, "PT", folder / "dicom" / "pet", round(slope / SUV_PER_BQ_ML, 4))
    save_image(ct, "CT", folder / "dicom" / "ct", SeriesNumber=2)
    (folder / "clicks.json").write_text(json.dumps(np.round(lps_to_ras(centers_lps), 1).tolist()))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
