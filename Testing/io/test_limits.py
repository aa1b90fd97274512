"""Input past the limits, too little memory and too little room, each in a process that is held to a cap."""

import gzip
import multiprocessing
import re
import signal
import struct
import sys
import zipfile
import zlib
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

import PETCTCoSegLib.io.dicom.seg  # noqa: F401 (loaded before the cap is set)
from PETCTCoSegLib.errors import InputError
from PETCTCoSegLib.exporting import export_structures
from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.image.structure import Structure
from PETCTCoSegLib.io import limits
from PETCTCoSegLib.io.dicom.reading import open_series
from PETCTCoSegLib.io.files import write_image, write_labels
from PETCTCoSegLib.io.segmentation import write_segmentation
from PETCTCoSegLib.io.staging import staged_folder
from PETCTCoSegLib.loading import load, load_structures
from Testing.io.scanner import item, save, slices

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

SPARE_BYTES, PATIENCE_S = 400 * 2**20, 120
PLANES = np.ones((4, 8, 8))


def outcome(job, limit="RLIMIT_AS", size=None):
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    in_use = 1024 * int(re.search(r"VmSize:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    before = resource.getrlimit(getattr(resource, limit))
    resource.setrlimit(getattr(resource, limit), (in_use + SPARE_BYTES if size is None else size, before[1]))
    try:
        job()
    except InputError as error:
        return str(error)
    finally:
        resource.setrlimit(getattr(resource, limit), before)
    return "accepted"


@pytest.fixture(scope="module")
def capped():
    """Runs a job in a child process, and gives the message of its InputError."""
    # The child finds its functions by this name, whatever pytest has called the module.
    from Testing.io.test_limits import outcome

    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield lambda job, *cap: pool.apply_async(outcome, (job, *cap)).get(PATIENCE_S)


def header_only(folder, suffix, size):
    path, words = folder / f"pet{suffix}", " ".join(map(str, size))
    if suffix == ".nrrd":
        path.write_text(f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: {words}\nspacings: 1 1 1\nencoding: raw\n\n")
    elif suffix == ".mha":
        fields = f"NDims = 3\nDimSize = {words}\nElementSpacing = 1 1 1\nElementType = MET_UCHAR\n"
        path.write_text(fields + "ElementDataFile = LOCAL\n")
    else:
        header = nibabel.Nifti1Header()
        header.set_data_shape(size)
        header.set_data_dtype("u1")
        path.write_bytes((gzip.compress if suffix.endswith("gz") else bytes)(header.binaryblock + bytes(4)))
    return path


def deflated_zeros(start, size):
    """A raw deflate stream of ``start`` and then so many zeros, which takes no time to make."""
    compressor = zlib.compressobj(wbits=-15)
    head = compressor.compress(start) + compressor.flush(zlib.Z_FULL_FLUSH)
    block = compressor.compress(bytes(2**20)) + compressor.flush(zlib.Z_FULL_FLUSH)
    return head + block * (size // 2**20) + compressor.flush()


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_image_files_are_refused_from_their_headers(capped, tmp_path, suffix):
    assert "27,000,000,000 voxels" in capped(partial(load, header_only(tmp_path, suffix, (3000,) * 3)))
    assert "truncated" in capped(partial(load, header_only(tmp_path, suffix, (1200,) * 3)))


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_a_text_header_without_end_is_refused(capped, tmp_path, suffix):
    with (tmp_path / f"pet{suffix}").open("wb") as file:
        file.write(b"NRRD0004\n" if suffix == ".nrrd" else b"NDims = 3\n")
        file.truncate(2**31)
    assert "header is longer" in capped(partial(load, file.name))


def test_an_image_within_the_limits_but_beyond_the_memory_says_so(capped, tmp_path):
    path = header_only(tmp_path, ".nrrd", (1000,) * 3)
    with path.open("ab") as file:
        file.truncate(file.tell() + 1000**3)
    assert "not enough memory" in capped(partial(load, path))
    series = save(slices(np.ones((3, 8, 8)), "PT"), tmp_path / "dicom")
    for path in series.iterdir():
        dataset = pydicom.dcmread(path)
        dataset.Rows = dataset.Columns = 8000
        dataset.save_as(path)
        with path.open("r+b") as file:
            file.seek(-2 * 64 - 4, 2)
            file.write(struct.pack("<L", 2 * 8000**2))
            file.truncate(file.tell() + 2 * 8000**2)
    assert "not enough memory" in capped(partial(load, series))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.JPEGLSLossless])
@pytest.mark.parametrize(("size", "cause"), [(65_535, "voxels"), (20_000, "pixels in a slice"), (8000, "damaged")])
def test_slices_that_claim_more_pixels_than_they_hold(capped, tmp_path, syntax, size, cause):
    datasets = slices(PLANES, "PT")
    for dataset in datasets:
        if syntax.is_compressed:
            dataset.compress(syntax)
        dataset.file_meta.TransferSyntaxUID, dataset.Rows, dataset.Columns = syntax, size, size
    assert cause in capped(partial(load, save(datasets, tmp_path)))


@pytest.mark.parametrize(("element", "cause"), [(0x0009, "header is over"), (0x7FE0, "damaged")])
def test_a_deflated_file_is_not_unpacked_without_limit(capped, tmp_path, element, cause):
    datasets = slices(PLANES, "PT")
    for dataset in datasets:
        dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    path = next(save(datasets, tmp_path).iterdir())
    whole = path.read_bytes()
    meta_end = 144 + struct.unpack_from("<L", whole, 140)[0]
    body = zlib.decompress(whole[meta_end:], -15)
    start = body[: body.index(b"\xe0\x7f\x10\x00" if element == 0x7FE0 else b"\x10\x00\x10\x00")]
    start += struct.pack("<HH2sxxL", element, 0x0010, b"OB", 3 * 2**30)
    path.write_bytes(whole[:meta_end] + deflated_zeros(start, 3 * 2**30))
    assert cause in capped(partial(load, tmp_path))


def test_a_header_of_millions_of_items_is_refused(capped, tmp_path):
    path = next(save(slices(PLANES, "PT"), tmp_path).iterdir())
    head, mark, _ = path.read_bytes().partition(b"\xe0\x7f\x10\x00")
    items = b"\xfe\xff\x00\xe0\0\0\0\0" * (limits.MAX_ITEMS + 1)
    path.write_bytes(head + struct.pack("<HH2sxxL", 0x5200, 0x9230, b"SQ", len(items)) + items + mark)
    assert "over 2,000,000 items" in capped(partial(load, tmp_path))


@pytest.mark.parametrize(
    ("count", "size", "method", "cause"),
    [
        (1, 5 * 2**30, zipfile.ZIP_DEFLATED, "more than 4 GiB"),
        (20, 2**31 - 1, zipfile.ZIP_DEFLATED, "more than 32 GiB"),
        (1, 2**30, zipfile.ZIP_DEFLATED, "sizes that it cannot hold"),
        (1, 1, zipfile.ZIP_BZIP2, "another method"),
    ],
)
def test_a_zip_is_refused_from_its_directory(capped, tmp_path, count, size, method, cause):
    with zipfile.ZipFile(tmp_path / "scan.zip", "w", method) as archive:
        for number in range(count):
            archive.writestr(str(number), "x")
            archive.infolist()[-1].file_size = size
    assert cause in capped(partial(load, tmp_path / "scan.zip"))


def test_a_zip_of_a_million_files_is_refused(capped, tmp_path):
    path = tmp_path / "scan.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a", "x")
    whole = path.read_bytes()
    start = whole.index(b"PK\x01\x02")
    directory = whole[start:-22] * 1_000_000
    end = struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 65_535, 65_535, len(directory), start, 0)
    path.write_bytes(whole[:start] + directory + end)
    assert "more than 100,000 files" in capped(partial(load, path))


def test_a_folder_of_too_many_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 3)
    with pytest.raises(InputError, match="more than 3 files"):
        load(save(slices(PLANES, "PT"), tmp_path))


@pytest.fixture
def exported(tmp_path):
    series = save(slices(PLANES), tmp_path / "ct")
    export_structures([Structure("GTV1", Volume(PLANES > 0, open_series(series).grid).to_image())], series, tmp_path)
    return series


def changed(path, change):
    dataset = pydicom.dcmread(path)
    change(dataset)
    dataset.save_as(path)
    return path


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"NumberOfFrames": 2**31 - 1}, "over 4 GiB"),
        ({"NumberOfFrames": 10**8}, "damaged"),
        ({"Rows": 65_535, "Columns": 65_535}, "pixels in a slice"),
        ({"SegmentSequence": [item(SegmentNumber=1)] * 10_001}, "10,001 structures"),
    ],
)
def test_a_seg_that_claims_too_much(capped, tmp_path, exported, values, cause):
    path = changed(tmp_path / "seg.dcm", lambda dataset: dataset.update(values))
    assert cause in capped(partial(load_structures, path, exported))


def test_an_rtstruct_that_would_take_too_much(capped, tmp_path, exported):
    def large(dataset):
        [roi] = dataset.ROIContourSequence
        for contour, depth in zip(roi.ContourSequence, (100, 102, 104, 106), strict=True):
            contour.NumberOfContourPoints, contour.ContourData = 3, [0, 0, depth, 9e3, 0, depth, 0, 9e3, depth]
        dataset.ROIContourSequence = [roi] * 40

    wide = slices(PLANES)
    for dataset in wide:
        dataset.Rows = dataset.Columns = 9000
    path = changed(tmp_path / "rtstruct.dcm", large)
    assert "voxels around its structures" in capped(partial(load_structures, path, save(wide, tmp_path / "wide")))

    def jagged(dataset):
        contour = dataset.ROIContourSequence[0].ContourSequence[0]
        contour.NumberOfContourPoints, contour.ContourData = 6000, [0, 0, 100, 1, 8e3, 100] * 3000
        dataset.ROIContourSequence = [item(ReferencedROINumber=1, ContourSequence=[contour])]

    assert "crossings" in capped(partial(load_structures, changed(path, jagged), tmp_path / "wide"))


@pytest.mark.parametrize("name", ["rtstruct", "seg"])
def test_too_many_contour_points_are_refused(tmp_path, exported, monkeypatch, name):
    found = load_structures(tmp_path / f"{name}.dcm", exported)
    monkeypatch.setattr(limits, "MAX_POINTS", 20)
    with pytest.raises(InputError, match="contour points"):
        load_structures(tmp_path / f"{name}.dcm", exported)
    with pytest.raises(InputError, match="contour points"):
        export_structures(found, exported, tmp_path / "again")


def test_an_export_past_the_limits_writes_nothing(capped, tmp_path, exported):
    [one] = load_structures(tmp_path / "seg.dcm", exported)
    many = partial(export_structures, [one] * 5001, exported, tmp_path / "out", margin_mm=1)
    assert "10,002 structures" in capped(many)
    wide = slices(PLANES)
    for dataset in wide:
        dataset.Rows = dataset.Columns = 20_000
    structures = [Structure(f"GTV{number}", one.mask) for number in range(25)]
    job = partial(export_structures, structures, save(wide, tmp_path / "wide"), tmp_path / "out")
    assert "SEG holds under 4 GiB" in capped(job)
    assert not (tmp_path / "out").exists()


def write_one(name, series, folder):
    grid = open_series(series).grid
    mask = Volume(np.random.default_rng(0).random(grid.shape) < 0.5, grid).to_image()
    if name.endswith(".dcm"):
        export_structures([Structure("GTV1", mask)], series, folder, formats=name.removesuffix(".dcm"), overwrite=True)
        return
    with staged_folder(folder, overwrite=True) as stage:
        if name == "image.nii.gz":
            write_image(sitk.Cast(mask, sitk.sitkFloat32), stage / name)
        elif name == "labels.nii.gz":
            write_labels([mask], Grid.of(mask), stage / name)
        else:
            write_segmentation([[Structure("GTV1", mask)]], grid, stage / name)


@pytest.mark.parametrize("name", ["image.nii.gz", "labels.nii.gz", "lesions.seg.nrrd", "rtstruct.dcm", "seg.dcm"])
def test_without_room_the_earlier_result_stays(capped, tmp_path, name):
    from Testing.io.test_limits import write_one

    series, folder = save(slices(np.ones((4, 20, 20))), tmp_path / "ct"), tmp_path / "out"
    write_one(name, series, folder)
    earlier = (folder / name).read_bytes()
    for room in (0, 100, len(earlier) // 2, len(earlier) - 20):
        message = capped(partial(write_one, name, series, folder), "RLIMIT_FSIZE", room)
        assert message == f"Cannot write to {folder}: File too large. Choose another folder."
        assert [(file.name, file.read_bytes()) for file in folder.iterdir()] == [(name, earlier)]
