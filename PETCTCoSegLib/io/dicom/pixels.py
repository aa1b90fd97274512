"""The voxels of a stack of slices."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.datadict import keyword_for_tag
from pydicom.filereader import data_element_generator
from pydicom.pixels import as_pixel_options, get_decoder, pixel_array
from scipy import ndimage

from ...errors import InputError
from ...image.grid import Volume
from ..sources import opener
from . import tags
from .series import Frame, read_dataset
from .stack import Stack

# pydicom needs a further, GPL, package for these. SimpleITK has a decoder built in.
_JPEG = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)


def read_volume(stack: Stack, factors: np.ndarray | None = None) -> sitk.Image:
    """Rescaled values, times each slice's factor if given, on ``stack.grid``. PET is always floating point."""
    with tags.parsing(f"the headers of {stack.series.name}"):
        scales = np.array([rescale_of(frame) for frame in stack.series.frames])
    if factors is not None:
        scales *= factors[:, None]
    whole_numbers = stack.series.modality != "PT" and (scales[:, 0] == 1).all() and (scales[:, 1] % 1 == 0).all()
    size = (*stack.plane_shape[::-1], len(scales))
    image = sitk.Image(size, sitk.sitkInt16 if whole_numbers else sitk.sitkFloat32)
    values = _voxels_of(image)
    for index, stored in _stored_planes(stack):
        slope, intercept = scales[index]
        if slope == 0 and stored.any():  # some scanners do give an empty slice a slope of 0
            raise InputError(f"{tags.label('RescaleSlope')} is 0 in a slice of {stack.series.name}. Export it again.")
        if values.dtype == np.int16 and not _fits_int16(stored, intercept):
            image = sitk.Cast(image, sitk.sitkFloat32)
            values = _voxels_of(image)
        if values.dtype == np.int16:
            np.add(stored, np.int16(intercept), out=values[index], dtype=np.int16, casting="unsafe")
        else:
            values[index] = stored * slope + intercept
    if stack.is_tilted or not stack.is_even:
        return Volume(_regridded(values, stack), stack.grid).to_image()
    origin, spacing, direction = stack.grid.sitk_geometry()
    image.SetOrigin(origin)
    image.SetSpacing(spacing)
    image.SetDirection(direction)
    return image


def rescale_of(frame: Frame) -> tuple[float, float]:
    """Slope and intercept. MONOCHROME1 says only how values are shown, and changes nothing here."""
    if (mapping := frame.value_mapping) is not None:
        slope, intercept = (tags.number(mapping, f"RealWorldValue{name}") for name in ("Slope", "Intercept"))
    else:
        slope, intercept = (
            frame.number(keyword, "PixelValueTransformationSequence")
            for keyword in ("RescaleSlope", "RescaleIntercept")
        )
    if slope is None and intercept is None and frame.text("Modality") == "MR":
        return 1.0, 0.0
    if slope is None or intercept is None or not (0 <= slope < 1e20 and abs(intercept) < 1e20):
        raise InputError(
            f"{tags.label('RescaleSlope')} or {tags.label('RescaleIntercept')} is missing or damaged in the file "
            f"{frame.file.name}. Export the series again."
        )
    return slope, intercept


def _voxels_of(image: sitk.Image) -> np.ndarray:
    """A writable view of a new image that nothing else shares. Filling it spares a copy of the whole scan."""
    interface = sitk.GetArrayViewFromImage(image).__array_interface__
    writable = interface | {"data": (interface["data"][0], False)}
    return np.asarray(SimpleNamespace(image=image, __array_interface__=writable))


def _fits_int16(stored: np.ndarray, intercept: float) -> bool:
    return max(abs(intercept), int(stored.max()) + intercept, -1 - int(stored.min()) - intercept) < 2**15


def _stored_planes(stack: Stack) -> Iterator[tuple[int, np.ndarray]]:
    frames = stack.series.frames
    by_file = sorted(range(len(frames)), key=lambda index: id(frames[index].header))
    with opener() as open_file:
        for file, group in itertools.groupby(by_file, key=lambda index: frames[index].file):
            indices = list(group)
            with tags.parsing(f"the pixels of the file {file.name}"), open_file(file) as stream:
                planes = _decode(stream, frames[indices[0]].header, file.header_end).reshape(-1, *stack.plane_shape)
                if len(planes) != (tags.number(frames[indices[0]].header, "NumberOfFrames") or 1):
                    raise ValueError("more pixels than the header says")
            yield from ((index, planes[frames[index].index or 0]) for index in indices)


def _decode(stream: IO[bytes], header: Dataset, header_end: int) -> np.ndarray:
    syntax = header.file_meta.TransferSyntaxUID
    if syntax in _JPEG:
        return _decode_with_gdcm(read_dataset(stream))
    if syntax.is_transfer_syntax and syntax.is_compressed and not get_decoder(syntax).is_available:
        raise InputError(f"There is no decoder for {syntax.name}. Export the series uncompressed.")
    if syntax not in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian):
        return pixel_array(read_dataset(stream), raw=True)
    stream.seek(header_end)  # parsing the header again would take longer than reading the pixels
    element = next(data_element_generator(stream, bool(header.original_encoding[0]), True))  # type: ignore[arg-type]
    options = as_pixel_options(header, pixel_keyword=keyword_for_tag(element.tag))
    return get_decoder(syntax).as_array(element.value or b"", raw=True, **options)[0]


def _decode_with_gdcm(dataset: Dataset) -> np.ndarray:
    """GDCM rescales and inverts as it sees fit, so it gets the bare pixels, with nothing about the patient."""
    bare = dataset.group_dataset(0x0028)[:0x00280104]
    bare.add(dataset["PixelData"])
    bare.PhotometricInterpretation = "MONOCHROME2"
    multi_frame = (tags.number(dataset, "NumberOfFrames") or 1) > 1
    bare.SOPClassUID = (
        uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage if multi_frame else uid.SecondaryCaptureImageStorage
    )
    bare.SOPInstanceUID = uid.generate_uid()
    bare.ensure_file_meta()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pixels.dcm")
        bare.save_as(path, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))


def _regridded(values: np.ndarray, stack: Stack) -> np.ndarray:
    """Tilted or unevenly spaced slices, interpolated linearly from where each one really is."""
    grid = stack.grid
    places = grid.to_index(stack.positions)
    outside = float(values.min())

    def placed(index: int) -> np.ndarray:
        if not stack.is_tilted:
            return values[index]
        return ndimage.affine_transform(
            values[index], [1, 1], -places[index, 1:], grid.shape[1:], np.float32, 1, "grid-constant", outside
        )

    result = np.empty(grid.shape, values.dtype)
    levels = np.arange(len(values))
    for plane, level in enumerate(levels if stack.is_even else np.interp(range(grid.shape[0]), places[:, 0], levels)):
        below, weight = int(level), float(level) % 1
        mixed = placed(below) if weight < 1e-6 else (1 - weight) * placed(below) + weight * placed(below + 1)
        result[plane] = mixed if values.dtype.kind == "f" else np.rint(mixed)
    return result
