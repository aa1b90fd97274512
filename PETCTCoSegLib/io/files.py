"""NIfTI, NRRD and MetaImage files.

The headers are read here, and not by ITK, whose readers ignore the units of length in NRRD and MetaImage, set a sheared
NIfTI upright, and pass off damaged data as whole.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..image.checks import require_sound
from ..image.grid import Grid, Volume, label_planes
from . import limits
from .layout import Damage, Layout, read_voxels
from .metaimage import metaimage_layout
from .nifti import nifti_layout, write_nifti
from .nrrd import nrrd_layout


def read_image(path: str | os.PathLike[str]) -> sitk.Image:
    """One scalar volume."""
    return read_laid_out(path, layout_of(path))


def layout_of(path: str | os.PathLike[str]) -> Layout:
    """The checked header. No voxels are read."""
    path, name = Path(path), f"image {path}"
    with _reading(path):
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path.")
        if path.name.lower().removesuffix(".gz").endswith((".hdr", ".img")):
            raise InputError(f"{path} is an Analyze-style pair, whose left and right are ambiguous. Save it as .nii.")
        with path.open("rb") as file:
            is_nrrd = file.read(4) == b"NRRD"
        parse = (
            nrrd_layout if is_nrrd else metaimage_layout if path.suffix.lower() in (".mha", ".mhd") else nifti_layout
        )
        layout = parse(path, name)
        limits.require_voxels(layout.grid.shape, name)
        require_sound(layout.grid, name)
    return layout


def read_laid_out(path: str | os.PathLike[str], layout: Layout) -> sitk.Image:
    with limits.enough_memory(f"read {path}"), _reading(Path(path)):
        return read_voxels(layout)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # a damaged header can hold any number, and is refused once it has been read
            yield
    except InputError:
        raise
    except (Damage, EOFError, OverflowError, ValueError) as error:
        cause = error if isinstance(error, Damage) else "its header or its voxels cannot all be read"
        raise InputError(
            f"Cannot read {path}: it is truncated, damaged, or not NIfTI, NRRD or MetaImage ({cause}). Export it again."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions, or copy it again.") from None


def write_image(image: sitk.Image, path: Path) -> None:
    """A scalar volume, as ``.nii.gz``. ITK's writer does not notice a full disk."""
    volume = Volume.of(image)
    write_nifti(volume.array, volume.array.dtype, volume.grid, path)


def write_labels(masks: Sequence[sitk.Image], grid: Grid, path: Path) -> None:
    """Crops of ``grid`` as labels 1, 2, ... on all of it, as ``.nii.gz``. Where they overlap, the later one counts."""
    write_nifti(label_planes(masks, grid), np.min_scalar_type(len(masks)), grid, path)
