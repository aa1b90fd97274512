"""Load a generated 600-slice CT with PETCTCoSeg and with SimpleITK's series reader, in turns, and export onto it.

python -m Testing.benchmarks.dicom_loading
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from PETCTCoSegLib.exporting import export_structures
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.image.structure import Structure, tg263_name
from PETCTCoSegLib.io.dicom.pixels import read_volume
from PETCTCoSegLib.io.dicom.reading import open_series
from Testing.io.scanner import save, slices

SLICES, ROUNDS, LESIONS = 600, 7, 100


def write_ct(folder):
    plane = np.random.default_rng(0).integers(0, 2000, (512, 512), np.int16)
    datasets = slices([plane + index for index in range(SLICES)], RescaleIntercept=-1024)
    for dataset in datasets:  # a scanner writes about 150 elements
        block = dataset.private_block(0x0019, "FILLER", create=True)
        for element in range(120):
            block.add_new(element, "DS", "1.25")
    save(datasets, folder)


def ours(folder):
    return read_volume(open_series(folder))


def simpleitk(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def time_export(folder, out):
    stack, rng, structures = open_series(folder), np.random.default_rng(0), []
    for number in range(1, LESIONS + 1):
        center = stack.grid.to_lps(rng.uniform(0.1, 0.9, 3) * stack.grid.shape)
        grid = stack.grid.crop(stack.grid.box_around(center, 16))
        structures.append(Structure(tg263_name(number), Volume(grid.ball(center, 15), grid).to_image()))
    for name in ("rtstruct", "seg"):
        start = time.perf_counter()
        export_structures(structures, stack, out, formats=name)
        print(f"{name} of {LESIONS} lesions of 30 mm: {time.perf_counter() - start:.1f} s")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "ct")
        write_ct(folder)
        assert np.array_equal(Volume.of(ours(folder)).array, Volume.of(simpleitk(folder)).array)
        seconds = {ours: [], simpleitk: []}
        for _ in range(ROUNDS):
            for reader, times in seconds.items():
                start = time.perf_counter(), time.process_time()
                reader(folder)
                times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
        for reader, times in seconds.items():
            print("{}: median {:.2f} s, of the processor {:.2f} s".format(reader.__name__, *np.median(times, axis=0)))
        time_export(folder, Path(name, "out"))


if __name__ == "__main__":
    main()
