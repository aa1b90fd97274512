"""The contour follows dragged spheres."""

import pytest

import PETCTCoSegLib as coseg
from PETCTCoSegLib.scene.masks import SURFACE, Segment
from PETCTCoSegLib.scene.preview import Preview


@pytest.fixture
def contour(scan, voxels):
    study = coseg.load(scan.pet, scan.ct, "SUVbw")
    return lambda spheres: voxels(coseg.segment(study, spheres).pet_mask)


@pytest.fixture
def preview(session, scan, settle):
    drawn = Preview(session)
    session.seed(scan.spheres)
    settle(session)
    return drawn


def outer(scan, radius_mm):
    return coseg.Spheres(scan.big_ras, 3, radius_mm)


def test_each_finished_contour_is_drawn_and_then_the_newest_spheres_are_taken(session, preview, scan, contour, voxels):
    node, started = preview.pet_segmentation, []
    session.runner.started.connect(lambda: started.append(session.recipe.prompt.outer_mm))

    for radius_mm in (8, 9, 10, 11):
        session.drag(outer(scan, radius_mm))
    session.runner.poll(None)

    assert started == [8, 11]
    assert preview.pet_segmentation is node and voxels(Segment(node, "preview")) == contour(outer(scan, 8))
    assert "still being computed" in session.why_not_accept()
    session.runner.poll(None)
    assert voxels(Segment(node, "preview")) == contour(outer(scan, 11)) != contour(outer(scan, 8))

    session.release()
    assert not session.busy and Segment(node, "preview").vtk.GetRepresentation(SURFACE).GetNumberOfPoints()


def test_a_drag_ends_on_its_last_spheres_and_is_one_step_to_undo(session, preview, scan, settle, contour, voxels):
    for radii_mm in ((8, 9, 10), (11, 12)):
        for radius_mm in radii_mm:
            session.drag(outer(scan, radius_mm))
            session.runner.poll()
        session.release()
    settle(session)
    assert voxels(session.lesion.pet_mask) == contour(outer(scan, 12))

    for spheres in (outer(scan, 10), scan.spheres):
        session.undo()
        settle(session)
        assert session.recipe.prompt == spheres
        assert voxels(Segment(preview.pet_segmentation, "preview")) == contour(spheres)


def test_spheres_that_pass_through_a_bad_place_recover(session, preview, scan, settle):
    session.drag(coseg.Spheres((500, 0, 0), 6, 26))
    session.drag(scan.small_spheres)
    session.runner.poll(None)
    assert "outside" in session.problem and session.latest is None

    settle(session)
    assert session.problem == "" and session.lesion is not None


@pytest.mark.parametrize("key", ["cancel", "undo", "accept"])
def test_a_key_ends_the_drag(listed, session, preview, scan, settle, key):
    session.drag(outer(scan, 12))
    settle(session)
    getattr(session, key)()
    session.release()
    settle(session)
    assert not session.dragging
    assert session.recipe.prompt == (scan.spheres if key == "undo" else None)
    assert len(listed.rows()) == (key == "accept")
