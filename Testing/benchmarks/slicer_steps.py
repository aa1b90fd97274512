"""What slicer_scene.py has Slicer execute. Views are drawn only in the rows that say so: that is the GPU's work."""

import json
import os
import re
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import qt
import slicer

ORDER = json.loads(os.environ["PETCTCOSEG_SUITE"])
STUDY = Path(ORDER["study"])
CROP_MM, PROBES, REPEATS = 240, 3, 2
clock = time.process_time if ORDER["cpu"] else time.perf_counter
figures = {}


def idle(*busy):
    """Until no runner has work, and the updates that were put off are done."""
    for _turn in range(3):
        slicer.app.processEvents()
        while any(runner.progress for runner in busy):
            slicer.app.processEvents()


@contextmanager
def timed(step, *busy, into=None):
    start = clock()
    yield
    idle(*busy)
    taken_ms = 1000 * (clock() - start)
    if into is None:
        figures[f"{step}, ms"] = taken_ms
    else:
        into[step].append(taken_ms)


def peak_mb():
    """Since the last call. Linux only."""
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    Path("/proc/self/clear_refs").write_text("5")
    return int(peak_kb) / 1024


def note_peak(step):
    """Slicer's own memory, before any scan was loaded, does not count."""
    figures[f"Peak memory, {step}, MB"] = peak_mb() - figures["Slicer's own memory, MB"]


def preparing(panel):
    preparation = panel.preparing.preparation
    return preparation.runner, preparation.head_start.runner


def probes_of(clicks):
    """The same few lesions are timed on the crop and on the full study: the closest group that do not touch."""
    distances = np.linalg.norm(clicks[:, None] - clicks, axis=-1)
    apart = clicks[np.sort(distances)[:, 1] > 30]
    distances = np.linalg.norm(apart[:, None] - apart, axis=-1)
    return apart[np.argsort(distances[np.sort(distances)[:, PROBES - 1].argmin()])[:PROBES]]


def load(folder):
    from PETCTCoSegLib.image.grid import Volume, ras_to_lps
    from PETCTCoSegLib.scene import samples, volumes

    if ORDER["input"] == "thorax":
        return *samples.add_phantom(slicer.mrmlScene), [(104, -19, 6)]
    probes = probes_of(np.array(json.loads((STUDY / "clicks.json").read_text())))
    files = [STUDY / "pet.nii.gz", STUDY / "ct.nii.gz"]
    if ORDER["input"] == "crop":
        import SimpleITK as sitk

        for index, file in enumerate(files):
            whole = Volume.of(sitk.ReadImage(file))
            files[index] = folder / file.name
            box = whole.grid.box_around(ras_to_lps(probes.mean(axis=0)), CROP_MM / 2)
            sitk.WriteImage(whole.crop(box).to_image(), files[index])
    with timed("Slicer reads both files"):
        pet, ct = (slicer.util.loadVolume(str(file)) for file in files)
    volumes.set_pet_units(pet, "SUVbw")
    return pet, ct, probes.tolist()


def clicks(panel, logic, probes, when):
    import PETCTCoSegLib as coseg
    from PETCTCoSegLib.scene import display

    session, times = panel.session, defaultdict(list)
    for point in probes * (REPEATS * PROBES // len(probes)):
        with timed("click to preview", session.runner, into=times):
            display.jump(slicer.mrmlScene, point)
            session.seed(coseg.Click(point))
        assert session.lesion, session.problem
        with timed("Accept, with surfaces and the list", into=times):
            session.accept()
        with timed("Undo", session.runner, into=times):
            session.undo()
        session.cancel()
        idle()
        with timed("console, click to segment", into=times):
            logic.segment(session.pet, session.anatomy, coseg.Click(point), name="Probe")
        logic.lesion(session.pet, "Probe").delete()
        idle()
    figures[f"{when}: lesions"] = len(logic.lesions(session.pet))
    for step, taken_ms in times.items():
        figures[f"{when}: {step}, ms"] = statistics.median(taken_ms)


def draw(step, views):
    with timed(step):
        for view in views:
            view.renderWindow().Render()


def first_lesion(panel, logic, probes):
    import PETCTCoSegLib as coseg

    session, manager = panel.session, slicer.app.layoutManager()
    with timed("The very first click, to the segment"):
        session.seed(coseg.Click(probes[0]))
        idle(session.runner)
        session.accept()
    logic.lesion(session.pet, "Lesion 1").delete()
    logic.workspace.studies.clear()
    with timed("The console's first click on these scans, with no head start"):
        logic.segment(session.pet, session.anatomy, coseg.Click(probes[0]))
    logic.lesion(session.pet, "Lesion 1").delete()
    clicks(panel, logic, probes, "Empty list")
    drag(session, probes[0])
    note_peak("contouring")
    views = [manager.sliceWidget(name).sliceView() for name in manager.sliceViewNames()]
    draw("Drawing five slice views", [view for view in views if view.isVisible()])


def drag(session, center):
    """The mouse moves at every turn of the window, for two seconds."""
    import PETCTCoSegLib as coseg

    session.seed(coseg.Spheres(center, 3, 20))
    idle(session.runner)
    turns, contours, end = [], set(), clock() + 2
    while (start := clock()) < end:
        session.drag(coseg.Spheres(center, 3, 30 - 5 * (end - start)))
        slicer.app.processEvents()
        turns.append(clock() - start)
        contours.add(session.latest)
    session.cancel()
    figures["Dragging a sphere: contours a second"] = (len(contours) - 1) / 2
    figures["Dragging a sphere: longest wait of the window, ms"] = 1000 * max(turns)


def grow_from_seeds(pet, center):
    """The Segment Editor's own way to one contour, from a ball of seeds and a shell of background."""
    from PETCTCoSegLib.image.grid import Volume, ras_to_lps
    from PETCTCoSegLib.scene import contours, masks, volumes

    scene, whole, center = slicer.mrmlScene, volumes.grid_of(pet), ras_to_lps(center)
    node, choices = (scene.AddNewNodeByClass(f"vtkMRML{kind}Node") for kind in ("Segmentation", "SegmentEditor"))
    node.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(pet)
    grid = whole.crop(whole.box_around(center, 35))
    for name, seeds in (("lesion", grid.ball(center, 4)), ("background", ~grid.ball(center, 30))):
        contours.put(masks.Segment(node, name), contours.new_segment(node, Volume(seeds, grid), pet))
    editor = slicer.qMRMLSegmentEditorWidget()
    editor.setMRMLScene(scene)
    editor.setMRMLSegmentEditorNode(choices)
    editor.setAutoShowSourceVolumeNode(False)
    editor.setSegmentationNode(node)
    editor.setSourceVolumeNode(pet)
    editor.setActiveEffectByName("Grow from seeds")
    with timed("Peer: Grow from seeds on PET alone, from painted seeds to the segment"):
        editor.activeEffect().self().onPreview()
        editor.activeEffect().self().onApply()
    editor.setActiveEffect(None)
    editor.setMRMLScene(None)
    for spent in (node, choices):
        scene.RemoveNode(spent)


def volumes_table(session):
    from SegmentStatistics import SegmentStatisticsLogic

    from PETCTCoSegLib.scene import contours
    from PETCTCoSegLib.scene.contouring import Workspace
    from PETCTCoSegLib.scene.lesion_list import LesionList

    listed = LesionList(Workspace(slicer.mrmlScene))
    listed.session.set_images(session.pet, session.anatomy)
    with timed("The full list's volumes, from nothing"):
        listed.rows()
    listed.session.workspace.close()
    with timed("Peer: the same by Segment Statistics, on the shared layers"):
        for node in contours.contour_nodes(session.pet):
            peer = SegmentStatisticsLogic()
            peer.getParameterNode().SetParameter("Segmentation", node.GetID())
            peer.getParameterNode().SetParameter("ClosedSurfaceSegmentStatisticsPlugin.enabled", "False")
            peer.computeStatistics()


def whole_body(panel, logic, probes):
    from PETCTCoSegLib.image.grid import ras_to_lps
    from PETCTCoSegLib.scene import masks

    (page,) = [page for page in panel.pages if hasattr(page, "body")]
    panel.tabs.setCurrentWidget(page.widget)
    with timed("Find all lesions, until both lists show", page.body.runner):
        page.body.search(tracer="FDG")
    assert not panel.session.problem, panel.session.problem
    panel.tabs.currentIndex = 0
    for lesion in logic.lesions(panel.session.pet):
        if any(masks.read(side).at(ras_to_lps(point)) for point in probes for side in lesion.segments):
            lesion.delete()
    idle()
    clicks(panel, logic, probes, "Full list")
    note_peak("searching")


def export(pet, ct, folder):
    """The files are named directly, since indexing them in Slicer's database would take most of the run."""
    from PETCTCoSegLib.scene.contouring import Workspace
    from PETCTCoSegLib.scene.logic import Logic

    files = {str(number): str(file) for number, file in enumerate(sorted((STUDY / "dicom" / "ct").iterdir()))}
    ct.SetAttribute("DICOM.instanceUIDs", " ".join(files))
    workspace = Workspace(slicer.mrmlScene, file_of_instance=files.get)
    with timed("Export RTSTRUCT and SEG"):
        Logic(workspace).export(pet, ct, folder / "export")
    note_peak("exporting")
    workspace.close()
    ct.RemoveAttribute("DICOM.instanceUIDs")


def save_and_reopen(panel, logic, probes, folder):
    with timed("Save the scene, less the scans"):
        for index, node in enumerate(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")):
            node.AddDefaultStorageNode()  # as for an .mrb file
            node.GetStorageNode().SetFileName(str(folder / f"{index}.seg.nrrd"))
            assert node.GetStorageNode().WriteData(node)
        assert slicer.util.saveScene(str(folder / "scene.mrml"))
    note_peak("saving")
    slicer.mrmlScene.Clear(0)
    with timed("Reopen it, with the scans", *preparing(panel)):
        slicer.util.loadScene(str(folder / "scene.mrml"))
    clicks(panel, logic, probes, "Reopened")
    note_peak("reopened")


def run(folder):
    slicer.util.mainWindow().setGeometry(0, 0, 1600, 1000)
    idle()
    slicer.app.pauseRender()
    with timed("Import the module and build its panel"):
        slicer.util.selectModule("PETCTCoSeg")
    widget = slicer.util.getModuleWidget("PETCTCoSeg")
    panel, logic = widget.panel, widget.logic
    slicer.util.selectModule("Data")
    figures["Slicer's own memory, MB"] = peak_mb()
    pet, ct, probes = load(folder)
    figures["The two scans, MB"] = sum(slicer.util.arrayFromVolume(node).nbytes for node in (pet, ct)) / 2**20
    note_peak("reading the files")
    with timed("Open the panel, and prepare the images in the background", *preparing(panel)):
        slicer.util.selectModule("PETCTCoSeg")
    assert (panel.session.pet, panel.session.anatomy) == (pet, ct)
    with timed("Reading layout"):
        panel.views.show_layout(rotating=False)
    first_lesion(panel, logic, probes)
    grow_from_seeds(pet, probes[0])
    peak_mb()
    if ORDER["input"] == "full":
        whole_body(panel, logic, probes)
        volumes_table(panel.session)
        export(pet, ct, folder)
        del pet, ct
        save_and_reopen(panel, logic, probes, folder)
    from PETCTCoSegLib.scene.layout import MIP

    mip = slicer.app.layoutManager().viewWidget(slicer.mrmlScene.GetSingletonNode(MIP, "vtkMRMLViewNode"))
    draw("Drawing the MIP, first", [mip.threeDView()])
    draw("Drawing the MIP again", [mip.threeDView()])


def main():
    try:
        with tempfile.TemporaryDirectory() as folder:
            run(Path(folder))
        Path(ORDER["report"]).write_text(json.dumps(figures))
    finally:
        slicer.mrmlScene.Clear(0)
        slicer.util.exit(0)


qt.QTimer.singleShot(1000, main)
