"""The plugin for Segment Statistics. Slicer makes one at start-up, so the library is imported only for a PET."""

import re
from typing import Any

import qt
import slicer
from SegmentStatistics import SegmentStatisticsLogic
from SegmentStatisticsPlugins import SegmentStatisticsPluginBase
from slicer.i18n import tr as _

from ..measure.figures import LESION_FIGURES, RATIOS, figure
from ..scene.nodes import Node

_OF_TWO_CONTOURS = ("anatomy_", "contour_", "mean_hu", "center_")
_KEYS = [key for key in LESION_FIGURES if key not in RATIOS and not key.startswith(_OF_TWO_CONTOURS)]
_DEFAULT_KEYS = ["pet_volume_ml", "pet_max", "pet_peak", "pet_mean", "tlg", "sul_peak", "pet_diameter_mm"]
_ANY_VOLUME = "any_volume"
_UNIT_CODES = {
    "mL": ("ml", "UCUM", "milliliter"),
    "mm": ("mm", "UCUM", "millimeter"),
    "g": ("g", "UCUM", "gram"),
    "Bq": ("Bq", "UCUM", "becquerel"),
    "%": ("%", "UCUM", "percent"),
}
_SUV_CODES = {"SUVbw": "126401", "SUVlbm": "126402", "SUVlbm(James128)": "126406"}
_DERIVATION_CODES = {
    "max": ("56851009", "SCT", "Maximum"),
    "min": ("255605001", "SCT", "Minimum"),
    "mean": ("373098007", "SCT", "Mean"),
    "median": ("373099004", "SCT", "Median"),
    "sd": ("386136009", "SCT", "Standard Deviation"),
    "peak": ("126031", "DCM", "Peak Value Within ROI"),
}


def register_plugin() -> None:
    SegmentStatisticsLogic.registerPlugin(PETUptakeSegmentStatisticsPlugin())


class PETUptakeSegmentStatisticsPlugin(SegmentStatisticsPluginBase):
    """Saved scenes and users' scripts know it by this class's name."""

    def __init__(self) -> None:
        super().__init__()
        self.name, self.title = "PET Uptake", _("PET Uptake")
        self.keys, self.defaultKeys = list(_KEYS), list(_DEFAULT_KEYS)

    def computeStatistics(self, segmentID: str) -> dict[str, float]:
        keys, volume = self.getRequestedKeys(), self._volume()
        if not keys or volume is None:
            return {}
        from ..scene.masks import Segment
        from ..scene.segment_figures import figures_of

        segment = Segment(self._node("Segmentation"), segmentID)
        found = figures_of(slicer.util.getModuleLogic("PETCTCoSeg").measuring, segment, volume)
        return {key: value for key in keys if (value := found.get(key)) is not None}

    def getMeasurementInfo(self, key: str) -> dict | None:
        """The name is the same for any volume. The title says SUV only where that is known."""
        if key not in self.keys:
            return None
        units = self._units()
        shown, codes = figure(key, units), {}
        if units != "unknown" or key.startswith("sul_") or shown.unit in _UNIT_CODES:
            codes = _codes(key, shown.unit, units)
        return self.createMeasurementInfo(
            figure(key, "unknown").label,
            shown.label,
            _("{figure}, in the segment on the volume's own voxels.").format(figure=shown.label),
            shown.unit,
            **{f"{role}DicomCode": self.createCodedEntry(*code, True) for role, code in codes.items() if code},
        )

    def createDefaultOptionsWidget(self) -> None:
        super().createDefaultOptionsWidget()
        self.any_volume_box = qt.QCheckBox(_("Also on a volume that is not known to be a PET"))
        self.any_volume_box.connect("clicked(bool)", self._allow_any_volume)
        self.optionsWidget.layout().insertRow(1, self.any_volume_box)

    def updateGuiFromParameterNode(self, caller: Any = None, event: Any = None) -> None:
        super().updateGuiFromParameterNode(caller, event)
        self.any_volume_box.checked = self._parameter(self.toLongKey(_ANY_VOLUME)) == "True"

    def _allow_any_volume(self, wanted: bool) -> None:
        self.getParameterNode().SetParameter(self.toLongKey(_ANY_VOLUME), str(wanted))

    def _parameter(self, name: str) -> str:
        return self.getParameterNode().GetParameter(name) if self.getParameterNode() else ""

    def _node(self, parameter: str) -> Node | None:
        return slicer.mrmlScene.GetNodeByID(self._parameter(parameter))

    def _volume(self) -> Node | None:
        volume = self._node("ScalarVolume")
        wanted = volume is not None and (self._parameter(self.toLongKey(_ANY_VOLUME)) == "True" or _is_pet(volume))
        return volume if wanted else None

    def _units(self) -> str:
        volume = self._node("ScalarVolume")
        if volume is None or not _may_be_pet(volume):
            return "unknown"
        from ..scene.volumes import pet_units

        return pet_units(volume)


def _codes(key: str, unit: str, pet_units: str) -> dict[str, tuple[str, str, str] | None]:
    if unit in _UNIT_CODES:
        volume, tlg = ("118565006", "SCT", "Volume"), ("126033", "DCM", "Total Lesion Glycolysis")
        return {"units": _UNIT_CODES[unit], "quantity": {"pet_volume_ml": volume, "tlg": tlg}.get(key)}
    kind = "SUVlbm" if pet_units == "SUL" else "SUVlbm(James128)" if key.startswith("sul_") else pet_units
    return {
        "units": (f"{{{kind}}}g/ml" if kind in _SUV_CODES else "Bq/ml", "UCUM", unit),
        "quantity": (_SUV_CODES[kind], "DCM", kind) if kind in _SUV_CODES else None,
        "derivation": _DERIVATION_CODES.get(key.partition("_")[2]),
    }


def _may_be_pet(volume: Node) -> bool:
    """Spares those who work on CT or MR the import of the library."""
    hierarchy, units = slicer.mrmlScene.GetSubjectHierarchyNode(), volume.GetVoxelValueUnits()
    modality = (
        hierarchy.GetItemAttribute(item, "DICOM.Modality") if (item := hierarchy.GetItemByDataNode(volume)) else ""
    )
    words = f"{modality} {units and units.GetCodeValue()} {volume.GetName()}"
    return bool(re.search(r"(?<![a-z])(pet|pt|suv|fdg|psma|bq)", words, re.IGNORECASE))


def _is_pet(volume: Node) -> bool:
    if not _may_be_pet(volume):
        return False
    from ..scene import pairing, volumes

    return volumes.is_scan(volume) and pairing.modality(volume) == "PET"
