"""Drawn off screen by Slicer's own displayable managers, and driven through the views' interactors."""

from functools import partial

import numpy as np
import pytest
import slicer
import vtk
from vtk.util import numpy_support

import PETCTCoSegLib as coseg
from PETCTCoSegLib.scene import display, layout, mip
from PETCTCoSegLib.scene.pointer import Pointer
from PETCTCoSegLib.scene.preview import Preview
from PETCTCoSegLib.scene.reading import Reading
from PETCTCoSegLib.scene.tools import Tool, Tools

FUSED = layout.FUSION["Axial"]


@pytest.fixture
def reading(app, scene, views, pet, ct, scan):
    shown = Reading(scene, app.app_logic)
    shown.show(pet, ct)
    shown.fit(1.0)
    display.jump(scene, scan.big_ras)
    scene.GetFirstNodeByClass("vtkMRMLCrosshairNode").SetCrosshairMode(0)
    yield shown
    shown.clear()


@pytest.fixture
def tools(scene, session, views, reading):
    made = Tools(session)
    pointer = Pointer(scene, views[FUSED].interactor(), partial(made.handle, views[FUSED].get_view_node()))
    yield made
    pointer.close()


def picture(view):
    """RGB by (y, x), with y upward as in the view's own coordinates."""
    view.render_window().Render()
    grab = vtk.vtkWindowToImageFilter()
    grab.SetInput(view.render_window())
    grab.ReadFrontBufferOff()
    grab.Update()
    width, height, _depth = grab.GetOutput().GetDimensions()
    return numpy_support.vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(height, width, 3) / 255


def pixels_of(image, color):
    return np.argwhere(np.abs(image - color).max(axis=-1) < 0.1)[:, ::-1]


def in_slice(view, ras):
    xy = np.linalg.solve(slicer.util.arrayFromVTKMatrix(view.get_view_node().GetXYToRAS()), (*ras, 1))[:2]
    return tuple(np.rint(xy).astype(int).tolist())


def in_3d(view, ras):
    view.renderer().SetWorldPoint(*ras, 1)
    view.renderer().WorldToDisplay()
    return tuple(np.rint(view.renderer().GetDisplayPoint()[:2]).astype(int).tolist())


def drag(view, start_ras, end_ras=None, shift=0, control=0):
    interactor = view.interactor()
    interactor.SetEventInformation(*in_slice(view, start_ras), control, shift)
    interactor.LeftButtonPressEvent()
    if end_ras is not None:
        interactor.SetEventInformation(*in_slice(view, end_ras), control, shift)
        interactor.MouseMoveEvent()
    interactor.LeftButtonReleaseEvent()


def test_the_outline_on_the_fused_view_lies_on_the_lesions_edge(logic, views, reading, pet, ct, scan):
    logic.segment(pet, ct, scan.spheres)
    logic.segmentation(pet, pet).GetDisplayNode().SetVisibility(False)
    view = views[FUSED]

    image = picture(view)

    outline = pixels_of(image, logic.lesions(pet)[0].anatomy.vtk.GetColor())
    points = np.array([display.world_point(view.get_view_node(), xy) for xy in outline])
    assert len(points) > 150
    assert points.mean(axis=0) == pytest.approx(scan.big_ras, abs=1)
    assert np.linalg.norm(points - scan.big_ras, axis=1) == pytest.approx(scan.big_mm, abs=2.5)
    # The patient's right is on the screen's left; the lesion glows, and cold tissue stays grey.
    x, y = in_slice(view, scan.big_ras)
    assert x < 140
    assert image[y, x] == pytest.approx((0.75, 0.75, 0.35), abs=0.04)  # yellow, half over 40 HU
    x, y = in_slice(view, (-30, -20, 8))
    assert np.ptp(image[y, x]) < 0.12


def test_the_pet_view_is_inverted_grey_from_0_to_suv_6(views, reading, scan):
    view = views[layout.PET]
    image = picture(view)
    shades = [image[in_slice(view, ras)[::-1]] for ras in (scan.big_ras, (-30, -20, 8), (62, 52, 8))]
    assert np.array(shades) == pytest.approx(np.repeat([[0], [0.9], [1]], 3, axis=1), abs=0.04)


def test_the_mip_shows_and_outlines_lesions_and_finds_their_depth(logic, scene, views, reading, pet, ct, scan):
    view = views[layout.MIP]
    node = logic.segment(pet, ct, scan.small_spheres)
    mip.Outlines(view.renderer()).show([node])
    scene.GetSingletonNode(layout.MIP, "vtkMRMLCameraNode").GetCamera().Azimuth(40)
    view.renderer().ResetCameraClippingRange()
    view.renderer().SetUseDepthPeeling(view.get_view_node().GetUseDepthPeeling())  # as Slicer's Qt view does

    image = picture(view)

    for ras in (scan.big_ras, scan.small_ras):
        xy = in_3d(view, ras)
        assert image[xy[::-1]].max() < 0.1
        assert np.linalg.norm(reading.hottest_under(view.renderer(), xy) - ras) < (12 if ras == scan.big_ras else 7)
    outline = pixels_of(image, logic.lesions(pet)[0].pet.vtk.GetColor())
    assert (outline.min(axis=0) + outline.max(axis=0)) / 2 == pytest.approx(in_3d(view, scan.small_ras), abs=4)
    assert reading.hottest_under(view.renderer(), (2, 2)) is None


def test_the_fusion_follows_the_pets_window_and_transform(scene, views, reading, pet):
    hot = scene.GetNodeByID(display.layers_of(views[FUSED].get_view_node()).GetForegroundVolumeID())
    display.set_window(pet, 0, 11)
    assert display.window_of(hot) == (0, 11)
    display.set_window(hot, 1, 4)
    assert display.window_of(pet) == (1, 4)

    shift = vtk.vtkTransform()
    shift.Translate(5, 6, 7)
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    pet.SetAndObserveTransformNodeID(transform.GetID())
    transform.SetMatrixTransformToParent(shift.GetMatrix())
    assert np.subtract(hot.GetOrigin(), pet.GetOrigin()) == pytest.approx((5, 6, 7))


def test_a_jump_pans_the_views_only_where_the_point_is_out_of_sight(scene, views, reading, scan):
    view = views[FUSED]
    before = in_slice(view, scan.small_ras)
    display.jump(scene, scan.small_ras, pan=True)
    assert (in_slice(view, scan.small_ras), view.get_view_node().GetSliceOffset()) == (before, -14)

    view.get_view_node().SetFieldOfView(30, 30, 1)
    display.jump(scene, scan.big_ras, pan=True)
    assert in_slice(view, scan.big_ras) == (140, 140)


def test_clicks_seed_and_correct_where_the_pointer_is(session, views, tools, scan, settle):
    drag(views[FUSED], scan.big_ras)
    drag(views[FUSED], (40, -10, 8), shift=1)
    drag(views[FUSED], (24, 2, 8), control=1)
    tools.choose(Tool.EXCLUDE)
    drag(views[FUSED], (24, -22, 8))
    settle(session)

    assert session.lesion is not None
    assert session.recipe.prompt.ras == pytest.approx(scan.big_ras, abs=0.5)
    assert np.array(session.recipe.include) == pytest.approx(np.array([(40, -10, 8)]), abs=0.5)
    assert np.array(session.recipe.exclude) == pytest.approx(np.array([(24, 2, 8), (24, -22, 8)]), abs=0.5)


def test_spheres_are_placed_dragged_and_drawn(session, views, tools, scan, settle):
    Preview(session)
    view = views[FUSED]
    tools.choose(Tool.SPHERES)
    drag(view, scan.big_ras)
    drag(view, (24, 22, 8), (24, 14, 8))
    drag(view, (29, -10, 8), (32, -10, 8))
    drag(view, (32, -10, 8), (33, -10, 8))  # too short to count as a drag anywhere else
    settle(session)

    spheres = session.recipe.prompt
    assert (spheres.inner_mm, spheres.outer_mm) == pytest.approx((9, 24), abs=0.7)
    assert session.lesion is not None
    circle = [display.world_point(view.get_view_node(), xy) for xy in pixels_of(picture(view), (1.0, 0.2, 0.55))]
    assert len(circle) > 150
    assert np.linalg.norm(np.subtract(circle, scan.big_ras), axis=1) == pytest.approx(24, abs=1.5)


def test_a_click_that_cannot_count_says_why(scene, session, views, tools, scan):
    drag(views[FUSED], scan.big_ras, shift=1)
    assert session.problem == "Click a lesion first."
    drag(views[FUSED], scan.big_ras, (40, -10, 8))
    assert "without dragging" in session.problem
    display.layers_of(views[FUSED].get_view_node()).SetBackgroundVolumeID(None)
    drag(views[FUSED], scan.big_ras)
    assert "neither of the chosen images" in session.problem
    assert session.recipe.prompt is None


def test_clicks_belong_to_slicer_while_a_markup_is_placed(app, session, views, tools, scan):
    interaction = app.app_logic.GetInteractionNode()
    interaction.SetCurrentInteractionMode(interaction.Place)
    drag(views[FUSED], scan.big_ras)
    assert session.recipe.prompt is None


def test_uncertainty_is_drawn_around_the_boundary_only(session, views, tools, scan, settle):
    preview, view = Preview(session), views[layout.ANATOMY]
    session.adjust(method="randomwalk")
    session.seed(coseg.Spheres(scan.big_ras, 6, 26))
    settle(session)
    plain = picture(view)

    preview.show_uncertainty(True)

    changed = np.argwhere(np.abs(picture(view) - plain).max(axis=-1) > 0.15)[:, ::-1]
    radii_mm = [np.linalg.norm(display.world_point(view.get_view_node(), xy) - scan.big_ras) for xy in changed]
    assert len(changed) > 50
    assert np.median(radii_mm) == pytest.approx(scan.big_mm, abs=4)
    session.cancel()
    assert display.layers_of(view.get_view_node()).GetForegroundVolumeID() is None
