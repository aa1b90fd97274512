"""NIfTI-1, after nifti1.h."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..image.grid import Grid, lps_to_ras
from .deflating import write_gzip

_FIELDS = {
    "sizeof_hdr": ("i4", 0),
    "dim": ("8i2", 40),
    "datatype": ("i2", 70),
    "bitpix": ("i2", 72),
    "pixdim": ("8f4", 76),
    "vox_offset": ("f4", 108),
    "scl_slope": ("f4", 112),
    "scl_inter": ("f4", 116),
    "xyzt_units": ("u1", 123),
    "qform_code": ("i2", 252),
    "sform_code": ("i2", 254),
    "quatern": ("3f4", 256),
    "qoffset": ("3f4", 268),
    "srow": ("(3,4)f4", 280),
    "magic": ("S4", 344),
}
_HEADER = np.dtype(_FIELDS).newbyteorder("<")  # type: ignore[call-overload]
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_MILLIMETRES, _SCANNER = 2, 1


def write_nifti(planes: Iterable[np.ndarray], dtype: np.dtype, grid: Grid, path: Path) -> None:
    """A ``.nii.gz`` file, one slice at a time."""
    from scipy.spatial.transform import Rotation  # slow to import

    if max(grid.shape) >= 2**15:
        raise InputError(f"NIfTI holds at most 32,767 voxels along an axis, and {path.name} has more. Crop the image.")
    steps, origin = lps_to_ras(grid.steps[:, ::-1].T).T, lps_to_ras(grid.origin)
    spacing, handedness = grid.spacing[::-1], np.sign(np.linalg.det(steps))
    header = np.zeros((), _HEADER)
    fields = {
        "sizeof_hdr": _HEADER.itemsize,
        "dim": (3, *grid.shape[::-1], 1, 1, 1, 1),
        "datatype": next(code for code, name in _TYPES.items() if dtype == name),
        "bitpix": 8 * dtype.itemsize,
        "pixdim": (handedness, *spacing, 0, 0, 0, 0),
        "vox_offset": _HEADER.itemsize + 4,
        "scl_slope": 1,
        "xyzt_units": _MILLIMETRES,
        "qform_code": _SCANNER,
        "sform_code": _SCANNER,
        "quatern": Rotation.from_matrix(steps / spacing * (1, 1, handedness)).as_quat(canonical=True)[:3],
        "qoffset": origin,
        "srow": np.column_stack([steps, origin]),
        "magic": b"n+1",
    }
    for name, value in fields.items():
        header[name] = value
    with path.open("wb") as file:
        write_gzip(file, itertools.chain([header.data.tobytes() + bytes(4)], planes))
