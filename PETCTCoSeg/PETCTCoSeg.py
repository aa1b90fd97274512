"""The entry that Slicer loads. The library is imported only once it is needed."""

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

# In an installed package the library lies beside this file; in a clone, one folder up.
_CLONE = Path(__file__).resolve().parents[1]
if (_CLONE / "PETCTCoSegLib").is_dir() and str(_CLONE) not in sys.path:
    sys.path.insert(0, str(_CLONE))


class PETCTCoSeg(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("PET/CT Co-Segmentation")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["SampleData", "Segmentations", "VolumeRendering"]
        parent.contributors = ["The PETCTCoSeg developers"]
        parent.helpText = _(
            "<p>Contours a tumour on PET and on its CT or MR at once.</p>"
            "<ol><li>Load both images and press <b>Reading layout</b>. A click on the MIP finds a hot spot.</li>"
            "<li>Click the lesion in a slice view. Shift+click includes tissue, and Ctrl+click excludes it.</li>"
            "<li><b>Enter</b> accepts the preview, <b>Esc</b> cancels it, and <b>Ctrl+Z</b> undoes a step.</li></ol>"
            "<p>Sample Data has scans to try. This is research software and not a medical device: "
            "check every contour.</p>"
        )
        parent.acknowledgementText = _(
            "The sample sarcoma is from Vallières, Freeman, Skamene and El Naqa (2015), The Cancer Imaging Archive, "
            "doi:10.7937/K9/TCIA.2015.7GO2GSKS (Clark et al., J Digit Imaging 26:1045), as prepared for IBSI by "
            "A. Zwanenburg. CC BY 3.0."
        )
        slicer.app.connect("startupCompleted()", self._register)

    def _register(self) -> None:
        from PETCTCoSegLib.gui import startup

        startup.register()


class PETCTCoSegWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from PETCTCoSegLib.gui.application import workspace
        from PETCTCoSegLib.gui.table_upkeep import keep_up
        from PETCTCoSegLib.scene.logic import Logic

        super().setup()
        self.logic = Logic(workspace())
        keep_up(self.logic.tables, self.parent)
        self.panel: Any = None

    def enter(self) -> None:
        # Built here, so that the console gets the logic without a panel or a main window.
        if self.panel is None:
            from PETCTCoSegLib.gui.panel import Panel

            self.panel = Panel(self.logic, self.layout)
        self.panel.enter()

    def exit(self) -> None:
        if self.panel is not None:
            self.panel.exit()

    def cleanup(self) -> None:
        from PETCTCoSegLib.gui.application import close_workspace

        if self.panel is not None:
            self.panel.close()
        self.logic.close()
        close_workspace()
