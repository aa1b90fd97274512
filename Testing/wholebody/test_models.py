"""Tiny models, really trained on simulated bodies through the command line, and then used."""

import hashlib
import importlib.util
import io
import json
import os
import re
import shutil
import threading
import time
import venv
import zipfile
from concurrent.futures import CancelledError
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import SimpleITK as sitk

import PETCTCoSegLib as coseg
from PETCTCoSegLib.cli import main
from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.measure.agreement import dice
from PETCTCoSegLib.measure.detection import share_a_voxel
from PETCTCoSegLib.wholebody.models.child import PYTHON_VARIABLE
from PETCTCoSegLib.wholebody.models.folder import ModelFolder
from PETCTCoSegLib.wholebody.models.published import Published, fetch
from PETCTCoSegLib.wholebody.options import unreported
from Testing.wholebody import tiny
from Testing.wholebody.bodies import BRAIN, ORGAN_NAMES
from Testing.wholebody.scoring import all_lesions

TRUSTED = coseg.ModelOptions(trust=True, device="cpu")


@pytest.fixture(scope="module")
def cases(data, tmp_path_factory):
    return tiny.write_cases(tmp_path_factory.mktemp("cases"))


@pytest.fixture(scope="module")
def extras():
    if not os.environ.get(PYTHON_VARIABLE) and not all(map(importlib.util.find_spec, ("nnunetv2", "ultralytics"))):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the extras nnunet and classifier are not installed")


@pytest.fixture(scope="module")
def model(extras, cases, tmp_path_factory):
    return tiny.train_segmenter(cases, tmp_path_factory.mktemp("segmenter"))


@pytest.fixture(scope="module")
def classifier(extras, cases, tmp_path_factory):
    return tiny.train_classifier(cases, tmp_path_factory.mktemp("classifier"))


@pytest.fixture(scope="module")
def unseen(data):
    return tiny.coarse_scan(9, "FDG")


@pytest.fixture(scope="module")
def result(model, classifier, unseen, tmp_path_factory):
    """The files are stored with other axes than those of training."""
    folder = tmp_path_factory.mktemp("detect")
    for name in ("pet", "ct"):
        sitk.WriteImage(sitk.DICOMOrient(getattr(unseen, name).to_image(), "ASR"), folder / f"{name}.nrrd")
    images = ["--pet", folder / "pet.nrrd", "--anatomy", folder / "ct.nrrd"]
    models = ["--fdg-model", model, "--classifier", classifier, "--trust-model", "--device", "cpu"]
    assert main(list(map(str, ["detect", *images, *models, "--out", folder]))) == 0
    return folder


@pytest.fixture(scope="module")
def lesions(result):
    return Volume.of(sitk.ReadImage(result / "pet_mask.nii.gz"))


def test_trained_models_name_the_tracer_and_find_planted_lesions(result, lesions, unseen):
    tracer = json.loads((result / "detection.json").read_text())["tracer"]
    assert (tracer["name"], tracer["source"]) == ("FDG", "classifier")
    assert sum(share_a_voxel(lesion, lesions) for lesion in unseen.planted()) >= 6
    assert dice(lesions, unseen.lesions) > 0.4
    organs = sitk.ReadImage(result / "organs.seg.nrrd")
    assert organs.GetMetaData("Segment0_Name") == "brain"
    assert dice(Volume.of(organs), Volume(unseen.organs.array == BRAIN, unseen.organs.grid)) > 0.5


def test_the_classifier_knows_psma_too(classifier):
    call = coseg.detect(tiny.coarse_scan(9, "PSMA").study(), classifier=classifier, options=TRUSTED).tracer_call
    assert (call.name, call.source) == ("PSMA", "classifier")


def test_lesions_agree_with_nnunets_own_command(model, lesions, unseen, tmp_path):
    theirs = tiny.NnUNetCommand(model, unseen.study(with_ct=True), tmp_path).run()
    assert dice(lesions, theirs) >= 0.99


def test_a_model_of_ct_and_pet_gets_each_in_its_place(model, unseen, lesions, tmp_path):
    both = tiny.add_idle_ct_channel(shutil.copytree(model, tmp_path / "model"))
    # nnU-Net crops to where any channel is not 0, and normalises there. With this CT that stays the same.
    ct = Volume(np.where(unseen.pet.array > 0, unseen.ct.array, 0), unseen.pet.grid)
    found = coseg.detect(replace(unseen, ct=ct).study(with_ct=True), model=both, options=TRUSTED)
    assert dice(all_lesions(found), lesions) > 0.99 and found.lesions[0].anatomy_mask is not None
    with pytest.raises(coseg.InputError, match="no CT"):
        coseg.detect(unseen.study(), model=both, options=TRUSTED)


def test_the_data_set_merges_labels_and_a_missing_extra_names_the_remedy(unseen, tmp_path, monkeypatch, capsys):
    for name in ("pet", "ct", "lesions", "organs"):
        sitk.WriteImage(getattr(unseen, name).to_image(), tmp_path / f"{name}.nrrd")
    (tmp_path / "cases.csv").write_text("pet,ct,lesions,organs,tracer\npet.nrrd,ct.nrrd,lesions.nrrd,organs.nrrd,FDG")
    venv.create(tmp_path / "bare", symlinks=True)
    monkeypatch.setenv(PYTHON_VARIABLE, str(tmp_path / "bare" / "bin" / "python"))
    monkeypatch.chdir(tmp_path)
    assert main(["train", "segmenter", "cases.csv", "--tracer", "FDG", "--out", "out", "--organs", *ORGAN_NAMES]) == 2
    assert 'pip install "nnunetv2' in capsys.readouterr().err and not (tmp_path / "out" / "model").exists()

    raw = tmp_path / "out" / "raw" / "Dataset001_Lesions"
    merged, ct = (
        sitk.GetArrayFromImage(sitk.ReadImage(raw / f"{n}.nii.gz")) for n in ("labelsTr/case0", "imagesTr/case0_0000")
    )
    assert (unseen.organs.array[unseen.lesions.array > 0] > 0).any()
    assert np.array_equal(merged, np.where(unseen.lesions.array > 0, 11, unseen.organs.array))
    assert ct == pytest.approx(unseen.ct.array, abs=1)
    assert json.loads((raw / "dataset.json").read_text())["labels"]["lesion"] == 11


def test_cancel_ends_the_child_at_once(model, unseen):
    def progress(share, step):
        if step == "Starting the model":
            cancelled_s.append(time.monotonic())
            raise CancelledError

    cancelled_s = []
    with pytest.raises(CancelledError):
        coseg.detect(unseen.study(with_ct=True), model=model, options=TRUSTED, progress=progress)
    assert time.monotonic() - cancelled_s[0] < 2


def test_a_model_is_refused_without_trust_or_for_another_tracer(model, classifier, unseen):
    for choices, message in (
        ({"model": model}, "is code"),
        ({"classifier": classifier}, "is code"),
        ({"model": model, "options": TRUSTED, "tracer": "PSMA"}, "is for FDG"),
        ({"model": {"PSMA": model}}, "no model is given"),
    ):
        with pytest.raises(coseg.InputError, match=message):
            coseg.detect(unseen.study(), **choices)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("pet;lesions;tracer\na,1.nii;b;FDG", "no file .*a,1.nii"),
        ("pet\tlesions\ttracer\na.nii\tb\tFDG", "no file .*a.nii"),
        ("", "first line"),
        ("pet,lesions,tracer\n,b,FDG", "Line 2 .* no pet"),
        ("pet,lesions,tracer\na,b,c,FDG", "more cells"),
        ("pet,lesions,tracer\na,b,FLT", "FDG, PSMA"),
        ("\ufeffPET, Lesions ,tracer\r\n\r\nmissing.nii,b,fdg\r\n", "no file .*missing.nii"),
        ("pet,lesions,tracer\na,b,PSMA", "no FDG case"),
    ],
)
def test_bad_tables_of_cases_leave_nothing(tmp_path, capsys, table, message):
    (tmp_path / "cases.csv").write_text(table, encoding="utf-8")
    command = ["train", "segmenter", str(tmp_path / "cases.csv"), "--tracer", "FDG", "--out", str(tmp_path / "out")]
    assert main(command) == 2 and re.search(message, capsys.readouterr().err)
    assert [path.name for path in tmp_path.iterdir()] == ["cases.csv"]


@pytest.mark.parametrize(
    ("channels", "labels", "expected"),
    [
        ({"0": "PT"}, {"background": "0", "liver": "1", "Tumor": "2"}, (("PET",), (2,), {1: "liver"})),
        ({"1": "SUV", "0": "CTres"}, {"background": 0, "gtv": 1}, (("CT", "PET"), (1,), {})),
        ({"0": "PET"}, {"background": 0, "whole tumour": [1, 2], "core": 2}, (("PET",), (1, 2), {})),
        ({"0": "PET"}, {"background": 0, "a": 1, "b": 2}, "which of the model's labels"),
        ({"0": "T2"}, {"background": 0, "lesion": 1}, "takes the channels T2"),
    ],
)
def test_channels_and_labels_are_read_from_the_folder(tmp_path, channels, labels, expected):
    folder = tmp_path / "Dataset7" / "trainer__plans__3d_fullres"
    (folder / "fold_all").mkdir(parents=True)
    (folder / "fold_all" / "checkpoint_final.pth").touch()
    (folder / "dataset.json").write_text(json.dumps({"channel_names": channels, "labels": labels}))
    (folder / "plans.json").write_text('{"configurations": {}}')
    if isinstance(expected, str):
        with pytest.raises(coseg.InputError, match=expected):
            ModelFolder.read(tmp_path)
    else:
        read = ModelFolder.read(tmp_path)
        assert (read.channels, read.lesion_labels, read.organs) == expected


class Server(HTTPServer):
    """Serves one file on this machine, and stops after ``sent`` bytes of it."""

    def __init__(self):
        self.content, self.sent, self.requests = b"", None, 0
        super().__init__(("127.0.0.1", 0), Handler)

    def publish(self, members):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        self.content = buffer.getvalue()
        url = f"http://127.0.0.1:{self.server_port}/model.zip"
        return Published("tiny", "FDG", url, hashlib.sha256(self.content).hexdigest(), 2)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()
        self.wfile.write(self.server.content[: self.server.sent])


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("PETCTCOSEG_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def test_a_download_needs_consent_survives_a_broken_transfer_and_happens_once(server):
    weights = np.random.default_rng(0).bytes(10**6)
    published = server.publish({"model/weights": weights})
    with pytest.raises(coseg.InputError, match="consent"):
        fetch(published, False, unreported)
    assert server.requests == 0

    server.sent = 400_000
    with pytest.raises(coseg.InputError, match="broke off"):
        fetch(published, True, unreported)
    assert list(published.folder.parent.iterdir()) == []

    server.sent = None
    assert (fetch(published, True, unreported) / "model" / "weights").read_bytes() == weights
    assert fetch(published, False, unreported) == published.folder and server.requests == 2


@pytest.mark.parametrize(("name", "message"), [("../outside", "leads out"), ("weights", "checksum")])
def test_an_altered_or_escaping_zip_is_not_unpacked(server, name, message):
    published = server.publish({name: b"1"})
    if message == "checksum":
        server.publish({name: b"2"})
    with pytest.raises(coseg.InputError, match=message):
        fetch(published, True, unreported)
    assert list(published.folder.parent.iterdir()) == []


def test_a_published_model_is_downloaded_and_run(server, model, unseen, lesions):
    files = [path for path in model.rglob("*") if path.is_file()]
    published = server.publish({f"Dataset789/a__b__c/{p.relative_to(model).as_posix()}": p.read_bytes() for p in files})
    options = coseg.ModelOptions(download=True, device="cpu")
    assert dice(all_lesions(coseg.detect(unseen.study(), model=published, options=options)), lesions) > 0.999
