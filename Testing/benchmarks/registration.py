"""Recover known shifts on the sarcomas, in turns with elastix, and register the real whole-body PET and MR.

python -m Testing.benchmarks.registration [ct|mr|simulated|mismatched|whole-body]... [--elastix]
"""

import argparse
import tempfile
import time
import zipfile

import numpy as np
import SimpleITK as sitk

from PETCTCoSegLib.image.grid import Grid, Volume, label_map, ras_to_lps
from PETCTCoSegLib.image.transforms import move_points
from PETCTCoSegLib.loading import load, load_structures
from PETCTCoSegLib.registration.methods import METHODS, register
from Testing.cases import DATA
from Testing.io.peers import dice
from Testing.registration.motion import displaced, sarcomas, simulated_pet


def ours(pet, anatomy):
    start = time.perf_counter()
    result = register(pet, anatomy)
    return result.transform, time.perf_counter() - start, result.failure is not None


def elastix(pet, anatomy):
    """Its default rigid parameters, with the anatomy fixed as is usual. Only the registration itself is timed."""
    import itk

    def converted(image):
        result = itk.image_from_array(sitk.GetArrayFromImage(image).astype(np.float32))
        result.SetOrigin(image.GetOrigin())
        result.SetSpacing(image.GetSpacing())
        result.SetDirection(itk.matrix_from_array(np.reshape(image.GetDirection(), (3, 3))))
        return result

    parameters = itk.ParameterObject.New()
    parameters.AddParameterMap(parameters.GetDefaultParameterMap("rigid"))
    parameters.SetParameter("WriteResultImage", "false")
    method = itk.ElastixRegistrationMethod.New(converted(anatomy), converted(pet), parameter_object=parameters)
    start = time.perf_counter()
    try:
        method.Update()
    except RuntimeError:
        return sitk.Transform(), time.perf_counter() - start, True
    seconds = time.perf_counter() - start
    found = method.GetTransformParameterObject().GetParameterMap(0)
    transform = sitk.Euler3DTransform([float(value) for value in found["CenterOfRotationPoint"]])
    transform.SetParameters([float(value) for value in found["TransformParameters"]])
    return transform.GetInverse(), seconds, False


def known_shifts(kind, methods):
    rng, rows = np.random.default_rng(4), {method: [] for method in methods}
    for case in sarcomas():
        pet, anatomy = (sitk.ReadImage(DATA / case[key]) for key in ("pet", "mr" if kind == "mr" else "ct"))
        if kind == "simulated":
            pet = simulated_pet(anatomy, sitk.ReadImage(DATA / case["anatomy_truth"]), Grid.of(pet), rng)
        tumour = ras_to_lps(case["center_ras"])
        moved, moved_tumour = displaced(pet, tumour, rng)
        for method in methods:
            transform, seconds, refused = method(moved, anatomy)
            found = move_points(transform, moved_tumour)
            # Where the truth is exact there is no need to ask what the method makes of the pair as it came.
            at_rest = tumour if kind == "simulated" else move_points(method(pet, anatomy)[0], tumour)
            errors = np.linalg.norm([found - tumour, found - at_rest], axis=1)
            rows[method].append((*errors, Grid.of(pet).voxel_mm / 2, seconds, refused))
    for method, values in rows.items():
        supplied, own, half_voxel, seconds, refused = np.transpose(values)
        print(f"{kind}, {method.__name__}: median {np.median(seconds):.2f} s; {refused.sum():.0f} reported as failed")
        references = {"the supplied alignment": supplied, "its own result without the shift": own}
        for name, errors in ({"the truth": supplied} if kind == "simulated" else references).items():
            print(
                f"  from {name}: median {np.median(errors):.1f} mm, worst unreported {errors[refused == 0].max():.1f} "
                f"mm, {np.sum((errors <= half_voxel) & (refused == 0))} of {len(errors)} within half a PET voxel",
                flush=True,
            )


def mismatched():
    cases = sarcomas()
    for key in ("ct", "mr"):
        pairs = [(DATA / case["pet"], DATA / cases[i - 2][key]) for i, case in enumerate(cases)]
        refused = sum(ours(*map(sitk.ReadImage, pair))[2] for pair in pairs)
        print(f"PET with another patient's {key}: {refused} of {len(pairs)} reported as failed")


def whole_body():
    path = DATA / "dicom" / "whole-body-001.zip"
    for method in METHODS:
        start = time.perf_counter()
        study = load(path, register=method)
        seconds = time.perf_counter() - start
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            names = sorted(name for name in archive.namelist() if name.endswith("mask/1-1.dcm"))
            on_pet, on_mr = (load_structures(archive.extract(name, folder), study) for name in names)
        print(f"{study.registration.summary} Loaded and registered in {seconds:.1f} s.")
        for a, b in zip(on_pet, on_mr, strict=True):
            moved = sitk.Resample(b.mask, study.pet, study.pet_to_anatomy, sitk.sitkNearestNeighbor)
            print(f"  {a.name}: Dice {dice(label_map([a.mask], Grid.of(study.pet)).array, Volume.of(moved).array):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["ct", "mr", "simulated", "mismatched", "whole-body"])
    parser.add_argument("--elastix", action="store_true", help="compare with itk-elastix, which must be installed")
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part in ("ct", "mr", "simulated"):
            known_shifts(part, [ours, elastix] if arguments.elastix else [ours])
        else:
            {"mismatched": mismatched, "whole-body": whole_body}[part]()


if __name__ == "__main__":
    main()
