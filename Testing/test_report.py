"""The report, read back by an HTML parser."""

import base64
import csv
import io
import shlex
from html.parser import HTMLParser

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import PETCTCoSegLib as coseg
from PETCTCoSegLib.cli import main
from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.image.structure import PET_COLOR
from PETCTCoSegLib.measure.figures import readable
from Testing.followup.scans import A, B, C, scan
from Testing.io.scanner import SUV_PER_BQ_ML, save_image

HOSTILE = '=1+1</title></style><script>alert("x")</script><img src=x onerror=y>&amp;'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.texts)
        sources = [attributes["src"] for name, attributes in self.elements if name == "img"]
        self.pictures = [Image.open(io.BytesIO(base64.b64decode(source.split(",")[1]))) for source in sources]

    def handle_starttag(self, name, attributes):
        self.elements.append((name, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def is_inert(self):
        """It runs nothing and fetches nothing."""
        return not any(
            name in ("script", "link", "iframe", "object")
            or any(key.startswith("on") for key in attributes)
            or not attributes.get("src", "data:").startswith("data:")
            or not attributes.get("href", "#").startswith("#")
            for name, attributes in self.elements
        )


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def outline_pixels(picture):
    return np.argwhere(np.abs(np.asarray(picture).astype(int) - PET_COLOR).max(axis=-1) < 50)


def test_the_report_holds_the_figures_the_pictures_and_the_warnings(thorax_study, tmp_path):
    lesion = coseg.segment(thorax_study, coseg.Spheres((104, -19, 6), 7, 19))
    found = coseg.quantify(thorax_study, lesion, blood_pool_ras=(-18, 28, -25))
    page = Page(coseg.save_report(found, tmp_path)[0])
    assert page.is_inert() and len(page.pictures) == 2 and all(len(outline_pixels(one)) > 100 for one in page.pictures)
    assert lesion.warnings and all(warning in page.text for warning in lesion.warnings)
    assert all(readable(value) in page.text for value in found.figures[0].values())
    assert "--spheres 104 -19 6 7 19 --method graphcut" in page.texts and "--blood-pool -18 28 -25" in page.texts


def test_pictures_show_the_patient_s_right_on_the_left_and_the_head_up(tmp_path):
    """The lesion is on the right, at the back and high up, and has a bud that points the same way."""
    found = scan((C, 14, 9), ((-52, 42, 112), 8, 9))
    mask = Volume((Volume.of(found.study.pet).array == 9), Grid.of(found.study.pet))
    flipped = coseg.load(sitk.PermuteAxes(sitk.Flip(found.study.pet, [True, False, True]), [2, 0, 1]), None, "SUL")
    report = coseg.save_report(coseg.quantify(flipped, coseg.Lesion(mask.to_image(), None)), tmp_path)[0]
    overview = Page(report).pictures[0]
    down, across = (outline_pixels(overview) / (overview.height, overview.width)).T
    front_share = 280 / (280 + 200)
    assert down.max() < 0.3
    assert across[across < front_share].max() < front_share / 2 and across[across > front_share].min() > 0.8


def test_three_views_are_oriented_as_their_letters_say(tmp_path):
    """Beside the lesion lie hot bars: to the left, behind, and above."""
    found = scan(((0, 0, 30), 8, 5), hidden=[((32, 0, 30), 8, 9), ((0, 24, 30), 8, 9), ((0, 0, 58), 8, 9)])
    views = np.asarray(Page(coseg.save_report(found, tmp_path)[0]).pictures[1].convert("L"))

    def is_hot(view, right_mm, down_mm):
        return views[160 + round(down_mm * 320 / 96), 320 * view + 160 + round(right_mm * 320 / 96)] < 40

    for view, right_mm, down_mm in ((0, 32, 0), (0, 0, 24), (1, 32, 0), (1, 0, -28), (2, 24, 0), (2, 0, -28)):
        assert is_hot(view, right_mm, down_mm) and not is_hot(view, -right_mm, -down_mm)


def test_names_stay_text(tmp_path):
    one = scan((A, 14, 9), (B, 10, 6))
    named = coseg.quantify(one.study, one.lesions, names=[HOSTILE, "@b"])
    options = coseg.ReportOptions(HOSTILE, command=HOSTILE, notes=[HOSTILE])
    for name, found in (
        ("one", named),
        ("two", coseg.compare(named, named, register="none", tracers=(HOSTILE, "FDG"))),
    ):
        page = Page(coseg.save_report(found, tmp_path / name, report=options)[0])
        assert page.is_inert() and HOSTILE in page.texts
    assert [row["name"] for row in rows(tmp_path / "one/lesions.csv")] == [f"'{HOSTILE}", "'@b"]
    assert rows(tmp_path / "two/changes.csv")[1]["follow_up"] == "'@b"


@pytest.fixture
def named_folder(phantom, tmp_path):
    save_image(phantom.pet / SUV_PER_BQ_ML, "PT", tmp_path / "Roe_Jane", 2)
    return tmp_path / "Roe_Jane"


@pytest.mark.parametrize("identify", [False, True])
def test_the_patient_is_named_only_on_request(named_folder, tmp_path, identify):
    command = ["segment", "--pet", named_folder, "--click", 104, -19, 6, f"--ou={tmp_path / 'Roe'}"]
    assert main([*map(str, command), *(["--identify"] if identify else [])]) == 0
    text = Page(tmp_path / "Roe/report.html").text
    assert [word in text for word in ("Roe Jane", "Roe_Jane", "MRN4711", "1961-12-31")] == [identify] * 4
    assert identify or not any(word in text for word in ("Roe", "Jane", "19611231", str(tmp_path)))
    assert "uptake 60.0 min" in text


@pytest.mark.parametrize(
    "options",
    [
        {"include": [(104, -19, 30.25)], "exclude": [(88, -1e-5, 12)], "settings": coseg.Settings(looseness=-0.3)},
        {"method": "threshold", "settings": coseg.Settings(threshold="suv", suv=4, percent=50, costs="published")},
        {"method": "likelihood", "settings": coseg.Settings(spatial_prior=False, split=True)},
    ],
)
def test_the_report_s_options_repeat_the_lesion(phantom, thorax_study, tmp_path, options):
    lesion = coseg.segment(thorax_study, coseg.Click((104.1 / 3 * 3, -19, 6)), **options)
    for name in ("pet", "ct"):
        sitk.WriteImage(getattr(phantom, name), tmp_path / f"{name}.nrrd")
    images = ["--pet", str(tmp_path / "pet.nrrd"), "--anatomy", str(tmp_path / "ct.nrrd"), "--pet-units", "SUVbw"]
    assert main(["segment", *images, *shlex.split(lesion.made_by), "--out", str(tmp_path / "again")]) == 0
    assert coseg.evaluate(lesion.anatomy_mask, tmp_path / "again/anatomy_mask.nii.gz").dice == 1
    assert main(["measure", *images, "--lesions", str(tmp_path / "again"), "--out", str(tmp_path / "measured")]) == 0
    assert rows(tmp_path / "measured/lesions.csv") == rows(tmp_path / "again/lesions.csv")


def test_lesions_from_another_program_s_mask(tmp_path):
    found = scan((A, 14, 9), (B, 10, 6))
    pet = found.study.pet
    for mask in (
        sitk.Expand(pet > 5, [2, 2, 2], sitk.sitkNearestNeighbor),
        sitk.Cast(pet > 5, sitk.sitkFloat32) * pet * 100,
    ):
        lesions = coseg.load_lesions(mask, found.study)
        assert (
            coseg.quantify(found.study, lesions[::-1]).figures[0]["tlg"] == found.figures[0]["tlg"]
            and len(lesions) == 2
        )
    far = pet > 5
    far.SetOrigin((0, 0, 2000))
    for mask, message in ((pet, "grey image"), (far, "outside the PET")):
        with pytest.raises(coseg.InputError, match=message):
            coseg.load_lesions(mask, found.study)
    coseg.save(found.study, found.lesions, tmp_path)
    with pytest.raises(coseg.InputError, match="not on the grid"):
        coseg.load_lesions(tmp_path, scan(slices=slice(0, 50)).study)


def test_the_first_columns_of_the_lesion_table_keep_their_places(tmp_path):
    coseg.save_report(scan((A, 14, 9)), tmp_path)
    first = (
        "label,pet_volume_ml,anatomy_volume_ml,pet_max,pet_mean,pet_units,center_r_mm,center_a_mm,center_s_mm,warnings,"
    )
    assert (tmp_path / "lesions.csv").read_text().startswith(first)
