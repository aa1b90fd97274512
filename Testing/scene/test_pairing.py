import numpy as np
import pytest

from PETCTCoSegLib.image.grid import Grid, Volume
from PETCTCoSegLib.scene import pairing
from PETCTCoSegLib.scene.choice import ImageChoice
from PETCTCoSegLib.scene.samples import add_volume
from PETCTCoSegLib.scene.session import Session


@pytest.mark.parametrize("case", ["STS_001", "STS_003", "LUNG_1"])
def test_real_scans_are_paired_without_telling_names(app, scene, data, cases, case):
    files = [cases[case][kind] for kind in ("mr", "pet", "ct", "anatomy_truth") if kind in cases[case]]
    nodes = {name: app.volumes_logic.AddArchetypeVolume(str(data / name), "image", 0) for name in files}

    pet = pairing.guess_pet(scene)

    assert pet is nodes[cases[case]["pet"]]
    assert pairing.guess_anatomy(pet) is nodes[cases[case]["ct"]]


def test_dicom_modality_wins_and_another_studys_ct_is_not_taken(scene, pet, ct):
    hierarchy = scene.GetSubjectHierarchyNode()
    for node in (pet, ct):
        patient = hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "Patient")
        item = hierarchy.CreateItem(hierarchy.CreateStudyItem(patient, "Study"), node)
    hierarchy.SetItemAttribute(item, "DICOM.Modality", "MR")

    assert pairing.modality(ct) == "MR"
    assert pairing.guess_anatomy(pet) is None


def test_the_guess_follows_loading_until_the_user_starts(workspace, listed, scene, pet, ct, scan, settle):
    session = Session(workspace, listed)
    choice = ImageChoice(session)
    choice.guess()
    assert (session.pet, session.anatomy) == (pet, ct)
    far = Volume.of(scan.pet)
    later = add_volume(scene, "pet", Volume(far.array, Grid(far.grid.shape, np.full(3, 900.0), far.grid.steps)))
    choice.guess()
    assert (session.pet, session.anatomy) == (later, None)

    choice.choose_pet(pet)
    choice.guess()
    assert (session.pet, session.anatomy) == (pet, ct)
