"""Real MRML scenes from the slicer-core wheels, with a phantom that has two lesions."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from trame_slicer.core import SlicerApp
from trame_slicer.views import DirectViewFactory, ViewLayoutDefinition, ViewProps, ViewType

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume, ras_to_lps
from PETCTCoSegLib.image.phantom import centered_grid, ellipsoid, scan_pet
from PETCTCoSegLib.scene import frames, layout, masks, volumes
from PETCTCoSegLib.scene.contouring import Workspace
from PETCTCoSegLib.scene.lesion_list import LesionList
from PETCTCoSegLib.scene.logic import Logic
from PETCTCoSegLib.scene.samples import add_volume
from Testing.io.scanner import SUV_PER_BQ_ML, save_image
from Testing.scene.archive import Archive


@dataclass(frozen=True)
class Scan:
    """Two balls, of 14 and 9 mm radius, placed so that no flip or swap of axes maps them onto themselves."""

    pet: sitk.Image
    ct: sitk.Image
    big_ras = (24.0, -10.0, 8.0)
    small_ras = (-30.0, 18.0, -14.0)
    air_ras = (62.0, 52.0, 0.0)
    big_mm = 14.0

    @property
    def spheres(self):
        return coseg.Spheres(self.big_ras, 6, 26)

    @property
    def small_spheres(self):
        return coseg.Spheres(self.small_ras, 4, 18)


@pytest.fixture(scope="session")
def scan():
    rng = np.random.default_rng(0)
    grid = centered_grid((140, 120, 90), (1.5, 1.5, 2.0))
    body = ellipsoid(grid, (0, 0, 0), (66, 56, 1e4))
    tumours = ellipsoid(grid, ras_to_lps(Scan.big_ras), Scan.big_mm) | ellipsoid(grid, ras_to_lps(Scan.small_ras), 9)
    hu = np.select([tumours, body], [40, -100], -1000) + rng.normal(0, 8, grid.shape)
    activity = Volume(np.select([tumours, body], [9, 0.6], 0).astype(np.float32), grid)
    pet = scan_pet(activity, centered_grid((140, 120, 90), (4, 4, 3)), 6, 0.08, rng)
    return Scan(pet.to_image(), Volume(hu.astype(np.int16), grid).to_image())


@pytest.fixture
def app():
    return SlicerApp()


@pytest.fixture
def scene(app):
    return app.scene


@pytest.fixture
def archive():
    return Archive()


@pytest.fixture
def workspace(scene, archive):
    shared = Workspace(scene, file_of_instance=archive.file_of_instance)
    yield shared
    shared.close()


@pytest.fixture
def logic(workspace):
    return Logic(workspace)


@pytest.fixture
def pet(scene, scan):
    node = add_volume(scene, "pet", Volume.of(scan.pet))
    volumes.set_pet_units(node, "SUVbw")
    return node


@pytest.fixture
def ct(scene, scan):
    return add_volume(scene, "ct", Volume.of(scan.ct))


@pytest.fixture
def load_pet(scene, archive, scan, tmp_path):
    """The phantom's PET from DICOM, in Bq/mL."""
    folders = (tmp_path / f"pet{number}" for number in itertools.count())

    def load(as_read=None, **changes):
        return archive.load(scene, save_image(scan.pet / SUV_PER_BQ_ML, "PT", next(folders), 2, **changes), as_read)

    return load


@pytest.fixture
def reopen(scene, archive, tmp_path):
    """Saves the scene, and adds it to another whose node IDs are taken."""
    opened = []

    def save_and_open():
        assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
        app = SlicerApp()
        for class_name in ("vtkMRMLScalarVolumeNode", "vtkMRMLSegmentationNode") * 2:
            app.scene.AddNewNodeByClass(class_name)
        opened.append((app, Workspace(app.scene, file_of_instance=archive.file_of_instance)))
        assert app.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)
        return opened[-1][1]

    yield save_and_open
    for _app, workspace in opened:
        workspace.close()


@pytest.fixture
def listed(workspace, pet, ct):
    lesions = LesionList(workspace)
    lesions.session.set_images(pet, ct)
    return lesions


@pytest.fixture
def session(listed):
    return listed.session


@pytest.fixture
def settle():
    def wait(session):
        while session.busy:
            session.runner.poll(None)

    return wait


@pytest.fixture
def voxels():
    """The rounded centres of a segment's or a mask's voxels, in its own frame."""

    def centers(source):
        mask = masks.read(source) if isinstance(source, masks.Segment) else Volume.of(source)
        return {tuple(point) for point in np.round(mask.grid.to_lps(np.argwhere(mask.array)) + 1e-4, 2).tolist()}

    return centers


@pytest.fixture
def world_center():
    """A segment's centroid, by Slicer's own export to the world."""

    def center(segment):
        labelmap = slicer.vtkOrientedImageData()
        slicer.vtkSlicerSegmentationsModuleLogic.GetSegmentBinaryLabelmapRepresentation(
            segment.node, segment.id, labelmap, False
        )
        matrix = vtk.vtkMatrix4x4()
        labelmap.GetImageToWorldMatrix(matrix)
        ijk = np.argwhere(volumes.labelmap_volume(labelmap).array)[:, ::-1] + labelmap.GetExtent()[::2]
        return frames.move(matrix.MultiplyPoint((*ijk.mean(axis=0), 1))[:3], segment.node, None)

    return center


@pytest.fixture
def add_ball(scene):
    """A segment that the user made, in a node of its own."""

    def add(image, center_ras, radius_mm, name="Ball", node=None):
        if node is None:
            node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Mine")
            node.CreateDefaultDisplayNodes()
            node.SetReferenceImageGeometryParameterFromVolumeNode(image)
        segment = masks.Segment(node, node.GetSegmentation().AddEmptySegment("", name))
        ball = volumes.grid_of(image).ball(ras_to_lps(center_ras), radius_mm)
        paint(segment, Volume(ball, volumes.grid_of(image)), volumes.grid_of(image))
        return segment

    return add


def paint(segment, mask: Volume, whole: Grid):
    segmentations = slicer.vtkSlicerSegmentationsModuleLogic
    labelmap = volumes.to_labelmap(mask, whole)
    segmentations.SetBinaryLabelmapToSegment(labelmap, segment.node, segment.id, segmentations.MODE_MERGE_MASK)


@pytest.fixture
def edit_by_hand():
    """Adds one voxel to a segment, as the Paint effect does."""

    def edit(segment):
        whole = masks.reference_grid(segment.node)
        paint(segment, Volume(np.ones((1, 1, 1), bool), whole.crop((slice(2, 3),) * 3)), whole)

    return edit


@pytest.fixture
def views(app):
    """The reading layout's views, drawn off screen."""
    app.view_manager.register_factory(DirectViewFactory())
    wanted = [(tag, ViewType.SLICE_VIEW, ViewProps(orientation=plane)) for tag, plane in layout.SLICES.items()]
    wanted += [(tag, ViewType.THREE_D_VIEW, ViewProps()) for tag in (layout.MIP, layout.SURFACES)]
    made = {}
    for tag, kind, properties in wanted:
        made[tag] = view = app.view_manager.create_view(ViewLayoutDefinition(tag, kind, properties))
        view.set_render_blocked(True)
        view.set_mapped_in_layout(True)
        view.render_window().SetMultiSamples(0)
        view.update_size(280, 280)
        if kind is ViewType.SLICE_VIEW:
            view.get_view_node().SetDimensions(280, 280, 1)
    yield made
    for view in made.values():
        view.finalize()
