"""Time each feature from Python and from the shell, beside its peer, on a tenth of a study and on all of it.

python -m Testing.benchmarks.full_study DIR && python -m Testing.benchmarks.timings DIR
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume, label_map, ras_to_lps
from PETCTCoSegLib.io.files import write_labels
from PETCTCoSegLib.measure.projection import Projection
from Testing.benchmarks.alternatives import growcut
from Testing.benchmarks.harness import timed

CLICKS_TIMED = 10
# A process's peak memory starts from its parent's, so each command gets a small parent.
LAUNCHER = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def once(function, *arguments, **options):
    return timed(function, *arguments, repeats=1, **options)


def read_series(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def label_statistics(pet, labels):
    """Fewer figures than ours: no peak, quartiles, SAM or anatomy."""
    sitk.LabelStatisticsImageFilter().Execute(pet, labels)
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.ComputeFeretDiameterOn()
    shapes.Execute(labels)


def overlap_and_distances(mask, reference):
    mask, reference = mask > 0, reference > 0
    sitk.LabelOverlapMeasuresImageFilter().Execute(mask, reference)
    sitk.HausdorffDistanceImageFilter().Execute(mask, reference)


def python_rows(folder, scratch):
    """Each row has its name, our seconds, and the peer's name and seconds if there is one."""
    files, dicom = (folder / "pet.nii.gz", folder / "ct.nii.gz"), folder / "dicom"
    clicks = [coseg.Click(point) for point in json.loads((folder / "clicks.json").read_text())]
    yield "Load NIfTI", timed(coseg.load, *files)[1], "SimpleITK", timed(lambda: list(map(sitk.ReadImage, files)))[1]
    study, seconds = timed(coseg.load, dicom, repeats=2)
    theirs = timed(lambda: [read_series(dicom / name) for name in ("pet", "ct")], repeats=2)[1]
    yield "Load DICOM, with SUV", seconds, "SimpleITK, without", theirs
    spheres = [coseg.Spheres(click.ras, 4, 28) for click in clicks[:CLICKS_TIMED]]
    ours = np.median([timed(coseg.segment, study, one)[1] for one in spheres])
    yield "One lesion from spheres", ours, "GrowCut", np.median([growcut(study, one)[1] for one in spheres])
    for method in ("graphcut", "randomwalk", "likelihood", "threshold"):
        seconds = [timed(coseg.segment, study, click, method=method)[1] for click in clicks[:CLICKS_TIMED]]
        yield f"One click, `{method}`", np.median(seconds)
    lesions, seconds = once(coseg.segment_all, study, clicks)
    yield "All clicks", seconds
    yield "`detect`", once(coseg.detect, study)[1]
    pet_labels = label_map([lesion.pet_mask for lesion in lesions], Grid.of(study.pet)).to_image()
    found, seconds = timed(lambda: coseg.quantify(replace(study), lesions))  # a copy of the study has no cached figures
    yield "`quantify`", seconds, "SimpleITK's label filters", timed(label_statistics, study.pet, pet_labels)[1]
    theirs = timed(lambda: [sitk.MaximumProjection(study.pet, axis) for axis in (0, 1)])[1]
    yield "Two MIPs", timed(lambda: Projection.of(replace(study)))[1], "SimpleITK", theirs
    yield "Report and tables", once(coseg.save_report, found, scratch / "report")[1]
    masks, path = [lesion.anatomy_mask for lesion in lesions], scratch / "mask.nii.gz"
    theirs = timed(lambda: sitk.WriteImage(label_map(masks, Grid.of(study.anatomy)).to_image(), path, True, 1))[1]
    yield "Write the CT's mask", timed(write_labels, masks, Grid.of(study.anatomy), path)[1], "SimpleITK", theirs
    yield "RTSTRUCT of both contours", once(coseg.export, study, lesions, scratch / "rt", formats="rtstruct")[1]
    yield "SEG of both contours", once(coseg.export, study, lesions, scratch / "seg", formats="seg")[1]
    grown = sitk.BinaryDilate(pet_labels > 0, [1, 1, 1])
    theirs = once(overlap_and_distances, pet_labels, grown)[1]
    yield "`evaluate`", once(coseg.evaluate, pet_labels, grown)[1], "SimpleITK's Dice and Hausdorff", theirs
    yield "Rigid registration", once(coseg.load, study.pet, study.anatomy, register="rigid")[1]
    print_click_ratios(study, clicks, lesions)


def print_click_ratios(study, clicks, lesions):
    rows = []
    for index, click in list(enumerate(clicks))[-CLICKS_TIMED:]:
        volumes = map(Volume.of, (study.pet, study.anatomy))
        crop = coseg.load(*(one.crop(one.grid.box_around(ras_to_lps(click.ras), 100)).to_image() for one in volumes))
        cases = (crop, []), (study, []), (study, lesions[:index])
        rows.append([timed(coseg.segment, on, click, avoid=avoid)[1] for on, avoid in cases])
    on_crop, first, last = np.transpose(rows)
    print(
        f"{len(clicks)} lesions. A click takes {np.median(first / on_crop):.2f} times its time on a 20 cm crop, and "
        f"beside the earlier lesions {np.median(last / first):.2f} times its time without them."
    )


def run_command(*words):
    """Seconds, and the peak memory of the largest process in bytes."""
    command = [sys.executable, "-m", "PETCTCoSegLib", *map(str, words)]
    output = subprocess.run([sys.executable, "-S", "-c", LAUNCHER, *command], capture_output=True, check=True).stdout
    seconds, kilobytes = output.split()[-2:]
    return float(seconds), 1024 * int(kilobytes)


def shell_rows(folder, scratch):
    points = json.loads((folder / "clicks.json").read_text())
    pet, ct, dicom = folder / "pet.nii.gz", folder / "ct.nii.gz", folder / "dicom"
    files, clicks = ("--pet", pet, "--anatomy", ct), [word for point in points for word in ("--click", *point)]
    rows = [f"{number},{pet},{ct},{r},{a},{s}" for number in range(4) for r, a, s in points]
    (scratch / "cohort.csv").write_text("\n".join(["id,pet,anatomy,r,a,s", *rows]))
    follow_up = (
        moved_a_little(pet, scratch / "later.nii.gz"),
        moved_a_little(folder / "ct.nii.gz", scratch / "later-ct.nii.gz"),
    )
    yield "`--help`", run_command("--help")
    for name, (out, *words) in {
        "`segment`, one click, NIfTI": ("one", "segment", *files, *clicks[:4]),
        "`segment`, all clicks, NIfTI": ("all", "segment", *files, *clicks),
        "`segment`, all clicks, DICOM in and out": ("dicom", "segment", "--pet", dicom, *clicks),
        "`detect`, NIfTI": ("detect", "detect", *files),
        "`measure`": ("measure", "measure", *files, "--lesions", scratch / "all"),
        "`batch`, four such cases": ("batch", "batch", scratch / "cohort.csv"),
    }.items():
        yield name, run_command(*words, "--out", scratch / out)
    yield (
        "`evaluate`, on the CT's grid",
        run_command("evaluate", *(scratch / name / "anatomy_mask.nii.gz" for name in ("all", "detect"))),
    )
    later = moved_a_little(scratch / "all" / "pet_mask.nii.gz", scratch / "later-mask.nii.gz")
    first = "--baseline-pet", pet, "--baseline-anatomy", ct, "--baseline-lesions", scratch / "all"
    second = "--follow-up-pet", follow_up[0], "--follow-up-anatomy", follow_up[1], "--follow-up-lesions", later
    yield "`compare`, two such studies", run_command("compare", *first, *second, "--out", scratch / "compare")


def moved_a_little(source, target):
    image = sitk.ReadImage(source)
    image.SetOrigin(np.add(image.GetOrigin(), 7.3))
    sitk.WriteImage(image, target, True, 1)
    return target


def image_bytes(folder):
    """As loaded: the PET in 4 bytes a voxel, and the CT in 2."""
    total = 0
    for name, size in (("pet", 4), ("ct", 2)):
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(folder / f"{name}.nii.gz"))
        reader.ReadImageInformation()
        total += size * np.prod(reader.GetSize())
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=("python", "shell"))
    arguments = parser.parse_args()
    folders = arguments.folder.resolve() / "tenth", arguments.folder.resolve()
    shell, python = defaultdict(list), defaultdict(list)
    for folder in folders if arguments.only != "python" else ():
        with tempfile.TemporaryDirectory() as scratch:
            for name, (seconds, peak) in shell_rows(folder, Path(scratch)):
                share = peak / image_bytes(folder) / (2 if "compare" in name else 1)
                shell[name] += [
                    f"{seconds:.2g}" if seconds < 10 else f"{seconds:.0f}",
                    f"{peak / 1e6:.0f} ({share:.1f})",
                ]
    print(
        "| Command | A tenth, s | Peak MB (times the images) | Full, s | Peak MB (times the images) |\n"
        + "|---" * 5
        + "|"
    )
    print("\n".join(f"| {name} | {' | '.join(cells)} |" for name, cells in shell.items()), flush=True)
    peers = {}
    for folder in folders if arguments.only != "shell" else ():
        with tempfile.TemporaryDirectory() as scratch:
            for name, seconds, *peer in python_rows(folder, Path(scratch)):
                peers[name] = peer[0] if peer else ""
                python[name] += [f"{seconds:.3f}", f"{peer[1]:.3f} ({peer[1] / seconds:.1f})" if peer else ""]
    print("\n| Python | A tenth, s | Peer (ratio) | Full, s | Peer (ratio) | Peer |\n" + "|---" * 6 + "|")
    print("\n".join(f"| {name} | {' | '.join(cells)} | {peers[name]} |" for name, cells in python.items()))


if __name__ == "__main__":
    main()
