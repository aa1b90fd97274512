"""Writes small DICOM series for tests, with pydicom alone."""

import copy
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, uid

SUPINE = (1, 0, 0, 0, 1, 0)
HALF_LIFE_S, DOSE_BQ, WEIGHT_KG = 6586.2, 3e8, 70.0
SUV_PER_BQ_ML = 1000 * WEIGHT_KG / (DOSE_BQ * 2 ** (-3600 / HALF_LIFE_S))
"""Of the PET that :func:`slices` makes: injected at 10:00 and scanned at 11:00."""
CLASSES = {"CT": uid.CTImageStorage, "MR": uid.MRImageStorage, "PT": uid.PositronEmissionTomographyImageStorage}


@dataclass(frozen=True)
class Geometry:
    orientation: tuple = SUPINE
    pixel_mm: tuple = (1.0, 1.0)
    """Between rows, then between columns."""
    origin: tuple = (-20.0, -30.0, 100.0)
    slice_mm: float = 2.0
    depths_mm: tuple | None = None
    tilt_degrees: float = 0.0

    def positions(self, count):
        along_row, down_rows = np.reshape(self.orientation, (2, 3))
        step = np.cross(along_row, down_rows) + np.tan(np.radians(self.tilt_degrees)) * down_rows
        return self.origin + np.outer(self.depths_mm or np.arange(count) * self.slice_mm, step)

    def points(self, shape):
        """Each pixel's centre, by the formula of the DICOM standard."""
        along_row, down_rows = np.reshape(self.orientation, (2, 3))
        k, row, column = np.indices(shape)[..., None]
        in_plane = row * self.pixel_mm[0] * down_rows + column * self.pixel_mm[1] * along_row
        return self.positions(shape[0])[k[..., 0]] + in_plane


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def decimals(values):
    return [f"{value:.7f}" for value in values]


def slices(stored, modality="CT", geometry=None, tracer=None, **changes):
    """A change of ``None`` removes a tag. ``tracer`` holds changes to the radiopharmaceutical's item."""
    geometry = geometry or Geometry()
    common = item(
        SOPClassUID=CLASSES[modality],
        Modality=modality,
        ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
        PatientName="Roe^Jane",
        PatientID="MRN4711",
        PatientBirthDate="19611231",
        PatientSex="F",
        StudyInstanceUID="2.25.1",
        StudyDate="20250301",
        SeriesInstanceUID=uid.generate_uid(),
        SeriesNumber=1,
        FrameOfReferenceUID="2.25.2",
        ImageOrientationPatient=decimals(geometry.orientation),
        PixelSpacing=decimals(geometry.pixel_mm),
        SliceThickness=geometry.slice_mm,
    )
    if modality != "MR":
        common.update(item(RescaleSlope=1, RescaleIntercept=0))
    if modality == "PT":
        common.update(_pet_tags(tracer or {}))
    _change(common, changes)
    datasets = []
    for number, (plane, position) in enumerate(zip(stored, geometry.positions(len(stored)), strict=True), start=1):
        dataset = copy.deepcopy(common)
        dataset.ImagePositionPatient, dataset.InstanceNumber = decimals(position), number
        dataset.set_pixel_data(plane if plane.dtype == np.uint16 else plane.astype(np.int16), "MONOCHROME2", 16)
        datasets.append(dataset)
    return datasets


def save(datasets, folder):
    """Under names that say nothing about the order."""
    folder.mkdir(parents=True, exist_ok=True)
    for dataset in datasets:
        dataset.save_as(folder / uid.generate_uid()[-12:], enforce_file_format=True)
    return folder


def save_image(image, modality, folder, slope=1.0, **changes):
    columns = np.reshape(image.GetDirection(), (3, 3)).T
    x, y, z = image.GetSpacing()
    geometry = Geometry(tuple(columns[:2].ravel()), (y, x), image.GetOrigin(), z)
    if slope != 1:
        changes["RescaleSlope"] = slope
    return save(slices(np.rint(sitk.GetArrayFromImage(image) / slope), modality, geometry, **changes), folder)


def enhanced(datasets, units="Bq/ml"):
    """The same slices as one multi-frame file, in reverse order."""
    datasets = datasets[::-1]
    one = copy.deepcopy(datasets[0])
    is_pet = one.Modality == "PT"
    one.SOPClassUID = uid.EnhancedPETImageStorage if is_pet else uid.EnhancedCTImageStorage
    one.set_pixel_data(np.stack([dataset.pixel_array for dataset in datasets]), "MONOCHROME2", 16)
    one.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=one.ImageOrientationPatient)],
            PixelMeasuresSequence=[item(PixelSpacing=one.PixelSpacing, SliceThickness=one.SliceThickness)],
        )
    ]
    one.PerFrameFunctionalGroupsSequence = [_frame_groups(dataset, units if is_pet else None) for dataset in datasets]
    gone = "ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness RescaleSlope RescaleIntercept"
    gone += " Units DecayCorrection CorrectedImage SeriesTime AcquisitionTime ActualFrameDuration FrameReferenceTime"
    _change(one, dict.fromkeys(gone.split()))
    if is_pet:
        one.update(item(AttenuationCorrected="YES", DecayCorrected="YES", DecayCorrectionDateTime="20250301110000"))
    return one


def _frame_groups(dataset, units):
    slope, intercept = dataset.RescaleSlope, dataset.RescaleIntercept
    groups = item(
        PlanePositionSequence=[item(ImagePositionPatient=dataset.ImagePositionPatient)],
        PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=intercept, RescaleType="US")],
    )
    if units:
        groups.FrameContentSequence = [item(FrameAcquisitionDateTime="20250301110000", FrameAcquisitionDuration=2e3)]
        groups.RealWorldValueMappingSequence = [
            item(
                RealWorldValueSlope=float(slope),
                RealWorldValueIntercept=float(intercept),
                MeasurementUnitsCodeSequence=[item(CodeValue=units, CodingSchemeDesignator="UCUM")],
            )
        ]
    return groups


def _pet_tags(changes):
    tracer = item(
        RadiopharmaceuticalStartTime="100000",
        RadiopharmaceuticalStartDateTime="20250301100000",
        RadionuclideTotalDose=DOSE_BQ,
        RadionuclideHalfLife=HALF_LIFE_S,
    )
    _change(tracer, changes)
    return item(
        Units="BQML",
        DecayCorrection="START",
        CorrectedImage=["DECY", "ATTN"],
        PatientWeight=WEIGHT_KG,
        PatientSize=1.75,
        SeriesDate="20250301",
        SeriesTime="110000",
        AcquisitionDate="20250301",
        AcquisitionTime="110000",
        ActualFrameDuration=120_000,
        FrameReferenceTime=60_000,
        RadiopharmaceuticalInformationSequence=[tracer],
    )


def _change(dataset, changes):
    for keyword, value in changes.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
