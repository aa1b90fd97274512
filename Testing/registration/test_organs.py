"""Recovering an organ, from Python and from the command line."""

import csv
from concurrent.futures import CancelledError

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import PETCTCoSegLib as coseg
from PETCTCoSegLib.cli import main
from PETCTCoSegLib.image.grid import Grid, Volume, volume_ml
from PETCTCoSegLib.image.resample import sample
from PETCTCoSegLib.measure.agreement import dice
from PETCTCoSegLib.organs import FILES
from Testing.registration.chest import chest
from Testing.registration.lung_pairs import lung, marked, without_balls, without_mass


@pytest.fixture(scope="module")
def patient():
    return chest()


@pytest.fixture(scope="module")
def template():
    return chest(healthy=True).lungs.to_image()


@pytest.fixture(scope="module")
def organ(patient, template):
    return coseg.recover_organ(patient.partial.to_image(), template)


def least_jacobian(organ):
    """Of the transform that the user gets, by central differences over the whole image."""
    grid = Grid.of(organ.mask)
    field = sitk.TransformToDisplacementField(
        organ.transform, sitk.sitkVectorFloat64, grid.shape[::-1], *grid.sitk_geometry()
    )
    derivatives = np.stack(np.gradient(sitk.GetArrayFromImage(field), axis=(0, 1, 2)), axis=-1)
    return np.linalg.det(derivatives @ np.linalg.inv(grid.steps) + np.eye(3)).min()


def test_a_mass_at_the_wall_is_recovered_and_measured(patient, organ):
    grid = patient.lungs.grid
    assert dice(Volume.of(organ.lesions), Volume(patient.lesion, grid)) > 0.85
    assert np.array_equal(marked(organ.mask), patient.partial.array | marked(organ.lesions))
    assert not (marked(organ.lesions) & patient.partial.array).any()
    assert organ.volume_ml == pytest.approx(volume_ml(patient.lungs), rel=0.02)
    assert organ.lesion_volume_ml == pytest.approx(volume_ml(Volume(patient.lesion, grid)), rel=0.25)
    assert organ.diseased_fraction == pytest.approx(marked(organ.lesions).sum() / marked(organ.mask).sum())
    assert organ.warnings == ()


def test_the_transform_carries_the_template_onto_the_patient(organ, template):
    moved = sitk.Resample(sitk.Cast(template, sitk.sitkFloat32), organ.mask, organ.transform) > 0.5
    assert dice(Volume.of(moved), Volume.of(organ.deformed_template)) > 0.98


def test_a_mouse_gives_what_a_human_does(organ):
    mouse = coseg.recover_organ(chest(voxel_mm=0.17).partial.to_image(), chest(True, 0.17).lungs.to_image())
    assert np.mean(marked(mouse.lesions)[marked(organ.lesions)]) > 0.95
    assert mouse.diseased_fraction == pytest.approx(organ.diseased_fraction, rel=0.05)
    assert mouse.volume_ml == pytest.approx(organ.volume_ml * (0.17 / 4) ** 3, rel=0.01)


def test_a_template_of_a_very_different_size_is_scaled_with_a_warning(patient, organ):
    mouse = chest(True, 0.17).lungs.to_image()
    result = coseg.recover_organ(patient.partial.to_image(), mouse)
    assert dice(Volume.of(result.lesions), Volume.of(organ.lesions)) > 0.95
    assert (
        dice(Volume.of(sitk.Resample(mouse, organ.mask, result.transform, sitk.sitkNearestNeighbor)), patient.lungs)
        > 0.93
    )
    assert ["times as wide" in warning for warning in result.warnings] == [True]


def test_axis_order_tilt_and_place_do_not_matter(patient, template):
    turn = Rotation.from_euler("xyz", (8, -6, 10), degrees=True).as_matrix()
    grid = Grid(patient.lungs.grid.shape, patient.lungs.grid.origin + 400, turn @ patient.lungs.grid.steps)
    stored = sitk.DICOMOrient(Volume(255 * patient.partial.array.astype("u1"), grid).to_image(), "AIR")
    result = coseg.recover_organ(stored, template)
    assert (result.mask.GetSize(), result.mask.GetOrigin()) == (stored.GetSize(), stored.GetOrigin())
    assert dice(Volume.of(result.lesions), Volume(patient.lesion, grid)) > 0.85


def test_a_missing_side_and_a_close_crop_are_warned_of(patient, template):
    one_side = patient.lungs.array & (np.arange(patient.lungs.grid.shape[2]) > 42)
    result = coseg.recover_organ(Volume(one_side, patient.lungs.grid).to_image(), template)
    assert "fits poorly" in " ".join(result.warnings)
    cropped = patient.partial.crop((slice(0, 85), slice(0, 60), slice(18, 85)))
    assert "beyond the image's edge" in " ".join(coseg.recover_organ(cropped.to_image(), template).warnings)


def test_progress_rises_and_can_cancel(patient, template):
    seen = []

    def report(fraction):
        seen.append(fraction)
        if fraction > 0.3:
            raise CancelledError

    with pytest.raises(CancelledError):
        coseg.recover_organ(patient.partial.to_image(), template, progress=report)
    assert seen == sorted(seen) and seen[0] == 0 and seen[-2] <= 0.3


@pytest.mark.parametrize("role", ["partial mask", "template"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda one: np.zeros_like(one.lesion), "is empty"),
        (lambda one: np.ones_like(one.lesion), "fills its whole image"),
        (lambda one: one.ct.array, "is a grey image"),
        (lambda one: one.ct.array + 2000, "is a grey image"),
        (lambda one: np.where(one.lungs.array, np.nan, 0), "is a grey image"),
        (lambda one: one.lungs.array + 2 * one.bowel.astype("u1"), "has several values"),
        (lambda one: one.ct.grid.ball((0, 0, 0), 6), "is only a few voxels"),
        (lambda one: one.ct.grid.ball((-120, -80, -120), 35) | one.ct.grid.ball((160, 110, 160), 4), "has stray"),
    ],
)
def test_bad_masks_are_refused(patient, template, role, spoil, message):
    bad = Volume(spoil(patient), patient.ct.grid).to_image()
    with pytest.raises(coseg.InputError, match=f"The {role} {message}"):
        coseg.recover_organ(*((bad, template) if role == "partial mask" else (template, bad)))


@pytest.mark.parametrize(("voxel_mm", "lung_hu"), [(4, -820), (0.17, -480)])
def test_ct_gives_the_lungs_without_air_trachea_or_bowel(voxel_mm, lung_hu):
    subject = chest(voxel_mm=voxel_mm, lung_hu=lung_hu)
    found = Volume.of(coseg.aerated_lungs(sitk.DICOMOrient(subject.ct.to_image(), "RAI")))
    assert dice(found, subject.partial) > 0.98
    assert not found.upright().array[subject.trachea | subject.bowel].any()
    assert found.upright().array[subject.lesion].mean() < 0.02


def test_a_fine_ct_is_thresholded_on_its_own_voxels(patient):
    grid = patient.ct.grid.lattice(patient.ct.grid.corners(), 1.5)
    hu = sample(patient.ct, grid)
    found = Volume.of(coseg.aerated_lungs(Volume(hu, grid).to_image()))
    assert found.grid.shape == grid.shape and dice(found, patient.partial) > 0.98


def test_images_without_lungs_are_refused(patient):
    abdomen = Volume(np.where(patient.lungs.array, 40, patient.ct.array), patient.ct.grid)
    with pytest.raises(coseg.InputError, match="No lungs were found"):
        coseg.aerated_lungs(abdomen.to_image())
    with pytest.raises(coseg.InputError, match="not in HU"):
        coseg.aerated_lungs(patient.lungs.to_image())
    with pytest.raises(coseg.InputError, match="threshold must lie"):
        coseg.aerated_lungs(patient.ct.to_image(), 400)


def test_the_command_needs_only_two_cts(patient, tmp_path, capsys):
    sitk.WriteImage(patient.ct.to_image(), tmp_path / "ct.nii")
    sitk.WriteImage(chest(healthy=True).ct.to_image(), tmp_path / "healthy.nii")
    out = tmp_path / "out"
    command = ["organ", f"--ct={tmp_path / 'ct.nii'}", f"--template-ct={tmp_path / 'healthy.nii'}", f"--out={out}"]
    assert main(command) == 0
    assert {file.name for file in out.iterdir()} == set(FILES)
    recovered = Volume.of(sitk.ReadImage(out / "recovered_mask.nii.gz"))
    assert dice(recovered, Volume(patient.lesion, patient.ct.grid)) > 0.85
    (row,) = csv.DictReader((out / "organ.csv").read_text().splitlines())
    assert float(row["lesion_volume_ml"]) == pytest.approx(volume_ml(recovered), rel=1e-4)
    apex_in_template = sitk.ReadTransform(out / "template_transform.h5").TransformPoint((78, 0, 120))
    assert apex_in_template == pytest.approx((78, 0, 108), abs=8)
    assert main(command) == 2 and "already holds" in capsys.readouterr().err


def test_the_command_takes_labels_and_writes_nothing_on_bad_input(patient, template, tmp_path, capsys):
    labels = Volume(5 * patient.partial.array.astype("u1") + patient.bowel, patient.ct.grid)
    sitk.WriteImage(labels.to_image(), tmp_path / "labels.nrrd")
    sitk.WriteImage(template, tmp_path / "template.nrrd")
    out = tmp_path / "out"
    command = [
        "organ",
        f"--mask={tmp_path / 'labels.nrrd'}",
        f"--template-mask={tmp_path / 'template.nrrd'}",
        f"--out={out}",
    ]
    assert main(command) == 2 and "several values" in capsys.readouterr().err and not out.exists()
    assert main([*command, "--label", "5", "--method", "affine"]) == 0
    assert np.array_equal(marked(sitk.ReadImage(out / "partial_mask.nii.gz")), patient.partial.array)


def test_real_lungs_are_recovered_without_a_fold(data):
    rng, scores = np.random.default_rng(0), []
    for whole, other in ((lung(6), lung(9)), (lung(8), lung(13)), (lung(14), lung(10))):
        partials = (without_balls(whole, 0.5, 15, rng), without_mass(whole, 0.2, rng), whole)
        organs = [coseg.recover_organ(partial.to_image(), other.to_image()) for partial in partials]
        scores.append([dice(Volume.of(organ.mask), whole) for organ in organs[:2]])
        assert organs[2].volume_ml < 1.03 * volume_ml(whole)
        assert min(map(least_jacobian, organs[:2])) > 0
    assert np.mean(scores, axis=0).min() >= 0.94


def test_the_papers_term_beats_squared_difference(data):
    whole = lung(7)
    masks = without_balls(whole, 0.5, 9, np.random.default_rng(0), anywhere=True).to_image(), lung(8).to_image()
    published, plain = (
        dice(Volume.of(coseg.recover_organ(*masks, method=method).deformed_template), whole)
        for method in ("published", "squared-difference")
    )
    assert published > max(0.88, plain + 0.05)


def test_a_real_tumour_is_recovered_from_ct(data):
    ct, lungs, tumour = (sitk.ReadImage(data / "chest-ct" / f"{name}.nii.gz") for name in ("ct", "lungs", "gtv"))
    partial = coseg.aerated_lungs(ct)
    assert dice(Volume.of(partial), Volume.of(lungs)) > 0.95
    whole = marked(coseg.recover_organ(partial, lung(6).to_image()).mask)
    assert marked(partial)[marked(tumour)].mean() < 0.1 and whole[marked(tumour)].mean() > 0.7
    assert np.mean(~(marked(lungs) | marked(tumour))[whole]) < 0.08


def test_a_dicom_ct_of_the_pelvis_has_no_lungs(data):
    with pytest.raises(coseg.InputError, match="No lungs were found"):
        coseg.aerated_lungs(data / "dicom" / "sarcoma-003.zip")
