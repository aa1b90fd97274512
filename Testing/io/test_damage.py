"""One damaged byte ends in an InputError or a note, or changes nothing; and no message names the patient.

A byte that turns one valid number into another cannot be noticed. So text is damaged only by letters and control
characters, and binary numbers that nothing else in the header confirms are left out.
"""

import logging
import shutil
import traceback
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from PETCTCoSegLib.errors import InputError
from PETCTCoSegLib.exporting import export_structures
from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.image.structure import Structure
from PETCTCoSegLib.io.dicom.reading import open_series
from PETCTCoSegLib.io.dicom.structures import read_structures
from PETCTCoSegLib.loading import load, load_structures
from Testing.io.peers import run
from Testing.io.scanner import enhanced, save, slices

STORED = np.random.default_rng(0).integers(1, 3000, (4, 6, 8))
IDENTIFIERS = ("Roe", "Jane", "MRN4711", "19611231")
TRIALS = 250

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def log(caplog):
    """Everything that was logged, at any level."""
    with caplog.at_level(logging.DEBUG), caplog.at_level(logging.DEBUG, "pydicom"):
        yield caplog


def assert_anonymous(*texts):
    assert [word for word in IDENTIFIERS if word.lower() in "".join(texts).lower()] == []


def printed(error):
    """As an uncaught error reaches a log, but for the source lines of these tests."""
    return "".join(line for line in traceback.format_exception(error) if not line.startswith("  File"))


def assert_harmless(path, places, read, log):
    log.clear()
    whole, rng, (images, notes) = path.read_bytes(), np.random.default_rng(0), read()
    messages, refused = [], 0
    for place in rng.permutation(list(places))[:TRIALS].tolist():
        value = rng.choice([1, 4, ord("x"), 0xB7, 0xFF])
        path.write_bytes(whole[:place] + bytes([value]) + whole[place + 1 :])
        try:
            found, found_notes = read()
        except InputError as error:
            messages.append(printed(error))
            refused += 1
            continue
        messages += found_notes
        if found_notes == notes:
            for one, other in zip(map(Volume.of, found), map(Volume.of, images), strict=True):
                np.testing.assert_allclose(one.array, other.array, err_msg=f"byte {place}")
                np.testing.assert_allclose(one.grid.corners(), other.grid.corners(), atol=0.1, err_msg=f"byte {place}")
    assert refused > 10
    assert_anonymous(*messages, log.text)


def loader(*sources):
    def read():
        study = load(*sources)
        return [image for image in (study.pet, study.anatomy) if image is not None], study.notes

    return read


def numbered(datasets):
    """With the same UIDs in every run, so that each byte has the same place."""
    for number, dataset in enumerate(datasets, start=10):
        dataset.SOPInstanceUID, dataset.SeriesInstanceUID = f"2.25.{number}", "2.25.3"
        dataset.SeriesDescription = "Roe Jane WB"
    return datasets


def saved(datasets, folder):
    """Under names that hold the patient's, as some scanners give them."""
    folder.mkdir(exist_ok=True)
    paths = [folder / f"ROE_JANE.{number}.IMA" for number in range(len(datasets))]
    for dataset, path in zip(datasets, paths, strict=True):
        dataset.save_as(path, enforce_file_format=True)
    return paths


def before_pixels(path):
    return range(128, pydicom.dcmread(path).get_item("PixelData").value_tell)


def values_after(path, *heads):
    """The places of the values of elements that begin so."""
    whole = path.read_bytes()
    return {at + 8 + byte for at in range(len(whole)) if whole[at : at + 8] in heads for byte in range(whole[at + 6])}


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
def test_image_files(tmp_path, log, suffix, compressed):
    path = tmp_path / f"pet{suffix}{'.gz' * (compressed and suffix == '.nii')}"
    steps = np.array([[0, -0.28, 0.96], [0, 0.96, 0.28], [1, 0, 0]]) * (3, 2, 1.5)
    image = Volume(STORED.astype(np.int16), Grid(STORED.shape, np.array([10.5, -20, 30]), steps)).to_image()
    sitk.WriteImage(image, path, compressed)
    places = set(range(path.stat().st_size - (0 if compressed else 2 * STORED.size)))
    scaling_and_units = range(112, 124) if path.suffix == ".nii" else ()
    assert_harmless(path, sorted(places.difference(scaling_and_units)), loader(path), log)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("modality", ["PT", "CT"])
def test_the_last_slice_of_a_series(tmp_path, log, modality, syntax):
    datasets = numbered(slices(STORED, modality, RescaleSlope=1.5))
    for dataset in datasets:
        dataset.file_meta.TransferSyntaxUID = syntax
    path = saved(datasets, tmp_path)[-1]
    pet = [] if modality == "PT" else [Volume(STORED, open_series(tmp_path).grid).to_image()]
    assert_harmless(path, before_pixels(path), loader(*pet, tmp_path), log)


def test_an_enhanced_file(tmp_path, log):
    [path] = saved(numbered([enhanced(slices(STORED, "PT"))]), tmp_path)
    scaling = values_after(path, b"\x40\x00\x24\x92FD\x08\x00", b"\x40\x00\x25\x92FD\x08\x00")
    assert_harmless(path, sorted(set(before_pixels(path)) - scaling), loader(tmp_path), log)


def test_a_zip(tmp_path, log):
    saved(numbered(slices(STORED, "PT")), tmp_path / "scan")
    path = Path(shutil.make_archive(str(tmp_path / "scan"), "zip", tmp_path / "scan"))
    directory = path.read_bytes().index(b"PK\x01\x02")
    assert_harmless(path, [*range(0, directory, 20), *range(directory, path.stat().st_size)], loader(path), log)


def test_the_header_of_a_jpeg_frame(tmp_path, log):
    for path in saved(numbered(slices(STORED, "PT")), tmp_path):
        run("dcmcjpeg", "+e1", path, path)
    whole = path.read_bytes()
    start = whole.index(b"\xff\xd8", before_pixels(path).stop)
    assert_harmless(path, range(before_pixels(path).stop, whole.index(b"\xff\xc4", start) + 21), loader(tmp_path), log)


@pytest.mark.parametrize("name", ["rtstruct", "seg"])
def test_structures(tmp_path, log, name):
    stack, mask = open_series(saved(numbered(slices(STORED)), tmp_path / "ct")), np.zeros(STORED.shape, bool)
    mask[1:3, 1:4, 2:5] = True
    structures = [Structure(f"GTV{n}", Volume(np.roll(mask, n, 1), stack.grid).to_image()) for n in (1, 2)]
    [path] = export_structures(structures, stack, tmp_path, formats=name).files

    def read():
        return [one.mask for one in read_structures(path, [(stack.grid, stack)])], ()

    if name == "seg":
        places = sorted(set(before_pixels(path)) - values_after(path, b"\x62\x00\x0b\x00US\x02\x00"))
    else:
        places = range(path.read_bytes().index(b"\x06\x30\x39\x00"), path.stat().st_size)
    assert_harmless(path, places, read, log)


def test_exporting_onto_a_damaged_series(tmp_path, log):
    paths = saved(numbered(slices(STORED)), tmp_path / "ct")
    whole = Structure("GTV1", Volume(STORED > 0, open_series(paths).grid).to_image())

    def read():
        return [], export_structures([whole], paths, tmp_path / "out", overwrite=True).warnings

    start = paths[0].read_bytes().index(b"\x08\x00\x16\x00")
    assert_harmless(paths[0], range(start, before_pixels(paths[0]).stop, 3), read, log)


def test_irregular_patient_data_are_exported_as_they_are_and_not_logged(tmp_path, log):
    odd = {"PatientName": "Jane Roe", "PatientSex": "unknown", "PatientBirthDate": "19611231x", "StudyDate": "1.3.25"}
    with pydicom.config.disable_value_validation():
        series = save(slices(STORED, **odd), tmp_path / "ct")
    log.clear()
    whole = Structure("GTV1", Volume(STORED > 0, open_series(series).grid).to_image())
    files = export_structures([whole], series, tmp_path).files
    assert [len(load_structures(file, series)) for file in files] == [1, 1]
    assert [record for record in log.records if "dicom" in record.name] == []
    assert logging.getLogger("pydicom").level == logging.DEBUG
    for file in files:
        assert {keyword: pydicom.dcmread(file).get_item(keyword).value.decode().strip() for keyword in odd} == odd


def test_a_listing_of_series_leaves_the_patient_out_of_their_descriptions(tmp_path):
    for number, description in enumerate(["PET ROE_Jane Roentgen", "MRN4711-19611231"]):
        save(slices(STORED, "PT", SeriesNumber=number, SeriesDescription=description), tmp_path)
    with pytest.raises(InputError, match=r"'PET \*\*\*_\*\*\* Roentgen'") as error:
        load(tmp_path)
    assert_anonymous(str(error.value).replace("Roentgen", ""))
    assert load(tmp_path, pet_series="MRN4711-19611231").pet_slices.series.number == "1"


@pytest.mark.parametrize("other", [{"PatientID": "MRN0815"}, {"PatientBirthDate": "19700101"}])
def test_structures_of_another_patient_are_refused(tmp_path, other):
    series = save(slices(STORED), tmp_path / "ct")
    whole = Structure("GTV1", Volume(STORED > 0, open_series(series).grid).to_image())
    another = save(slices(STORED, **other) + slices(STORED, "PT", **other), tmp_path / "other")
    for file in export_structures([whole], series, tmp_path).files:
        with pytest.raises(InputError, match="different patients") as error:
            load_structures(file, load(another))
        assert_anonymous(printed(error.value))
