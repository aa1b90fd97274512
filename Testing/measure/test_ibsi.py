"""The indices of three real sarcomas against MIRP, an IBSI-compliant library, which reads the files itself."""

import numpy as np
import pytest
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.image.resample import mask_on

mirp = pytest.importorskip("mirp")
FINER = 11


def features(image, mask, folder, *families):
    for name, content in (("image", image), ("mask", mask)):
        sitk.WriteImage(content, folder / f"{name}.nii")
    paths = {name: str(folder / f"{name}.nii") for name in ("image", "mask")}
    return mirp.extract_features(**paths, base_feature_families=list(families), write_features=False)[0].iloc[0]


@pytest.mark.parametrize("name", ["STS_002", "STS_009", "STS_023"])
def test_indices_agree_to_one_percent(data, cases, name, tmp_path):
    case = cases[name]
    study = coseg.load(data / case["pet"], data / case["ct"], "SUVbw")
    on_ct = Volume.of(sitk.ReadImage(data / case["anatomy_truth"])).trimmed(2)
    on_pet = mask_on(on_ct, Grid.of(study.pet)).to_image()
    ours = coseg.quantify(study, coseg.Lesion(on_pet, on_ct.to_image())).figures[0]

    mask = sitk.Resample(on_pet, study.pet, interpolator=sitk.sitkNearestNeighbor)
    theirs = features(study.pet, mask, tmp_path, "statistics", "morphology")
    ct = features(sitk.Resample(study.anatomy, on_ct.to_image()), on_ct.to_image(), tmp_path, "statistics")
    pairs = {f"pet_{key}": theirs[f"stat_{key}"] for key in ("min", "max", "mean", "median", "rms")}
    pairs |= {
        "pet_sd": np.sqrt(theirs.stat_var),
        "pet_volume_ml": theirs.morph_vol_approx / 1000,
        "tlg": theirs.stat_mean * theirs.morph_vol_approx / 1000,
        "mean_hu": ct.stat_mean,
        "pet_peak": peak_on_finer_voxels(study.pet, mask, tmp_path),
    }
    assert {key: ours[key] for key in pairs} == pytest.approx(pairs, rel=0.01)
    first, third = ours["pet_quartile_1"], ours["pet_quartile_3"]
    assert (third - first, (third - first) / (third + first)) == pytest.approx(
        (theirs.stat_iqr, theirs.stat_qcod), 0.01
    )


def peak_on_finer_voxels(pet, mask, folder):
    """IBSI's sphere takes whole voxels. With each voxel cut into many, that tends to fractional weights."""
    smoothed = sitk.GetArrayFromImage(sitk.Mean(pet, [1, 1, 1]) + pet) * sitk.GetArrayViewFromImage(mask)
    hottest = np.unravel_index(smoothed.argmax(), smoothed.shape)
    box = tuple(slice(max(int(i) - 3, 0), int(i) + 4) for i in hottest[::-1])
    fine = sitk.Expand(pet[box], [FINER] * 3, sitk.sitkNearestNeighbor)
    centers = np.zeros(fine.GetSize()[::-1], np.uint8)
    inner = slice(2 * FINER + FINER // 2, -2 * FINER, FINER)
    centers[inner, inner, inner] = sitk.GetArrayFromImage(mask[box])[2:-2, 2:-2, 2:-2]
    return features(fine, Volume(centers, Grid.of(fine)).to_image(), folder, "local_intensity").loc_peak_glob
