"""Time and peak memory of reading and writing the full study, beside SimpleITK's own readers and writer.

python -m Testing.benchmarks.dicom_loading DIR [--rounds N] [--only TEXT]    (DIR is made by full_study; Linux)

Each run is a process of its own. Memory is the peak above that of the imports, over the size of the loaded images.
"""

import argparse
import json
import multiprocessing
import re
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import PETCTCoSegLib.io.dicom.reading
import PETCTCoSegLib.io.dicom.seg  # noqa: F401 (so that imports are not timed)
from PETCTCoSegLib.exporting import export, structures_of
from PETCTCoSegLib.image.grid import Grid, Volume, label_map, ras_to_lps
from PETCTCoSegLib.io.files import write_labels
from PETCTCoSegLib.io.segmentation import write_segmentation
from PETCTCoSegLib.lesion.result import Lesion
from PETCTCoSegLib.loading import load, load_structures

RADIUS_MM = 15


def ours(*sources):
    study = load(*sources)
    return study.pet, study.anatomy


def simpleitk(*sources):
    names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames
    return [sitk.ReadImage(names(str(source)) if source.is_dir() else source) for source in sources]


def simpleitk_on_a_zip(path):
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(path) as archive:
        archive.extractall(folder)
        return simpleitk(Path(folder, "pet"), Path(folder, "ct"))


def ball(image, center_ras):
    grid = Grid.of(image).crop(Grid.of(image).box_around(ras_to_lps(center_ras), RADIUS_MM))
    return Volume(grid.ball(ras_to_lps(center_ras), RADIUS_MM), grid).to_image()


def write_masks(study, lesions, out):
    for name in ("pet", "anatomy"):
        masks = [getattr(lesion, f"{name}_mask") for lesion in lesions]
        write_labels(masks, Grid.of(getattr(study, name)), out / f"{name}.nii.gz")


def write_masks_with_simpleitk(study, lesions, out):
    for name in ("pet", "anatomy"):
        labels = label_map([getattr(lesion, f"{name}_mask") for lesion in lesions], Grid.of(getattr(study, name)))
        sitk.WriteImage(labels.to_image(), out / f"{name}.nii.gz", True, 1)


def write_seg_nrrd(study, lesions, out):
    write_segmentation([structures_of(study, lesions)[::2]], Grid.of(study.anatomy), out / "lesions.seg.nrrd")


def write_all(study, lesions, out):
    for write in (write_masks, write_seg_nrrd, export):
        write(study, lesions, out)


WRITERS = {
    "masks on both grids": write_masks,
    "masks on both grids, SimpleITK": write_masks_with_simpleitk,
    ".seg.nrrd": write_seg_nrrd,
    "RTSTRUCT": partial(export, formats="rtstruct"),
    "SEG": partial(export, formats="seg"),
    "RTSTRUCT and SEG with a margin": partial(export, margin_mm=5),
    "masks, .seg.nrrd, RTSTRUCT and SEG": write_all,
}


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measured(images, before, start):
    seconds = time.perf_counter() - start[0], time.process_time() - start[1]
    return *seconds, (peak_bytes() - before) / sum(Volume.of(image).array.nbytes for image in images)


def now():
    return time.perf_counter(), time.process_time()


def run_reader(reader, *sources):
    before, start = peak_bytes(), now()
    return measured(reader(*sources), before, start)


def run_writer(write, folder, read_back=None):
    before, study = peak_bytes(), load(folder / "dicom")
    clicks = json.loads((folder / "clicks.json").read_text())
    lesions = [Lesion(ball(study.pet, click), ball(study.anatomy, click)) for click in clicks]
    with tempfile.TemporaryDirectory() as out:
        start = now()
        write(study, lesions, Path(out))
        if read_back:
            start = now()
            load_structures(Path(out, read_back), study)
        return measured((study.pet, study.anatomy), before, start)


def converted(folder, scratch, suffix, compressed=False):
    paths = [scratch / f"{name}-{compressed}{suffix}" for name in ("pet", "ct")]
    for name, path in zip(("pet", "ct"), paths, strict=True):
        sitk.WriteImage(sitk.ReadImage(folder / f"{name}.nii.gz"), path, compressed)
    return paths


def zipped(folder, scratch):
    with zipfile.ZipFile(scratch / "study.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted((folder / "dicom").glob("*/*")):
            archive.write(path, path.relative_to(folder / "dicom"))
    return [scratch / "study.zip"]


def groups(folder, scratch, only):
    """The rows of a group are run in turns."""
    inputs = {
        ".nii.gz": lambda: [folder / "pet.nii.gz", folder / "ct.nii.gz"],
        ".nii": partial(converted, folder, scratch, ".nii"),
        "raw .nrrd": partial(converted, folder, scratch, ".nrrd"),
        "gzip .nrrd": partial(converted, folder, scratch, ".nrrd", True),
        "DICOM folder": lambda: [folder / "dicom" / "pet", folder / "dicom" / "ct"],
        "DICOM zip": partial(zipped, folder, scratch),
    }
    for name, prepare in inputs.items():
        if re.search(only, row := f"Load {name}"):
            sources, peer = prepare(), simpleitk_on_a_zip if "zip" in name.split() else simpleitk
            yield {row: (run_reader, ours, *sources), f"{row}, SimpleITK": (run_reader, peer, *sources)}
    rows = {f"Write {name}": (run_writer, write, folder) for name, write in WRITERS.items()}
    rows |= {f"Read {name}": (run_writer, WRITERS[name], folder, f"{name.lower()}.dcm") for name in ("RTSTRUCT", "SEG")}
    yield from ({name: row} for name, row in rows.items() if re.search(only, name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="a regular expression for the rows")
    arguments = parser.parse_args()
    print("| Median | Seconds | Of the processor | Peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for rows in groups(arguments.folder, Path(scratch), arguments.only):
            figures = {name: [] for name in rows}
            for _ in range(arguments.rounds):
                for name, (run, *inputs) in rows.items():
                    with multiprocessing.get_context("spawn").Pool(1) as pool:
                        figures[name].append(pool.apply(run, inputs))
            for name, runs in figures.items():
                print("| {} | {:.2f} | {:.2f} | {:.2f} |".format(name, *np.median(runs, axis=0)), flush=True)


if __name__ == "__main__":
    main()
