import gc
import itertools

import numpy as np
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from PETCTCoSegLib.image.filters import dilate, enclosed, smooth
from PETCTCoSegLib.image.grid import Grid, Volume, label_map, ras_to_lps, union
from PETCTCoSegLib.image.resample import in_view, sample, sample_mask
from PETCTCoSegLib.image.transforms import inverse_over, move_points
from PETCTCoSegLib.lesion.barriers import Barrier, Barriers

seeds = st.integers(0, 10**6)


def random_grid(rng, shape=(14, 16, 18)):
    steps = Rotation.random(random_state=rng).as_matrix() * rng.uniform(0.8, 3, 3) * rng.choice([-1, 1], 3)
    return Grid(shape, rng.uniform(-300, 300, 3), steps)


def centers(grid):
    return grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))


def test_ras_flips_the_first_two_axes():
    assert ras_to_lps((1, 2, 3)).tolist() == [-1, -2, 3]


@given(seeds)
def test_a_grid_places_voxels_where_simpleitk_does(seed):
    grid = random_grid(np.random.default_rng(seed))
    image = Volume(np.zeros(grid.shape, np.uint8), grid).to_image()
    assert np.allclose(image.TransformIndexToPhysicalPoint((5, 3, 2)), grid.to_lps((2, 3, 5)))
    assert np.allclose(Grid.of(image).steps, grid.steps)


@given(seeds)
def test_reorienting_moves_no_voxel_and_can_be_undone(seed):
    rng = np.random.default_rng(seed)
    grid = random_grid(rng)
    volume = Volume(rng.random(grid.shape), grid)
    upright = volume.upright()
    assert upright.at(grid.to_lps((2, 3, 5))) == volume.array[2, 3, 5]
    assert np.array_equal(upright.reoriented(grid.steps).array, volume.array)


@given(seeds, st.booleans())
def test_sampling_a_ramp_gives_the_ramp(seed, parallel):
    rng = np.random.default_rng(seed)
    source, slope = random_grid(rng, (40, 40, 40)), rng.normal(size=3)
    middle = source.corners().mean(axis=0)
    target = (source if parallel else random_grid(rng)).lattice(middle, rng.uniform(0.5, 3.5), 4)
    shift = rng.uniform(-2, 2, 3)
    ramp = Volume(((centers(source) - middle) @ slope).astype(np.float32), source)
    sampled = sample(ramp, target, sitk.TranslationTransform(3, shift.tolist()))
    assert np.abs(sampled - (centers(target) + shift - middle) @ slope).max() < 0.25 * np.linalg.norm(slope)


@given(seeds)
def test_a_sampled_mask_keeps_its_volume_and_the_view_its_bounds(seed):
    rng = np.random.default_rng(seed)
    source = random_grid(rng)
    target = random_grid(rng).lattice(source.corners(), 1.5, 5)
    shares = sample_mask(Volume(np.ones(source.shape, bool), source), target)
    assert abs(shares.sum() * target.voxel_mm3 / (np.prod(source.shape) * source.voxel_mm3) - 1) < 0.02
    assert np.array_equal(in_view(source, target), source.contains(centers(target)))


def test_a_warp_is_inverted_over_a_grid():
    rng = np.random.default_rng(0)
    warp = sitk.BSplineTransformInitializer(sitk.Image([200] * 3, sitk.sitkUInt8), [3] * 3)
    warp.SetParameters(rng.normal(0, 6, len(warp.GetParameters())).tolist())
    moved = sitk.CompositeTransform([sitk.Euler3DTransform((0, 0, 0), 0.3, 0, 0.2, (5, 0, -9)), warp])
    grid = Grid((20, 20, 20), move_points(moved, np.full(3, 70.0)), 3 * np.eye(3))
    points = centers(grid)[::4, ::4, ::4]
    assert np.abs(move_points(moved, move_points(inverse_over(moved, grid), points)) - points).max() < 0.1


def test_crops_join_and_return_to_their_grid():
    grid = random_grid(np.random.default_rng(1))
    boxes = np.s_[1:3, 2:5, 0:2], np.s_[8:9, 4:7, 10:18]
    parts = [Volume(np.ones(grid.crop(box).shape, bool), grid.crop(box)) for box in boxes]
    expected = np.zeros(grid.shape, int)
    expected[boxes[0]], expected[boxes[1]] = 1, 2
    assert np.array_equal(label_map([part.to_image() for part in parts], grid).array, expected)
    assert np.array_equal(label_map([union(*parts).to_image()], grid).array, expected > 0)


def test_a_view_outlives_the_name_of_its_image():
    volume = Volume.of(sitk.Image([64] * 3, sitk.sitkFloat32) + 7)
    gc.collect()
    _ = [sitk.Image([64] * 3, sitk.sitkFloat32) for _ in range(4)]
    assert (volume.array == 7).all()


def test_filters_agree_with_scipy():
    values = np.random.default_rng(0).random((24, 25, 26), np.float32)
    inner = (slice(7, -7),) * 3
    assert np.allclose(
        smooth(values, (1, 1.5, 0.7))[inner], ndimage.gaussian_filter(values, (1, 1.5, 0.7))[inner], atol=1e-3
    )
    assert np.array_equal(dilate(values, 2), ndimage.maximum_filter(values, 5))


def test_a_tube_is_enclosed_but_a_gap_between_two_walls_is_not():
    walls = np.zeros((5, 5, 5))
    walls[:, :, [0, 4]] = 1
    assert enclosed(walls)[2, 2, 2] == 0
    walls[:, [0, 4]] = 1
    assert enclosed(walls)[2, 2, 2] == 1


def test_a_region_to_avoid_that_only_touches_a_grid_bars_none_of_it():
    grid = Grid((8, 8, 8), np.zeros(3), np.eye(3))
    for offset in itertools.product((0, 8), repeat=3):
        beside = Volume(np.ones((2, 2, 2), bool), Grid((2, 2, 2), np.add(offset, 1.5), 4 * grid.steps))
        assert Barriers((Barrier.of(beside),)).on(grid).any() == (not any(offset))
