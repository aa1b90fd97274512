"""NIfTI, NRRD and MetaImage files."""

import gzip
import math
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.grid import Grid, Volume, label_planes
from .limits import require_voxels
from .nifti import write_nifti

_NIFTI_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}


def read_image(path: str | os.PathLike[str]) -> sitk.Image:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        require_voxels((*reader.GetSize(), reader.GetNumberOfComponents()), f"image {path}")
        return _read_nifti(path, reader) if reader.HasMetaDataKey("vox_offset") else reader.Execute()
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1].split("): ")[-1]
        raise InputError(
            f"Cannot read {path}: it is truncated, damaged, or not NIfTI, NRRD or MetaImage ({cause}). Export it again."
        ) from error


def _read_nifti(path: Path, header: sitk.ImageFileReader) -> sitk.Image:
    """ITK turns NaN, and the missing end of a file, into zeros without a word. So it reads only the header."""
    if not path.name.lower().endswith((".nii", ".nii.gz")):
        raise InputError(f"{path} is an Analyze-style pair, whose left and right are ambiguous. Save it as .nii.")
    field = header.GetMetaData
    if header.GetDimension() != 3 or header.GetNumberOfComponents() != 1 or int(field("datatype")) not in _NIFTI_TYPES:
        return header.Execute()  # no scalar volume: the caller says what it is instead
    start, shape = int(float(field("vox_offset"))), header.GetSize()[::-1]
    content = _content(path, start + math.prod(shape) * int(field("bitpix")) // 8)
    order = "<" if content.startswith(b"\x5c\x01") else ">"  # the header begins with its own size, 348
    stored = np.frombuffer(content, order + _NIFTI_TYPES[int(field("datatype"))], offset=start).reshape(shape)
    values = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    slope, intercept = np.frombuffer(content, order + "f4", 2, offset=112)
    if np.isfinite(slope) and slope != 0 and (slope, intercept) != (1, 0):
        values = values * slope + np.nan_to_num(intercept)
    return Volume(values, Grid.of(header)).to_image()


def _content(path: Path, size: int) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(size)
            file.read(1)  # reaching the end makes gzip verify its checksum
    except (EOFError, gzip.BadGzipFile, zlib.error):
        content = b""
    if len(content) < size:
        raise InputError(f"{path} is truncated or damaged: its voxels cannot all be read. Copy or export it again.")
    return content


def write_image(image: sitk.Image, path: Path) -> None:
    """A scalar volume, as ``.nii.gz``. ITK's writer is slower, and does not notice a full disk."""
    volume = Volume.of(image)
    write_nifti(volume.array, volume.array.dtype, volume.grid, path)


def write_labels(masks: Sequence[sitk.Image], grid: Grid, path: Path) -> None:
    """Crops of ``grid`` as labels 1, 2, ... on all of it, as ``.nii.gz``. Where they overlap, the later one counts."""
    write_nifti(label_planes(masks, grid), np.min_scalar_type(len(masks)), grid, path)
