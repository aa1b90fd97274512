"""Any orientation, spacing and order of slices; any times, on either side of midnight and in any zone."""

import math
from datetime import datetime, timedelta, timezone

import highdicom as hd
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import points_in_poly

from PETCTCoSegLib.exporting import export_structures
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.image.structure import Structure
from PETCTCoSegLib.image.uptake import SuvInputs
from PETCTCoSegLib.io.dicom.reading import open_series, read_series, suv_of
from PETCTCoSegLib.io.dicom.series import find_series
from Testing.io.scanner import DOSE_BQ, HALF_LIFE_S, WEIGHT_KG, enhanced, save, slices
from Testing.io.strategies import geometries, seeds

SHAPE = (4, 5, 7)
ZONES = st.integers(-12 * 4, 14 * 4).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
# Around the end of an ordinary day, of a leap February and of a year.
SCAN_TIMES = st.builds(
    lambda midnight, offset: midnight + offset,
    st.sampled_from([datetime(2025, 3, 12), datetime(2024, 3, 1), datetime(2026, 1, 1)]),
    st.one_of(*(st.timedeltas(timedelta(minutes=-reach), timedelta(minutes=reach)) for reach in (5, 120))),
)
UPTAKES = st.timedeltas(timedelta(minutes=5), timedelta(minutes=200))


@given(geometry=geometries(), seed=seeds, multi_frame=st.booleans())
def test_every_pixel_keeps_its_place_and_its_own_slices_scale(tmp_path_factory, geometry, seed, multi_frame):
    rng = np.random.default_rng(seed)
    stored, slopes = rng.integers(-2000, 2000, SHAPE), rng.integers(1, 9, SHAPE[0]) / 4
    datasets = slices(stored, geometry=geometry, RescaleIntercept=-1024)
    for dataset, slope, number in zip(datasets, slopes, rng.permutation(SHAPE[0]).tolist(), strict=True):
        dataset.RescaleSlope, dataset.InstanceNumber = slope, number
    datasets = [datasets[index] for index in rng.permutation(SHAPE[0])]
    [series] = find_series(save([enhanced(datasets)] if multi_frame else datasets, tmp_path_factory.mktemp("any")))
    image = read_series(series)[0]
    for point, value in zip(geometry.points(SHAPE).reshape(-1, 3), (stored.T * slopes).T.ravel() - 1024, strict=True):
        index = image.TransformPhysicalPointToContinuousIndex(point.tolist())
        assert index == pytest.approx(np.rint(index), abs=1e-3)
        assert image[[round(part) for part in index]] == value


@given(geometry=geometries(), seed=seeds, keyhole=st.booleans())
def test_other_readers_find_the_exported_pixels_on_their_own_slices(tmp_path_factory, geometry, seed, keyhole):
    folder, masks = tmp_path_factory.mktemp("trip"), np.random.default_rng(seed).random((2, *SHAPE)) < 0.6
    datasets, points = slices(np.zeros(SHAPE), geometry=geometry), geometry.points(SHAPE)
    stack = open_series(save(datasets, folder / "ct"))
    upwards = masks if geometry.slice_mm > 0 else masks[:, ::-1]
    structures = [
        Structure(name, Volume(mask, stack.grid).to_image()) for name, mask in zip("ab", upwards, strict=True)
    ]
    export_structures(structures, stack, folder, holes="keyhole" if keyhole else "nested")

    uids, seg = [dataset.SOPInstanceUID for dataset in datasets], hd.seg.segread(folder / "seg.dcm")
    pixels = seg.get_pixels_by_source_instance(uids, assert_missing_frames_are_empty=True)
    np.testing.assert_array_equal(np.moveaxis(pixels, -1, 0), masks)
    assert ("YES" if masks.all(axis=0).any() else "NO") == seg.SegmentsOverlap
    for groups in seg.PerFrameFunctionalGroupsSequence:
        index = uids.index(groups.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID)
        np.testing.assert_allclose(groups.PlanePositionSequence[0].ImagePositionPatient, points[index, 0, 0], atol=1e-4)

    found, in_plane = np.zeros_like(masks), np.reshape(geometry.orientation, (2, 3)).T
    for mask, roi in zip(found, pydicom.dcmread(folder / "rtstruct.dcm").ROIContourSequence, strict=True):
        for contour in roi.ContourSequence:
            index = uids.index(contour.ContourImageSequence[0].ReferencedSOPInstanceUID)
            corners = np.reshape(contour.ContourData, (-1, 3))
            assert np.abs((corners - points[index, 0, 0]) @ np.cross(*in_plane.T)).max() < 1e-3
            inside = points_in_poly(points[index].reshape(-1, 3) @ in_plane, corners @ in_plane)
            mask[index] ^= inside.reshape(SHAPE[1:])
    np.testing.assert_array_equal(found, masks)


def factor_after(uptake, half_life_s=HALF_LIFE_S):
    return 1000 * WEIGHT_KG / DOSE_BQ * 2 ** (uptake.total_seconds() / half_life_s)


def day_and_time(prefix, moment):
    return {f"{prefix}Date": f"{moment:%Y%m%d}", f"{prefix}Time": f"{moment:%H%M%S.%f}"}


@given(scan=SCAN_TIMES, uptake=UPTAKES, here=ZONES, there=ZONES, zone_from=st.sampled_from(["tag", "scan time"]))
def test_an_injection_time_in_any_zone(tmp_path_factory, scan, uptake, here, there, zone_from):
    scan = scan.replace(tzinfo=here)
    injected = f"{(scan - uptake).astimezone(there):%Y%m%d%H%M%S.%f%z}"
    changes = day_and_time("Series", scan) | day_and_time("Acquisition", scan)
    if zone_from == "tag":
        changes["TimezoneOffsetFromUTC"] = f"{scan:%z}"
    else:
        changes["DecayCorrectionDateTime"] = f"{scan:%Y%m%d%H%M%S.%f%z}"
    datasets = slices(np.ones(SHAPE), "PT", tracer={"RadiopharmaceuticalStartDateTime": injected}, **changes)
    suv, _ = suv_of(save(datasets, tmp_path_factory.mktemp("zone")))
    np.testing.assert_allclose(suv.factors, factor_after(uptake), rtol=1e-8)


@given(scan=SCAN_TIMES, uptake=UPTAKES, bed_s=st.integers(30, 600), corrected=st.booleans(), with_date=st.booleans())
def test_beds_on_both_sides_of_midnight(tmp_path_factory, scan, uptake, bed_s, corrected, with_date):
    """The series time is that of a later reconstruction, so each slice's own times must serve."""
    tracer = {
        "RadiopharmaceuticalStartDateTime": f"{scan - uptake:%Y%m%d%H%M%S.%f}" if with_date else None,
        "RadiopharmaceuticalStartTime": f"{scan - uptake:%H%M%S.%f}",
    }
    changes = day_and_time("Series", scan + timedelta(hours=3)) | {"ActualFrameDuration": 1000 * bed_s}
    datasets = slices(np.ones(SHAPE), "PT", tracer=tracer, DecayCorrection="START" if corrected else "NONE", **changes)
    # The moment of a bed's mean activity, by summing over its milliseconds.
    mean_s = -HALF_LIFE_S * math.log2(np.exp2(-np.arange(0.5, 1000 * bed_s) / 1000 / HALF_LIFE_S).mean())
    delays = [timedelta(seconds=bed * bed_s + mean_s) for bed in range(len(datasets))]
    for bed, dataset in enumerate(datasets):
        dataset.update(day_and_time("Acquisition", scan + timedelta(seconds=bed * bed_s)))
        dataset.FrameReferenceTime = f"{1000 * delays[bed].total_seconds():.3f}"
    suv, _ = suv_of(save(datasets, tmp_path_factory.mktemp("beds")))
    expected = [factor_after(uptake + (timedelta() if corrected else delay)) for delay in delays]
    np.testing.assert_allclose(suv.factors, expected, rtol=1e-7)


@given(scan=SCAN_TIMES, error=st.timedeltas(timedelta(hours=-2), timedelta(hours=2)), corrected=st.booleans())
def test_an_entered_clock_time_may_cross_midnight(tmp_path_factory, scan, error, corrected):
    """With zirconium-89, whose injection is days earlier, a wrong day would pass every check."""
    uptake, half_life_s = timedelta(days=3), 282_276
    tracer = {
        "RadiopharmaceuticalStartDateTime": f"{scan - uptake:%Y%m%d%H%M%S.%f}",
        "RadionuclideHalfLife": half_life_s,
    }
    changes = day_and_time("Series", scan + error) | day_and_time("Acquisition", scan + error)
    changes |= {"DecayCorrection": "START" if corrected else "NONE", "ActualFrameDuration": 1}
    folder = save(slices(np.ones(SHAPE), "PT", tracer=tracer, **changes), tmp_path_factory.mktemp("clock"))
    suv, _ = suv_of(folder, SuvInputs(scan_time=scan.time()))
    np.testing.assert_allclose(suv.factors, factor_after(uptake, half_life_s), rtol=1e-7)
