"""What is registered when Slicer starts. Nothing heavy is imported here."""

import slicer
from slicer.i18n import tr as _

from ..scene import confining, layout, side_by_side_layout, stored_names
from .effect import new_effect
from .resources import resource

SAMPLE_CATEGORY = "PETCTCoSeg"
# The commit in the address fixes the files' content.
SARCOMA_URL = (
    "https://raw.githubusercontent.com/theibsi/data_sets/6da96021bc91faf4c0cb7fd7fa56a4225d2064a8"
    "/ibsi_validation/nifti/STS_001/{modality}_image.nii.gz"
)


def register() -> None:
    new_effect().self().register()
    _register_samples()
    if hasattr(slicer.modules, "segmentstatistics"):
        from .statistics import register_plugin

        register_plugin()
    if slicer.app.layoutManager():
        # Now and not at first use, since a saved scene may ask for them.
        for arrangement in (layout, side_by_side_layout):
            arrangement.register_layout(slicer.app.layoutManager().layoutLogic().GetLayoutNode())
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, lambda *_arguments: _scene_opened())
    _scene_opened()


def _scene_opened() -> None:
    manager = slicer.app.layoutManager()
    confining.release(slicer.mrmlScene)
    if manager and manager.layout == side_by_side_layout.LAYOUT_ID:  # a comparison is not saved, so it would be empty
        manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    if stored_names.needs_upkeep(slicer.mrmlScene):
        slicer.util.getModuleLogic("PETCTCoSeg")


def _register_samples() -> None:
    from SampleData import SampleDataLogic

    SampleDataLogic.registerCustomSampleDataSource(
        category=SAMPLE_CATEGORY,
        sampleName="ThoraxPhantom",
        uris=[],
        fileNames=[],
        thumbnailFileName=resource("Icons", "ThoraxPhantom.png"),
        customDownloader=_load_phantom,
    )
    SampleDataLogic.registerCustomSampleDataSource(
        category=SAMPLE_CATEGORY,
        sampleName="Sarcoma",
        thumbnailFileName=resource("Icons", "Sarcoma.png"),
        uris=[SARCOMA_URL.format(modality=modality) for modality in ("CT", "PET")],
        fileNames=["IBSI_STS_001_CT.nii.gz", "IBSI_STS_001_PET.nii.gz"],
        nodeNames=["Sarcoma CT", "Sarcoma PET"],
        loadFileTypes="VolumeFile",  # or Slicer may take a NIfTI file for a segmentation
        customDownloader=_load_sarcoma,
    )


def _load_phantom(_source: object) -> None:
    from ..scene.samples import add_phantom

    pet, ct = add_phantom(slicer.mrmlScene)
    slicer.util.setSliceViewerLayers(background=ct, foreground=pet, foregroundOpacity=0.5, fit=True)


def _load_sarcoma(source: object) -> None:
    from SampleData import SampleDataLogic

    from ..scene.volumes import set_pet_units

    with slicer.util.tryWithErrorDisplay(_("The sample could not be loaded."), waitCursor=True):
        loaded = SampleDataLogic().downloadFromSource(source)
        if len(loaded) != 2 or not all(loaded):
            raise OSError(_("Check the connection to the internet, and try again."))
        set_pet_units(loaded[1], "SUVbw")
        slicer.util.showStatusMessage(slicer.modules.petctcoseg.acknowledgementText, 20_000)
