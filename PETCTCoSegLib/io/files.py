"""NIfTI, NRRD and MetaImage files."""

import gzip
import math
import os
from pathlib import Path

import SimpleITK as sitk

from ..errors import InputError
from .limits import require_voxels


def read_image(path: str | os.PathLike[str]) -> sitk.Image:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        require_voxels((*reader.GetSize(), reader.GetNumberOfComponents()), f"image {path}")
        if reader.HasMetaDataKey("vox_offset"):
            _require_whole_nifti(path, reader)
        return reader.Execute()
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1].split("): ")[-1]
        raise InputError(
            f"Cannot read {path}: it is truncated, damaged, or not NIfTI, NRRD or MetaImage ({cause}). Export it again."
        ) from error


def _require_whole_nifti(path: Path, header: sitk.ImageFileReader) -> None:
    """ITK fills the missing end of a NIfTI file with zeros and reports success."""
    if ".nii" not in path.name.lower():
        raise InputError(f"{path} is an Analyze-style pair, whose left and right are ambiguous. Save it as .nii.")
    voxels = math.prod(int(header.GetMetaData(f"dim[{d + 1}]")) for d in range(int(header.GetMetaData("dim[0]"))))
    expected = int(float(header.GetMetaData("vox_offset"))) + voxels * int(header.GetMetaData("bitpix")) // 8
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        if path.suffix.lower() == ".gz":
            # A whole gzip stream ends with its length; only where that disagrees is it worth unpacking twice.
            file.seek(-4, os.SEEK_END)
            size = int.from_bytes(file.read(), "little")
            if size != expected:
                size = _unpacked_size(path)
    if size < expected:
        raise InputError(f"{path} is truncated: it ends before its last voxel. Copy or export it again.")


def _unpacked_size(path: Path) -> int:
    try:
        with gzip.open(path) as file:
            return file.seek(0, os.SEEK_END)
    except (EOFError, gzip.BadGzipFile):
        return 0


def write_image(image: sitk.Image, path: Path) -> None:
    try:
        sitk.WriteImage(image, path, useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written") from error
    if ".nii" in path.name and not _unpacked_size(path):  # ITK does not notice a full disk
        raise OSError(f"{path.name} could not be written whole")
