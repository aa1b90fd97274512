"""DICOM series as nodes, with the attributes that Slicer's DICOM module gives them."""

import numpy as np
import pydicom
import SimpleITK as sitk

from PETCTCoSegLib.image.grid import Volume
from PETCTCoSegLib.scene.samples import add_volume


class Archive:
    def __init__(self):
        self.files = {}

    def file_of_instance(self, uid):
        return self.files.get(uid, "")

    def load(self, scene, folder, as_read=None):
        """Read by ITK, as Slicer does. ``as_read`` changes the values as another reader would."""
        paths = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
        headers = [pydicom.dcmread(path, stop_before_pixels=True) for path in paths]
        self.files |= {header.SOPInstanceUID: path for header, path in zip(headers, paths, strict=True)}
        volume, first = Volume.of(sitk.ReadImage(paths)), headers[0]
        node = add_volume(scene, first.Modality, Volume((as_read or np.array)(volume.array), volume.grid))
        node.SetAttribute("DICOM.instanceUIDs", " ".join(header.SOPInstanceUID for header in headers))
        hierarchy = scene.GetSubjectHierarchyNode()
        patient = hierarchy.GetItemByUID("DICOM", first.PatientID)
        patient = patient or hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "Patient")
        study = hierarchy.GetItemByUID("DICOM", first.StudyInstanceUID) or hierarchy.CreateStudyItem(patient, "Study")
        series = hierarchy.CreateItem(study, node)
        hierarchy.SetItemUID(patient, "DICOM", first.PatientID)
        hierarchy.SetItemUID(study, "DICOM", first.StudyInstanceUID)
        for item, keyword in ((patient, "PatientID"), (series, "Modality"), (series, "FrameOfReferenceUID")):
            hierarchy.SetItemAttribute(item, f"DICOM.{keyword}", first.get(keyword))
        return node
