"""CPU seconds for the table node on the full study, beside Segment Statistics' own plugin for scalar volumes.

python -m Testing.benchmarks.slicer_table SLICER_EXECUTABLE FULL_STUDY_DIR
"""

import contextlib
import json
import os
import statistics
import sys
import time
from pathlib import Path

SEGMENTS_FOR_STATISTICS = 5


def cpu_s(action):
    start = time.process_time()
    action()
    return time.process_time() - start


def steps(folder):
    import slicer
    from SegmentStatistics import SegmentStatisticsLogic

    import PETCTCoSegLib as coseg
    from PETCTCoSegLib.image.grid import Volume
    from PETCTCoSegLib.scene import masks, volumes
    from PETCTCoSegLib.scene.samples import add_volume

    logic, study = slicer.util.getModuleLogic("PETCTCoSeg"), coseg.load(folder / "pet.nii.gz", folder / "ct.nii.gz")
    pet, ct = (
        add_volume(slicer.mrmlScene, *each)
        for each in (("PET", Volume.of(study.pet)), ("CT", Volume.of(study.anatomy)))
    )
    del study
    logic.set_pet_units(pet, "SUVbw")
    first, *others = json.loads((folder / "clicks.json").read_text())
    logic.segment(pet, ct, coseg.Click(first))

    def after_edits():
        segment, times = logic.lesions(pet)[0].pet, []
        for _edit in range(5):
            grown = masks.read(segment).padded()
            grown.array[0, 0, 0] = True
            labelmap, tools = volumes.to_labelmap(grown, volumes.grid_of(pet)), slicer.vtkSlicerSegmentationsModuleLogic
            tools.SetBinaryLabelmapToSegment(labelmap, segment.node, segment.id, tools.MODE_MERGE_MASK)
            times.append(cpu_s(logic.tables.refresh))
        return statistics.median(times)

    def segment_statistics(plugin):
        module = SegmentStatisticsLogic()
        parameters = module.getParameterNode()
        for each in module.plugins:
            parameters.SetParameter(f"{type(each).__name__}.enabled", str(each.name == plugin))
        parameters.SetParameter("Segmentation", logic.segmentation(pet, pet).GetID())
        parameters.SetParameter("ScalarVolume", pet.GetID())
        chosen = logic.lesions(pet)[1 : 1 + SEGMENTS_FOR_STATISTICS]
        return statistics.mean(cpu_s(lambda one=one: module.updateStatisticsForSegment(one.id)) for one in chosen)

    yield "First fill, 1 lesion", cpu_s(lambda: logic.table(pet))
    yield "After an edit, 1 lesion", after_edits()
    for point in others:
        with contextlib.suppress(coseg.InputError):
            logic.segment(pet, ct, coseg.Click(point))
    count = len(logic.lesions(pet))
    slicer.util.arrayFromVolumeModified(pet)  # so that nothing is known yet
    yield f"First fill, {count} lesions", cpu_s(lambda: logic.table(pet))
    yield f"After an edit, {count} lesions", after_edits()
    yield f"After an event that changed nothing, {count} lesions", cpu_s(logic.tables.refresh)
    yield "Segment Statistics, Scalar Volume, for each segment", segment_statistics("Scalar Volume")
    yield "Segment Statistics, PET Uptake, for each segment", segment_statistics("PET Uptake")


def inside():
    import slicer

    order = json.loads(os.environ["PETCTCOSEG_SUITE"])
    try:
        Path(order["report"]).write_text(json.dumps(dict(steps(Path(order["study"])))))
    finally:
        slicer.util.exit(0)


def main():
    from Testing.desktop.run import MODULE, run_in_slicer

    executable, study = sys.argv[1:]
    times, _status = run_in_slicer(executable, Path(__file__), {"study": str(Path(study).resolve())}, MODULE)
    for step, seconds in times.items():
        print(f"| {step} | {seconds:.3g} |")


if "PETCTCOSEG_SUITE" in os.environ:
    import qt

    qt.QTimer.singleShot(1000, inside)
else:
    main()
