import zipfile

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import PETCTCoSegLib as coseg
from PETCTCoSegLib.errors import InputError
from PETCTCoSegLib.image.grid import Grid, Volume, label_map, lps_to_ras, ras_to_lps
from PETCTCoSegLib.image.phantom import centered_grid, ellipsoid
from PETCTCoSegLib.image.transforms import move_points
from PETCTCoSegLib.loading import align_lesion, load, load_structures
from PETCTCoSegLib.registration.methods import register
from Testing.io.peers import dice
from Testing.io.scanner import save_image
from Testing.registration.motion import displaced, simulated_pet

PET_GRID = centered_grid((200, 160, 160), 4)
TUMOUR = np.array([40.0, 5, 10])


def body(tumour_lps=TUMOUR, lung=True):
    """A CT of fat and muscle in random lumps, with a tumour in a lung, and that tumour's mask."""
    grid = centered_grid((200, 160, 160), 2)
    lumps = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=grid.shape), 4)
    values = np.where(ellipsoid(grid, (0, 0, 0), (90, 68, 140)), np.where(lumps > 0, 50, -100), -1000).astype(np.int16)
    if lung:
        values[ellipsoid(grid, TUMOUR, (38, 42, 60))] = -800
    tumour = ellipsoid(grid, tumour_lps, (12, 10, 11))
    values[tumour] = 40
    return Volume(values, grid).to_image(), Volume(tumour, grid).to_image()


@pytest.fixture(scope="module")
def pair():
    ct, tumour = body()
    return simulated_pet(ct, tumour, PET_GRID, np.random.default_rng(0)), ct


def miss_mm(transform, point, expected):
    return np.linalg.norm(move_points(transform, point) - expected, axis=-1)


def scaled(image, factor):
    volume = Volume.of(image)
    return Volume(
        volume.array, Grid(volume.grid.shape, volume.grid.origin * factor, volume.grid.steps * factor)
    ).to_image()


@pytest.mark.parametrize("size", [1, 0.05], ids=["patient", "mouse"])
def test_a_known_movement_is_recovered_to_half_a_voxel(pair, size):
    moved, tumour = displaced(pair[0], TUMOUR, np.random.default_rng(1))
    result = register(scaled(moved * 5000, size), scaled(pair[1], size))
    assert result.failure is None
    assert miss_mm(result.transform, tumour * size, TUMOUR * size) < 2 * size


def test_an_mr_with_reversed_contrast_and_a_flipped_grid(pair):
    ct = Volume.of(pair[1])
    shading = np.linspace(0.7, 1.3, ct.grid.shape[1])[:, None]
    mr = Volume(np.interp(ct.array, [-800, -100, 50], [0, 900, 300]) * shading, ct.grid).to_image()
    moved, tumour = displaced(pair[0], TUMOUR, np.random.default_rng(2))
    result = register(moved, sitk.DICOMOrient(mr, "RIP"))
    assert result.failure is None
    assert miss_mm(result.transform, tumour, TUMOUR) < 2


def test_different_frames_of_reference_are_registered_by_default(pair, tmp_path):
    pet = sitk.Image(pair[0])
    offset = np.array([130, -45, 800])
    pet.SetOrigin(offset + pet.GetOrigin())
    save_image(pet, "PT", tmp_path, slope=0.001, Units="GML", FrameOfReferenceUID="2.25.3")
    save_image(pair[1], "CT", tmp_path)
    study = load(tmp_path)
    assert miss_mm(study.pet_to_anatomy, TUMOUR + offset, TUMOUR) < 2
    assert "registered rigidly" in study.notes[0]
    # Measurements come from the PET's own voxels.
    assert study.pet.GetOrigin() == pytest.approx(pet.GetOrigin())
    np.testing.assert_allclose(Volume.of(study.pet).array, Volume.of(pet).array, atol=0.00051)
    lesion = coseg.segment(study, coseg.Spheres(lps_to_ras(TUMOUR + offset), 5, 22))
    assert dice(label_map([lesion.anatomy_mask], Grid.of(study.anatomy)).array, Volume.of(body()[1]).array) > 0.8
    with pytest.raises(InputError, match="do not overlap"):
        load(tmp_path, register="none")


def test_files_are_taken_as_aligned_unless_registration_is_asked_for(pair):
    moved, tumour = displaced(pair[0], TUMOUR, np.random.default_rng(5))
    assert miss_mm(load(moved, pair[1]).pet_to_anatomy, tumour, tumour) == 0
    assert miss_mm(load(moved, pair[1], register="rigid").pet_to_anatomy, tumour, TUMOUR) < 2


def test_a_failure_is_reported_and_not_applied(pair):
    noise = Volume(np.random.default_rng(0).gamma(2, size=PET_GRID.shape), PET_GRID).to_image()
    assert register(noise, pair[1]).failure
    with pytest.raises(InputError, match="Registration failed and was not applied"):
        load(noise, pair[1], register="rigid")
    with pytest.raises(InputError, match="blank"):
        register(noise * 0, pair[1])


def test_locally_affine_follows_a_bend_that_rigid_cannot():
    ct, tumour = body(lung=False)
    straight = Volume.of(simulated_pet(ct, tumour, PET_GRID, np.random.default_rng(0)))
    points = PET_GRID.to_lps(np.moveaxis(np.indices(PET_GRID.shape), 0, -1))
    truth = points + 7 * np.sin(points[..., [2, 0, 1]] / 35)
    bent = ndimage.map_coordinates(straight.array, np.moveaxis(PET_GRID.to_index(truth), -1, 0), order=1)
    probes = (slice(6, -6, 3),) * 3
    inside = bent[probes] > 0.2
    errors = []
    for method in ("rigid", "locally-affine"):
        result = register(Volume(bent, PET_GRID).to_image(), ct, method)
        assert result.failure is None
        errors.append(miss_mm(result.transform, points[probes][inside], truth[probes][inside]).mean())
    assert errors[1] < min(errors[0] / 2, 2)


def test_a_lesion_that_breathing_moved_is_aligned_and_the_rest_stays(pair):
    on_pet = TUMOUR + np.array([2, -3, 13])
    study = load(simulated_pet(*body(on_pet), PET_GRID, np.random.default_rng(0)), pair[1])
    aligned = align_lesion(study, lps_to_ras(on_pet), 14)
    assert miss_mm(aligned.pet_to_anatomy, on_pet, TUMOUR) < 2
    assert miss_mm(aligned.pet_to_anatomy, (-50, 0, -30), (-50, 0, -30)) < 1e-6
    assert "around one lesion" in aligned.notes[-1]
    again = align_lesion(aligned, lps_to_ras(on_pet), 14)
    assert miss_mm(again.pet_to_anatomy, on_pet, TUMOUR) < 2


def test_a_lesion_that_the_anatomy_does_not_show_is_not_moved(pair):
    with pytest.raises(InputError, match="not applied"):
        align_lesion(load(pair[0], body(tumour_lps=(-60, 0, -40))[0]), lps_to_ras(TUMOUR), 14)


@pytest.mark.parametrize("name", ["STS_003", "STS_015", "STS_031"])
def test_a_shift_of_a_real_pet_does_not_change_where_it_lands(data, cases, name):
    pet, ct = (sitk.ReadImage(data / cases[name][key]) for key in ("pet", "ct"))
    tumour = ras_to_lps(cases[name]["center_ras"])
    moved, moved_tumour = displaced(pet, tumour, np.random.default_rng(0))
    at_rest, result = register(pet, ct), register(moved, ct)
    assert (at_rest.failure, result.failure) == (None, None)
    assert miss_mm(result.transform, moved_tumour, move_points(at_rest.transform, tumour)) < Grid.of(pet).voxel_mm / 2
    assert miss_mm(result.transform, moved_tumour, tumour) < 1.5 * Grid.of(pet).voxel_mm


def test_the_real_whole_body_pet_and_thigh_mr(data, tmp_path):
    path = data / "dicom" / "whole-body-001.zip"
    study = load(path)
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith("mask/1-1.dcm"))
        on_pet, on_mr = (load_structures(archive.extract(name, tmp_path), study)[0].mask for name in names)
    moved = sitk.Resample(on_mr, study.pet, study.pet_to_anatomy, sitk.sitkNearestNeighbor)
    assert dice(label_map([on_pet], Grid.of(study.pet)).array, Volume.of(moved).array) > 0.85
