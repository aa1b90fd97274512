"""Organ recovery, on subjects that the defaults were not tuned on. The disease is simulated, but for the chest CT."""

import argparse
import itertools
import resource
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.measure.agreement import dice
from Testing.cases import DATA
from Testing.registration.lung_pairs import HELD_OUT, lung, marked, without_balls, without_mass

DAMAGE = {
    "Half, in balls of 15 mm radius centred in the lung": lambda whole, rng: without_balls(whole, 0.5, 15, rng),
    "Half, in such balls centred anywhere": lambda whole, rng: without_balls(whole, 0.5, 15, rng, anywhere=True),
    "A fifth, in one mass at the surface": lambda whole, rng: without_mass(whole, 0.2, rng),
    "A fifth, in one mass at a base or an apex": lambda whole, rng: without_mass(whole, 0.2, rng, at_tip=True),
    "2%, in one mass at the surface": lambda whole, rng: without_mass(whole, 0.02, rng),
    "None": lambda whole, rng: whole,
}
METHODS = {"affine": "Affine", "squared-difference": "Squared difference", "published": "Published", "local": "Local"}
ERRORS = ("Overgrowth", "Missed lesions", "Missed target")


def pairs(count):
    lungs = [lung(subject) for subject in HELD_OUT]
    every = [(whole, lungs[(i + step) % len(lungs)]) for step in (1, 3) for i, whole in enumerate(lungs)]
    return every[:count]


def accuracy():
    print("| Lost | Partial mask | Closing | Published | Local (lowest) | Loss found | Spill (most) |")
    for name, damage in DAMAGE.items():
        rng, rows = np.random.default_rng(0), []
        for whole, template in pairs(16):
            partial = damage(whole, rng)
            organ = coseg.recover_organ(partial.to_image(), template.to_image())
            published = coseg.recover_organ(partial.to_image(), template.to_image(), method="published")
            found, lost = marked(organ.lesions), whole.array & ~partial.array
            grown = ndimage.distance_transform_edt(~partial.array, 3) <= 21
            closed = Volume(ndimage.distance_transform_edt(grown, 3) > 21, whole.grid)
            scores = [dice(mask, whole) for mask in (partial, closed, Volume.of(published.mask), Volume.of(organ.mask))]
            shares = (found & lost).sum() / max(lost.sum(), 1), (found & ~whole.array).sum() / whole.array.sum()
            rows.append([*scores, *shares])
        mean, least, most = np.mean(rows, 0), np.min(rows, 0), np.max(rows, 0)
        print(
            f"| {name} | {mean[0]:.3f} | {mean[1]:.3f} | {mean[2]:.3f} | {mean[3]:.3f} ({least[3]:.3f}) | "
            f"{mean[4]:.0%} | {mean[5]:.1%} ({most[5]:.1%}) |"
        )


def mistakes():
    """How often the warning of a poor fit appears, for right inputs and for wrong ones."""
    rng, warned = np.random.default_rng(0), {}
    for whole, template in pairs(8):
        left = np.arange(whole.grid.shape[2]) > whole.grid.shape[2] // 2
        inputs = {
            "Right: half lost in balls": (without_balls(whole, 0.5, 15, rng, anywhere=True), template),
            "Right: a fifth lost in one mass": (without_mass(whole, 0.2, rng), template),
            "One lung absent": (Volume(whole.array & (left == rng.integers(2)), whole.grid), template),
            "Template upside down": (whole, Volume(template.array[::-1, :, ::-1], template.grid)),
        }
        for name, masks in inputs.items():
            organ = coseg.recover_organ(*(mask.to_image() for mask in masks))
            warned.setdefault(name, []).append("fits poorly" in " ".join(organ.warnings))
    for name, flags in warned.items():
        print(f"{name}: {sum(flags)} of {len(flags)}")


def paper():
    """Equation 9, for the deformed template alone. The paper's radii of 3 and 5 voxels are 9 and 15 mm here."""
    radii_mm, percents, errors = (9, 15), range(0, 51, 10), {}
    subjects = pairs(8)[::2]
    for radius_mm, percent in itertools.product(radii_mm, percents):
        rng = np.random.default_rng(0)
        for whole, template in subjects:
            partial = without_balls(whole, percent / 100, radius_mm, rng, anywhere=True)
            for method in METHODS:
                organ = coseg.recover_organ(partial.to_image(), template.to_image(), method=method)
                found, true = marked(organ.deformed_template), whole.array
                parts = (found & ~true, ~found & true & ~partial.array, ~found & partial.array)
                errors.setdefault((radius_mm, percent, method), []).append(
                    np.sum(parts, (1, 2, 3)) / np.sum([found, true])
                )
    errors = {key: np.mean(values, axis=0) for key, values in errors.items()}
    print("| Radius | Missing |", " | ".join(METHODS.values()), "|")
    for radius_mm, percent in itertools.product(radii_mm, percents):
        parts = [errors[radius_mm, percent, method] for method in METHODS]
        cells = [f"{1 - one.sum():.3f} ({' + '.join(f'{100 * part:.1f}' for part in one)})" for one in parts]
        print(f"| {radius_mm} mm | {percent}% |", " | ".join(cells), "|")
    plot(errors, radii_mm, percents)


def plot(errors, radii_mm, percents):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5), layout="constrained")
    axes = figure.subplots(len(radii_mm), len(METHODS), sharex=True, sharey=True)
    for row, radius_mm in zip(axes, radii_mm, strict=True):
        row[0].set_ylabel(f"Lesions of {radius_mm} mm radius\n1 - Dice")
        for panel, (method, title) in zip(row, METHODS.items(), strict=True):
            parts = np.array([errors[radius_mm, percent, method] for percent in percents]).T
            colors = ("#e69f00", "#0072b2", "#999999")
            for part, top, label, color in zip(parts, parts.cumsum(axis=0), ERRORS, colors, strict=True):
                panel.bar(percents, part, 8, top - part, label=label, color=color)
            panel.set(title=title, xticks=percents)
    figure.supxlabel("Lung missing (%)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(Path(__file__).parents[2] / "docs" / "organs-errors.png", dpi=90)


def chest():
    ct, lungs, tumour = (sitk.ReadImage(DATA / "chest-ct" / f"{name}.nii.gz") for name in ("ct", "lungs", "gtv"))
    partial, voxel_ml = coseg.aerated_lungs(ct), Grid.of(ct).voxel_mm3 / 1000
    outside = ~marked(lungs) & ~marked(tumour)
    print(f"Aerated lungs: Dice {dice(Volume.of(partial), Volume.of(lungs)):.3f} with the lung contours")
    rows = []
    for mask in (partial, *(coseg.recover_organ(partial, lung(one).to_image()).mask for one in HELD_OUT)):
        found = marked(mask)
        rows.append([100 * found[marked(tumour)].mean(), (found & outside).sum() * voxel_ml, found.sum() * voxel_ml])
    print("Tumour covered (%), spill (mL), volume (mL): the partial mask, then each template\n", np.round(rows))
    print("Mean over the templates:", np.round(np.mean(rows[1:], axis=0)))


def speed():
    """Needs antspyx. Both sides start from masks in memory, and end with the template on the patient's grid."""
    import ants

    rng, rows = np.random.default_rng(0), []
    for (whole, template), share in zip(pairs(8)[::2], (0.5, 0.2, 0.5, 0.2), strict=True):
        partial = without_balls(whole, share, 15, rng) if share == 0.5 else without_mass(whole, share, rng)
        fixed, moving = (ants.from_numpy(one.array.astype("f4"), spacing=(3.0,) * 3) for one in (partial, template))
        start = time.perf_counter()
        organ = coseg.recover_organ(partial.to_image(), template.to_image())
        middle = time.perf_counter()
        warped = ants.registration(fixed, moving, "SyN")["warpedmovout"].numpy() > 0.5
        seconds = middle - start, time.perf_counter() - middle
        rows.append(
            [*seconds, dice(Volume.of(organ.mask), whole), dice(Volume(warped | partial.array, whole.grid), whole)]
        )
    print("Seconds, ours and SyN's; Dice, ours and SyN's joined with the partial mask\n", np.round(rows, 3))
    print("Mean:", np.round(np.mean(rows, axis=0), 3))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, mistakes, paper, chest, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
