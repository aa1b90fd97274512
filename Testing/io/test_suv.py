import json
import zipfile
from datetime import datetime, timedelta

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from PETCTCoSegLib.errors import InputError
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.image.uptake import SuvInputs, body_mass_kg
from PETCTCoSegLib.io.dicom.reading import suv_of
from PETCTCoSegLib.loading import load
from Testing.io.scanner import DOSE_BQ, HALF_LIFE_S, SUV_PER_BQ_ML, WEIGHT_KG, enhanced, save, slices

STORED = np.full((3, 4, 4), 1000)
CAUSES = {
    "refuse_no_weight": "(0010,1030) is missing",
    "refuse_zero_weight": "(0010,1030) is not positive",
    "refuse_ibw_no_sex": "(0010,0040)",
    "refuse_ibw_no_height": "(0010,1020)",
    "refuse_cnts_no_factor": "(7053,1009)",
    "refuse_propcnts": "PROPCNTS",
    "refuse_no_dose": "(0018,1074) is missing",
    "refuse_negative_dose": "(0018,1074) is not positive",
    "refuse_no_injection_time": "(0018,1072)",
    "refuse_zr89_time_only": "(0018,1078)",
    "refuse_no_half_life": "(0018,1075)",
    "refuse_not_attenuation_corrected": "attenuation",
    "refuse_injection_after_scan": "20 min after the scan",
}
REFUSED = {"refuse_missing_slice": "missing slices", "refuse_dynamic_two_frames": "time_frame from 1 to 2"}


def unpacked(data, name, folder):
    with zipfile.ZipFile(data / "dicom" / f"{name}.zip") as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def edge_cases(data, tmp_path_factory):
    return unpacked(data, "suv-edge-cases", tmp_path_factory.mktemp("edge"))


def statistics(values):
    return [values.min(), np.median(values), values.max()]


def factor(folder, entered=None, **changes):
    return suv_of(save(slices(STORED, "PT", **changes), folder), entered)[0].factors[0]


def test_the_17_reference_objects(data, tmp_path):
    folders = sorted(unpacked(data, "suv-reference", tmp_path).glob("DRO/DRO_*_*"))
    assert len(folders) == 17
    for folder in folders:
        study = load(folder)
        mask = sitk.Resample(sitk.ReadImage(folder / "mask" / "DRO_mask.nii.gz") > 0, study.pet, sitk.Transform(), 1)
        expected = [0.189, 0.985, 3.977] if folder.name == "DRO_2_3" else [0.2, 1, 4]
        values = Volume.of(study.pet).array[Volume.of(mask).array > 0]
        assert study.pet_units == "SUVbw"
        assert statistics(values) == pytest.approx(expected, abs=0.0025), folder.name


def test_the_17_edge_cases_with_a_value(edge_cases):
    stated = json.loads((edge_cases / "expected.json").read_text())
    names = [name for name, case in stated["cases"].items() if case["expect"] != "refuse"]
    assert len(names) == 17
    assert set(stated["cases"]) == {*names, *CAUSES, *REFUSED}
    for name in names:
        pet = Volume.of(load(edge_cases / name).pet)
        assert statistics(pet.array[pet.array > 0]) == pytest.approx([0.2, 1, 4], abs=0.002), name
        assert pet.at(stated["hot_sphere_centre_lps_mm"]) == pytest.approx(4, abs=0.002), name


@pytest.mark.parametrize("name", CAUSES)
def test_no_suv_names_its_cause_and_is_not_labelled_suv(edge_cases, name):
    study = load(edge_cases / name)
    assert not study.pet_units.startswith("SU")
    assert CAUSES[name] in study.suv.problem
    assert study.suv.problem in study.notes
    with pytest.raises(InputError, match="cannot be had in SUVbw"):
        load(edge_cases / name, pet_units="SUVbw")


@pytest.mark.parametrize("name", REFUSED)
def test_incomplete_and_dynamic_series_are_refused(edge_cases, name):
    with pytest.raises(InputError, match=REFUSED[name]):
        load(edge_cases / name)


@pytest.mark.parametrize(
    ("name", "entered"),
    [
        ("refuse_no_weight", {"weight_kg": 70}),
        ("refuse_zero_weight", {"weight_kg": 70}),
        ("refuse_ibw_no_sex", {"sex": "O"}),
        ("refuse_ibw_no_height", {"height_cm": 175}),
        ("refuse_negative_dose", {"dose_mbq": 368.08}),
        ("refuse_no_half_life", {"half_life_s": 6586.2}),
        ("refuse_no_injection_time", {"injection_time": "10:00"}),
        ("refuse_injection_after_scan", {"injection_time": "10:00:00"}),
        ("refuse_injection_after_scan", {"scan_time": "12:20"}),
        ("refuse_zr89_time_only", {"injection_time": "2024-12-29 10:00"}),
    ],
)
def test_entering_what_is_missing_gives_the_suv(edge_cases, name, entered):
    study = load(edge_cases / name, suv=SuvInputs(**entered))
    assert study.pet_units == "SUVbw"
    assert Volume.of(study.pet).array.max() == pytest.approx(4, abs=0.002)


def test_the_8_vendor_headers(data, tmp_path):
    folder = unpacked(data, "vendor-headers", tmp_path)
    expected = json.loads((folder / "expected.json").read_text())["factors"]
    assert len(expected) == 8
    for name, value in expected.items():
        datasets = slices(STORED, "PT", tracer={"RadiopharmaceuticalStartDateTime": None}, PatientSize=None)
        for dataset, stated in zip(datasets, json.loads((folder / f"{name}-instances.json").read_text()), strict=True):
            for keyword, text in stated.pop("PhilipsPETPrivateGroup").items():
                dataset.add_new(0x70531000 if keyword == "SUVScaleFactor" else 0x70531009, "DS", text)
            for keyword, given_value in stated.items():
                holder = dataset.RadiopharmaceuticalInformationSequence[0] if "Radio" in keyword else dataset
                setattr(holder, keyword, given_value.strip() if isinstance(given_value, str) else given_value)
        assert suv_of(save(datasets, folder / name))[0].factors == pytest.approx([value] * 3, abs=1e-6), name


def test_the_real_whole_body_pet(data):
    study = load(data / "dicom" / "whole-body-001.zip", anatomy_series="none")
    assert study.suv.factors == pytest.approx(2.42903e-4, rel=1e-5)
    assert Volume.of(study.pet).array.max() == pytest.approx(66.52, abs=0.005)
    assert (study.suv.weight_kg, round(study.suv.uptake_min, 1)) == (71, 45.2)
    assert "Weight 71 kg, from Patient's Weight (0010,1030)." in study.suv.steps


@given(
    injected=st.datetimes(datetime(1999, 12, 30), datetime(2030, 1, 1)).map(lambda t: t.replace(microsecond=0)),
    half_lives=st.floats(0.01, 1.9),
    half_life_s=st.sampled_from([1221.8, 4057.7, 6586.2, 45_720.0, 282_276.0]),
    with_date=st.booleans(),
)
def test_any_times_across_midnight_and_over_days(tmp_path_factory, injected, half_lives, half_life_s, with_date):
    uptake_s = round(half_lives * half_life_s)
    scanned = injected + timedelta(seconds=uptake_s)
    tracer = {
        "RadionuclideHalfLife": half_life_s,
        "RadiopharmaceuticalStartTime": f"{injected:%H%M%S}",
        "RadiopharmaceuticalStartDateTime": f"{injected:%Y%m%d%H%M%S}" if with_date else None,
    }
    day, clock = f"{scanned:%Y%m%d}", f"{scanned:%H%M%S}"
    times = {"SeriesDate": day, "SeriesTime": clock, "AcquisitionDate": day, "AcquisitionTime": clock}
    suv = suv_of(save(slices(STORED, "PT", tracer=tracer, **times), tmp_path_factory.mktemp("pet")))[0]
    if with_date or half_life_s < 41_400:
        assert suv.factors == pytest.approx(1000 * WEIGHT_KG / DOSE_BQ * 2 ** (uptake_s / half_life_s))
    else:
        assert suv.factors is None


def test_an_injection_time_in_another_zone(tmp_path):
    tracer = {"RadiopharmaceuticalStartDateTime": "20250301090000+0000"}
    assert factor(tmp_path, tracer=tracer, TimezoneOffsetFromUTC="+0100") == pytest.approx(SUV_PER_BQ_ML)


def test_an_injection_hours_after_the_scan_is_not_taken_for_yesterday(tmp_path):
    tracer = {"RadiopharmaceuticalStartDateTime": None, "RadiopharmaceuticalStartTime": "130000"}
    assert "half-lives" in suv_of(save(slices(STORED, "PT", tracer=tracer), tmp_path))[0].problem


@pytest.mark.parametrize("units", [{}, {"Units": "GML"}, {"Units": "GML", "SUVType": "LBM"}, {"Units": "CM2ML"}])
@pytest.mark.parametrize("correction", ["START", "ADMIN", "NONE"])
def test_everything_follows_a_corrected_weight_dose_or_time(tmp_path, units, correction):
    folder = save(slices(STORED, "PT", DecayCorrection=correction, **units), tmp_path)

    def value(**entered):
        return load(folder, suv=SuvInputs(**entered)).pet[0, 0, 0]

    assert value(weight_kg=77) / value() == pytest.approx(1.1)
    assert value(dose_mbq=150) / value() == pytest.approx(2)
    assert value(injection_time="9:30") / value() == pytest.approx(2 ** (1800 / HALF_LIFE_S))
    assert value(height_cm=150) == value()


def test_a_correction_that_cannot_be_applied_is_refused(tmp_path):
    with pytest.raises(InputError, match="already scaled"):
        factor(tmp_path, SuvInputs(dose_mbq=200), Units="GML", tracer={"RadionuclideTotalDose": None})


def test_sul(tmp_path):
    folder = save(slices(STORED, "PT"), tmp_path / "tall")
    study = load(folder, pet_units="SUL")
    assert study.pet_units == "SUL"
    assert study.pet[0, 0, 0] == pytest.approx(1000 * SUV_PER_BQ_ML * 51.22 / 70)
    with pytest.raises(InputError, match="Enter height_cm"):
        load(save(slices(STORED, "PT", PatientSize=None), tmp_path / "unmeasured"), pet_units="SUL")


@pytest.mark.parametrize(
    ("formula", "male", "female"),
    [("LBM", 57.8, 51.22), ("LBMJAMES128", 56.52, 51.22), ("LBMJANMA", 55.857, 45.197), ("IBW", 72.38, 66.43)],
)
def test_body_masses_at_70_kg_and_175_cm(formula, male, female):
    assert [body_mass_kg(formula, 70, 175, sex) for sex in "MF"] == pytest.approx([male, female], abs=1e-3)


def test_integer_pixels_keep_an_suv_of_one_fifth(tmp_path):
    datasets = slices(np.full((3, 4, 4), 2), "PT", Units="GML", RescaleSlope=0.1)
    datasets[0].RescaleSlope = 1
    assert Volume.of(load(save(datasets, tmp_path)).pet).array[:, 0, 0] == pytest.approx([2, 0.2, 0.2])


def test_suv_does_not_depend_on_the_order_of_files_or_loads(tmp_path):
    datasets = slices(STORED, "PT", DecayCorrection="NONE", ActualFrameDuration=2)
    for dataset, clock in zip(datasets, ("112000", "111000", "110000"), strict=True):
        dataset.AcquisitionTime = clock
    files = list(save(datasets, tmp_path / "a").iterdir())
    expected = 1000 * SUV_PER_BQ_ML * 2 ** (np.array([1200, 600, 0]) / HALF_LIFE_S)
    for order in (files, files[::-1], files[1:] + files[:1]):
        assert Volume.of(load(order).pet).array[:, 0, 0] == pytest.approx(expected, rel=1e-5)
        load(save(slices(STORED, "PT", PatientWeight=50), tmp_path / order[0].name))


def test_slices_that_disagree_on_the_weight_give_no_suv(tmp_path):
    datasets = slices(STORED, "PT")
    datasets[1].PatientWeight = 80
    assert "differ in Patient's Weight" in load(save(datasets, tmp_path)).suv.problem


@pytest.mark.parametrize(("units", "expected"), [("Bq/ml", SUV_PER_BQ_ML), ("{SUVbw}g/ml", 1), ("g/ml{SUVbw}", 1)])
def test_enhanced_pet_takes_units_and_scale_from_each_frame(tmp_path, units, expected):
    datasets = slices(STORED, "PT")
    for dataset, slope in zip(datasets, (1, 2, 0.5), strict=True):
        dataset.RescaleSlope = slope
    study = load(save([enhanced(datasets, units)], tmp_path))
    assert Volume.of(study.pet).array[:, 0, 0] == pytest.approx(np.array([1000, 2000, 500]) * expected)


def test_a_frame_of_a_dynamic_series(tmp_path):
    early = slices(STORED, "PT", SeriesInstanceUID="2.25.9")
    late = slices(3 * STORED, "PT", SeriesInstanceUID="2.25.9", AcquisitionTime="112000", FrameReferenceTime=1.26e6)
    save(late + early, tmp_path)
    assert [load(tmp_path, time_frame=n).pet[0, 0, 0] / SUV_PER_BQ_ML for n in (1, 2)] == pytest.approx([1000, 3000])
    with pytest.raises(InputError, match="from 1 to 2"):
        load(tmp_path, time_frame=3)


@pytest.mark.parametrize(
    "entered",
    [{"weight_kg": 0}, {"weight_kg": float("nan")}, {"dose_mbq": 3e8}, {"height_cm": 1.8}, {"injection_time": "noon"}],
)
def test_implausible_entries_are_refused(entered):
    with pytest.raises(InputError, match=next(iter(entered))):
        SuvInputs(**entered)
