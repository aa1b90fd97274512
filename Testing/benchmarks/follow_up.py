"""Match lesions between two simulated scans of one body, beside elastix's rigid and B-spline registration.

The second scan has other normal uptake, noise, resolution and often another pose of the arms. It is bent smoothly and
lies elsewhere on the table. Of 25 planted lesions, 15 stay and change in size and uptake, 5 go and 5 come.
"""

import argparse
import time
from collections import defaultdict

import numpy as np
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.filters import smooth
from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.image.resample import sample
from PETCTCoSegLib.image.transforms import move_points, move_points_back
from Testing.wholebody.bodies import organ_maps, simulate

STAY, GO, COME = 15, 5, 5
BEND_MM = 5  # the standard deviation along each axis


def warp_back(grid, rng):
    """Takes a point of the follow-up to the baseline. Also returns the follow-up's grid."""
    nodes = grid.lattice(grid.corners(), 20, 100)
    field = smooth(rng.standard_normal((3, *nodes.shape)), 5)
    image = sitk.GetImageFromArray(np.moveaxis(BEND_MM * field / field.std(), 0, -1).astype(float), isVector=True)
    image.CopyInformation(Volume(field[0], nodes).to_image())
    shift = rng.uniform(-1, 1, 3) * (30, 150, 500)
    turn = sitk.Euler3DTransform((grid.corners().mean(axis=0) + shift).tolist(), *rng.normal(0, 0.025, 3), -shift)
    return sitk.CompositeTransform([sitk.DisplacementFieldTransform(image), turn]), Grid(
        grid.shape, grid.origin + shift, grid.steps
    )


def with_lesions(pet, centers, radii_mm, levels):
    uptake, lesions = pet.array.copy(), []
    for center, radius_mm, level in zip(centers, radii_mm, levels, strict=True):
        box = pet.grid.box_around(center, radius_mm + 12)
        mask = Volume(pet.grid.crop(box).ball(center, radius_mm), pet.grid.crop(box))
        uptake[box] += level * smooth(mask.array, 2.7 / pet.grid.spacing)
        lesions.append(coseg.Lesion(mask.to_image(), None))
    return coseg.quantify(coseg.load(Volume(uptake, pet.grid).to_image(), None, "SUVbw"), lesions)


def pair(path, seed):
    rng = np.random.default_rng(seed)
    first = simulate(path, "FDG", 2 * seed, lesions=0)
    second = simulate(path, "FDG", 2 * seed + 1, lesions=STAY + GO + COME)
    centers = np.array([mask.grid.corners().mean(axis=0) for mask in second.planted()])
    centers = centers[[first.pet.at(center) > 0.2 for center in centers]]
    second = simulate(path, "FDG", 2 * seed + 1, lesions=0)
    back, grid = warp_back(second.pet.grid, rng)
    moved = move_points_back(back, centers)
    radii_mm, levels = rng.uniform(5, 14, len(centers)), rng.uniform(5, 15, len(centers))
    olds, news = list(range(len(centers) - COME)), list(range(GO, len(centers)))
    baseline = with_lesions(first.pet, centers[olds], radii_mm[olds], levels[olds])
    radii_mm, levels = (
        np.maximum(radii_mm * rng.uniform(0.6, 1.3, len(centers)), 4.5),
        levels * rng.uniform(0.4, 1.4, len(centers)),
    )
    follow_up = with_lesions(Volume(sample(second.pet, grid, back), grid), moved[news], radii_mm[news], levels[news])
    truth = {((n,) if n in olds else (), (n - GO,) if n in news else ()) for n in range(len(centers))}
    return baseline, follow_up, truth, centers, moved


def elastix(baseline, follow_up, steps):
    import itk

    def image(scan):
        pet = scan.study.pet
        converted = itk.image_from_array(sitk.GetArrayFromImage(pet))
        converted.SetOrigin(pet.GetOrigin())
        converted.SetSpacing(pet.GetSpacing())
        return converted

    parameters = itk.ParameterObject.New()
    for name in steps:
        step = parameters.GetDefaultParameterMap(name, 3, 60.0)
        step["AutomaticTransformInitialization"], step["WriteResultImage"] = ["true"], ["false"]
        parameters.AddParameterMap(step)
    method = itk.ElastixRegistrationMethod.New(image(baseline), image(follow_up), parameter_object=parameters)
    start = time.perf_counter()
    method.Update()
    return method.GetCombinationTransform().TransformPoint, time.perf_counter() - start, method


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bodies", type=int, nargs=2, default=(5, 11), metavar=("FIRST", "END"))
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    rows = defaultdict(lambda: defaultdict(list))
    for seed in range(*arguments.bodies):
        baseline, follow_up, truth, centers, moved = pair(organ_maps()[seed], seed)
        for how in ("rigid", "locally-affine"):
            start = time.perf_counter()
            found = coseg.compare(baseline, follow_up, register=how)
            row = rows[how]
            row["seconds"].append(time.perf_counter() - start)
            row["errors"] += list(np.linalg.norm(move_points(found.registration.transform, centers) - moved, axis=1))
            right = {(one.baseline, one.follow_up) for one in found.changes if not one.status.startswith("not")}
            row["right"] += [group in right for group in truth]
            row["wrong"] += [group not in truth for group in right]
        for steps in () if arguments.no_peer else (["rigid"], ["rigid", "bspline"]):
            move, seconds, _keep_alive = elastix(baseline, follow_up, steps)
            row = rows[f"elastix, {' and '.join(steps)}"]
            row["seconds"].append(seconds)
            row["errors"] += list(np.linalg.norm([list(move(one)) for one in centers.tolist()] - moved, axis=1))
    print(
        "| | Error at lesions, mm: median (95th percentile) | Findings right | Wrong | Median seconds |\n"
        + "|---" * 5
        + "|"
    )
    for how, row in rows.items():
        errors = "{:.1f} ({:.1f})".format(*np.percentile(row["errors"], (50, 95)))
        counts = f"{sum(row['right'])} of {len(row['right'])} | {sum(row['wrong'])}" if row["right"] else " | "
        print(f"| {how} | {errors} | {counts} | {np.median(row['seconds']):.1f} |")


if __name__ == "__main__":
    main()
