"""NIfTI, NRRD and MetaImage against their specifications, and against nibabel and ITK."""

import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from PETCTCoSegLib.errors import InputError
from PETCTCoSegLib.image.grid import Grid, Volume, label_map, paste, ras_to_lps
from PETCTCoSegLib.image.structure import Structure
from PETCTCoSegLib.io.files import read_image, write_image, write_labels
from PETCTCoSegLib.io.segmentation import write_segmentation
from PETCTCoSegLib.loading import load
from Testing.io.strategies import grids, seeds

VALUES = np.arange(24, dtype="<i2").reshape(2, 3, 4)
AFFINE = np.array([[0, -3.0, 0, 10], [2, 0, 0, 20], [0, 0, 4, 30], [0, 0, 0, 1]])
NRRD = {
    "type": "short",
    "dimension": 3,
    "space": "left-posterior-superior",
    "sizes": "4 3 2",
    "space directions": "(2,0,0) (0,3,0) (0,0,4)",
    "endian": "little",
    "encoding": "raw",
    "space origin": "(10,20,30)",
}
METAIMAGE = {
    "NDims": 3,
    "DimSize": "4 3 2",
    "ElementType": "MET_SHORT",
    "ElementSpacing": "2 3 4",
    "Offset": "10 20 30",
    "TransformMatrix": "1 0 0 0 1 0 0 0 1",
}
LAST_VOXEL = (16, 26, 34)


def nrrd(folder, data=None, **changes):
    fields = NRRD | {key.replace("_", " "): value for key, value in changes.items()}
    lines = [f"{key}: {value}\n" for key, value in fields.items() if value is not None]
    data = VALUES.tobytes() if data is None else data
    (folder / "a.nrrd").write_bytes("".join(["NRRD0004\n# a comment\n", "key:=a: b\n", *lines, "\n"]).encode() + data)
    return folder / "a.nrrd"


def metaimage(folder, data=None, file="LOCAL", **changes):
    lines = [f"{key} = {value}\n" for key, value in (METAIMAGE | changes).items() if value is not None]
    data = VALUES.tobytes() if data is None else data
    (folder / "a.mha").write_bytes("".join([*lines, f"ElementDataFile = {file}\n"]).encode() + data)
    return folder / "a.mha"


def nifti(folder, qform=(AFFINE, 1), sform=(AFFINE, 1), **fields):
    header = nibabel.Nifti1Header()
    header.set_data_shape(VALUES.T.shape)
    header.set_data_dtype(VALUES.dtype)
    header.set_qform(*qform)
    header.set_sform(*sform)
    for name, value in ({"vox_offset": 352} | fields).items():
        header[name] = value
    (folder / "a.nii").write_bytes(header.binaryblock + bytes(4) + VALUES.tobytes())
    return folder / "a.nii"


def last_voxel(path, values=VALUES):
    volume = Volume.of(read_image(path))
    np.testing.assert_array_equal(volume.array, values)
    return pytest.approx(volume.grid.to_lps((1, 2, 3)).tolist(), abs=1e-4)


@given(
    grid=grids(),
    seed=seeds,
    kind=st.sampled_from(["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]),
    suffix=st.sampled_from([".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"]),
    compressed=st.booleans(),
)
def test_whatever_itk_writes_is_read_as_it_was(tmp_path_factory, grid, seed, kind, suffix, compressed):
    values = np.random.default_rng(seed).integers(0, 127, grid.shape).astype(kind)
    path = tmp_path_factory.mktemp("itk") / f"a{suffix}"
    sitk.WriteImage(Volume(values, grid).to_image(), path, compressed)
    found = Volume.of(read_image(path))
    np.testing.assert_array_equal(found.array, values, strict=True)
    np.testing.assert_allclose(found.grid.corners(), grid.corners(), atol=1e-3)


@given(grid=grids(), seed=seeds, labels=st.sampled_from([0, 3, 300]))
def test_nibabel_finds_each_label_in_its_place_by_either_form(tmp_path_factory, grid, seed, labels):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("labels") / "a.nii.gz"
    expected, masks = np.zeros(grid.shape, int), []
    for label in range(1, labels + 1):
        box = tuple(slice(start, start + 2) for start in rng.integers(np.subtract(grid.shape, 1)).tolist())
        masks.append(Volume(rng.random((2, 2, 2)) < 0.7, grid.crop(box)))
        expected[box][masks[-1].array] = label
    write_labels([mask.to_image() for mask in masks], grid, path)
    read, last = nibabel.load(path), np.subtract(grid.shape, 1)
    np.testing.assert_array_equal(np.asarray(read.dataobj).T, expected)
    for affine, mm in (read.get_sform(), 1e-3), (read.get_qform(), 0.1):
        assert ras_to_lps((affine @ (*last[::-1], 1))[:3]) == pytest.approx(grid.to_lps(last), abs=mm)
    read.set_sform(None, 0)
    read.to_filename(path.with_suffix(""))
    assert Grid.of(read_image(path.with_suffix(""))).to_lps(last) == pytest.approx(grid.to_lps(last), abs=0.1)


@given(seed=seeds, share=st.sampled_from([0, 1e-5, 1e-3, 1]))
def test_long_empty_stretches_are_written_as_ordinary_gzip(tmp_path_factory, seed, share):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("sparse") / "a.nii.gz"
    shape = (3, *rng.integers(60, 200, 2))
    values = ((rng.random(shape) < share) * rng.integers(1, 4, shape)).astype("<i2")
    write_image(sitk.GetImageFromArray(values), path)
    assert gzip.decompress(path.read_bytes())[352:] == values.tobytes()


@given(grid=grids(), seed=seeds)
def test_slicer_reads_each_segment_whole_even_where_they_overlap(tmp_path_factory, grid, seed):
    slicer = pytest.importorskip("slicer")
    from vtk import vtkMatrix4x4
    from vtk.util.numpy_support import vtk_to_numpy

    rng, masks = np.random.default_rng(seed), {}
    for name in ("Läsion 1", "a:=b", "腫瘍", "GTV4")[: rng.integers(1, 5)]:
        starts = rng.integers(grid.shape)
        crop = grid.crop(tuple(map(slice, starts.tolist(), rng.integers(starts + 1, np.add(grid.shape, 1)).tolist())))
        masks[name] = Volume(np.ones(crop.shape, bool), crop)
    structures = [Structure(name, mask.to_image(), (255, 0, 51)) for name, mask in masks.items()]
    path = tmp_path_factory.mktemp("segments") / "a.seg.nrrd"
    write_segmentation([structures[:3], structures[3:]], grid, path)
    scene = slicer.vtkMRMLScene()
    node, storage = (scene.AddNewNodeByClass(f"vtkMRMLSegmentation{kind}Node") for kind in ("", "Storage"))
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    assert list(node.GetSegmentation().GetSegmentIDs()) == list(masks)

    def grid_of(labelmap):
        labelmap.GetImageToWorldMatrix(matrix := vtkMatrix4x4())
        lps = ras_to_lps([[matrix.GetElement(row, column) for row in range(3)] for column in range(4)])
        return Grid(labelmap.GetDimensions()[::-1], lps[3] + labelmap.GetExtent()[::2] @ lps[:3], lps[2::-1].T)

    for name, mask in masks.items():
        node.GetBinaryLabelmapRepresentation(name, labelmap := slicer.vtkOrientedImageData())
        array = vtk_to_numpy(labelmap.GetPointData().GetScalars()).reshape(grid_of(labelmap).shape)
        np.testing.assert_array_equal(paste(Volume(array > 0, grid_of(labelmap)), grid), paste(mask, grid))
        assert node.GetSegmentation().GetSegment(name).GetColor() == pytest.approx((1, 0, 0.2))
    geometry = node.GetSegmentation().GetConversionParameter("Reference image geometry")
    slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, whole := slicer.vtkOrientedImageData(), False)
    np.testing.assert_allclose(grid_of(whole).corners(), grid.corners(), atol=1e-3)


def test_layers_of_few_and_of_many_segments_share_one_file(tmp_path):
    grid = Grid((2, 20, 20), np.zeros(3), np.eye(3))
    boxes = [(slice(0, 1), slice(row, row + 1), slice(column, column + 1)) for row, column in np.ndindex(15, 20)]
    many = [
        Structure(f"s{n}", Volume(np.ones((1, 1, 1), bool), grid.crop(box)).to_image()) for n, box in enumerate(boxes)
    ]
    write_segmentation([many, [Structure("one", many[5].mask)]], grid, tmp_path / "a.seg.nrrd")
    layers = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "a.seg.nrrd"))
    np.testing.assert_array_equal(layers[0, ..., 0], label_map([one.mask for one in many], grid).array[0, :15])
    assert np.argwhere(layers[..., 1]).tolist() == [[0, 0, 5]]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, LAST_VOXEL),
        ({"space": "RAS"}, (-16, -26, 34)),
        ({"space": "right-anterior-superior"}, (-16, -26, 34)),
        ({"space": "left-anterior-superior"}, (16, -26, 34)),
        ({"space_units": '"cm" "cm" "cm"'}, (160, 260, 340)),
        ({"space_units": '"microns" "Millimeters" ""'}, (0.016, 26, 34)),
        ({"space": None, "space_dimension": 3}, LAST_VOXEL),
        ({"dimension": 4, "sizes": "1 4 3 2", "space_directions": "none (2,0,0) (0,3,0) ( 0, 0, 4 )"}, LAST_VOXEL),
        ({"space": None, "space_directions": None, "spacings": "2 3 4", "axis_mins": "9 18.5 28"}, LAST_VOXEL),
    ],
)
def test_nrrd_spaces_and_units(tmp_path, changes, expected):
    assert last_voxel(nrrd(tmp_path, **changes)) == list(expected)


def test_nrrd_encodings_and_data_files(tmp_path):
    raw = VALUES.tobytes()
    for number, plane in enumerate(VALUES):
        (tmp_path / f"slice{number + 1:02}.raw").write_bytes(plane.tobytes())
    for data, changes in (
        (VALUES.astype(">i2").tobytes(), {"endian": "big"}),
        (gzip.compress(b"abc" + raw[:7]) + gzip.compress(raw[7:]), {"encoding": "gz", "byte_skip": 3}),
        (b"one\ntwo\n" + raw, {"lineskip": 2}),
        (b"anything" + raw, {"byte_skip": -1}),
        (" ".join(map(str, VALUES.ravel())).encode(), {"encoding": "ascii", "endian": None}),
        (b"", {"data_file": "slice%02d.raw 1 2 1"}),
        (b"", {"data_file": "LIST\nslice01.raw\nslice02.raw"}),
    ):
        assert last_voxel(nrrd(tmp_path, data, **changes)) == list(LAST_VOXEL)
    assert last_voxel(metaimage(tmp_path, b"", "slice%02d.raw 1 2")) == list(LAST_VOXEL)


def test_metaimage_fields_that_itk_passes_over(tmp_path):
    assert last_voxel(metaimage(tmp_path, DistanceUnits="cm")) == [160, 260, 340]
    scaled = metaimage(tmp_path, ElementToIntensityFunctionSlope=0.5, ElementToIntensityFunctionOffset=-3)
    assert last_voxel(scaled, VALUES * 0.5 - 3) == list(LAST_VOXEL)
    others = {"Offset": None, "Position": "10 20 30", "ElementSpacing": None, "ElementSize": "2 3 4"}
    path = metaimage(tmp_path, VALUES.astype(">i2").tobytes(), ElementByteOrderMSB="True", **others)
    assert last_voxel(path) == list(LAST_VOXEL)


def test_which_of_a_niftis_two_forms_counts(tmp_path):
    moved = AFFINE + np.outer([5, 0, 0, 0], [0, 0, 0, 1])
    for qform, sform, notes in (
        ((AFFINE, 1), (moved, 0), 0),
        ((moved, 0), (AFFINE, 2), 0),
        ((AFFINE, 1), (moved, 4), 1),
        ((moved, 2), (AFFINE, 1), 1),
    ):
        assert last_voxel(nifti(tmp_path, qform, sform)) == [-4, -26, 34]
        assert len(load(tmp_path / "a.nii").notes) == notes
    with pytest.raises(InputError, match="place it differently"):
        load(nifti(tmp_path, sform=(moved, 1)))


def test_nifti_units_apply_to_the_origin_too(tmp_path):
    metres = np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE
    assert last_voxel(nifti(tmp_path, (metres, 1), (metres, 1), xyzt_units=1)) == [-4, -26, 34]


def test_a_nifti_with_a_gantry_tilt_is_not_taken_for_upright(tmp_path):
    with pytest.raises(InputError, match="sheared"):
        load(nifti(tmp_path, sform=(AFFINE + np.outer([0, 1, 0, 0], [0, 0, 1, 0]), 1)))


def test_a_file_that_is_not_placed_in_the_patient_says_so(tmp_path):
    for path in (
        nifti(tmp_path, (AFFINE, 0), (AFFINE, 0)),
        nrrd(tmp_path, space="scanner-xyz"),
        metaimage(tmp_path, Offset=None),
    ):
        assert "left and right" in load(path).notes[0]


@pytest.mark.parametrize(
    ("write", "changes", "cause"),
    [
        (nrrd, {"space_directions": None}, "does not give its voxel size"),
        (nrrd, {"space_directions": "(0,0,0) (0,3,0) (0,0,4)"}, "voxels of 0 x 3 x 4"),
        (nrrd, {"space_origin": "(nan,0,0)"}, "position"),
        (nrrd, {"space_units": '"ell" "ell" "ell"'}, "unit of length"),
        (nrrd, {"sizes": "3 3 2"}, "more voxels"),
        (nrrd, {"encoding": "bzip2"}, "raw or gzip"),
        (nrrd, {"data_file": "gone.raw"}, "is missing"),
        (metaimage, {"ElementSpacing": None}, "ElementSpacing"),
        (metaimage, {"ElementSpacing": "2 3x 4"}, "ElementSpacing"),
        (metaimage, {"ElementType": "MET_UCHAR"}, "more voxels"),
        (metaimage, {"TransformMatrix": "1 0 0 0 7 0 0 0 1"}, "unit length"),
        (nifti, {"qform_code": 0, "pixdim": [1] * 8}, "different voxel sizes"),
        (nifti, {"datatype": 32, "bitpix": 64}, "channels"),
        (nifti, {"sizeof_hdr": 540}, "NIfTI-2"),
    ],
)
def test_headers_that_would_give_a_wrong_image(tmp_path, write, changes, cause):
    with pytest.raises(InputError, match=cause):
        load(write(tmp_path, **changes))
