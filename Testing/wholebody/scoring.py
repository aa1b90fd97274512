"""The built-in detector's score on simulated bodies and on the real whole-body scan."""

import zipfile
from collections import Counter

import PETCTCoSegLib as coseg
from PETCTCoSegLib.image.grid import Grid, Volume, label_map, volume_ml
from PETCTCoSegLib.measure.agreement import dice
from PETCTCoSegLib.measure.detection import share_a_voxel, unmatched_ml
from Testing.cases import DATA

REAL_SCAN = DATA / "dicom" / "whole-body-001.zip"


def all_lesions(found):
    return label_map([lesion.pet_mask for lesion in found.lesions], Grid.of(found.study.pet))


def score(scan, tracer, **options):
    found = coseg.detect(scan.study(**options))
    mask = all_lesions(found)
    planted = [lesion for lesion in scan.planted() if volume_ml(lesion) > 1]
    return Counter(
        scans=1,
        right=found.tracer == tracer,
        unsure=not found.tracer_call.sure,
        planted=len(planted),
        found=sum(share_a_voxel(lesion, mask) for lesion in planted),
        dice=dice(mask, scan.lesions),
        inflated=volume_ml(mask) > 3 * volume_ml(scan.lesions) + 100,
        false_ml=unmatched_ml(mask, scan.lesions),
    )


def real_scan(folder):
    """The study, and the sarcoma's contour."""
    study = coseg.load(REAL_SCAN, anatomy_series="none")
    with zipfile.ZipFile(REAL_SCAN) as archive:
        contours = archive.extract("FDG_PET/mask/1-1.dcm", folder)
    (mass,) = (one for one in coseg.load_structures(contours, study) if one.name == "GTV_Mass")
    return study, Volume.of(mass.mask)
