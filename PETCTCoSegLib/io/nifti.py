"""NIfTI-1, after nifti1.h."""

import itertools
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..image.checks import require_one_volume, require_sound
from ..image.grid import Grid, lps_to_ras, ras_to_lps
from .deflating import write_gzip
from .inflating import Inflated
from .layout import UNORIENTED, Damage, Layout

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
_CHANNELS = {32: 2, 128: 3, 1792: 2, 2304: 4}
_MILLIMETRES, _SCANNER, _LAST_SPACE = 2, 1, 5
_MM_PER_UNIT = {0: 1.0, 1: 1e3, _MILLIMETRES: 1.0, 3: 1e-3}
_NIFTI_2_SIZE = 540


def nifti_layout(path: Path, name: str) -> Layout:
    with path.open("rb") as file:
        compressed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        header = _header((Inflated.of_image(file) if compressed else file).read(_HEADER.itemsize), name)
    rank, *sizes = header["dim"].tolist()
    sizes, code = sizes[: min(rank, 3)] + [size or 1 for size in sizes[3:rank]], int(header["datatype"])
    if rank not in range(1, 8) or min(sizes) < 1:
        raise Damage("its size is not positive")
    require_one_volume(sizes[:3], math.prod(sizes[3:]) * _CHANNELS.get(code, 1), name)
    if code not in _TYPES:
        raise Damage("its type of voxel is unknown")
    offset, slope, intercept = (float(header[field]) for field in ("vox_offset", "scl_slope", "scl_inter"))
    if slope == 0 or math.isnan(slope):  # both mean that there is no scaling
        slope, intercept = 1.0, 0.0
    if not (offset >= 0 and offset.is_integer()) or math.isinf(slope) or math.isinf(intercept):
        raise Damage("its offset or its scaling is not a number")
    grid, notes = _geometry(header, tuple(sizes[2::-1]), name)
    return Layout(
        grid,
        np.dtype(_TYPES[code]).newbyteorder(header.dtype["datatype"].byteorder),
        [path],
        "deflate" if compressed else "raw",
        skip=max(int(offset), _HEADER.itemsize + 4),
        slope=slope,
        intercept=0.0 if math.isnan(intercept) else intercept,
        notes=notes,
    )


def _header(start: bytes, name: str) -> np.void:
    if len(start) < _HEADER.itemsize:
        raise EOFError
    for order in "<", ">":
        header = np.frombuffer(start, _HEADER.newbyteorder(order))[0]
        if header["sizeof_hdr"] == _NIFTI_2_SIZE:
            raise InputError(f"The {name} is NIfTI-2. Save it as NIfTI-1 or NRRD.")
        if header["sizeof_hdr"] == _HEADER.itemsize and header["magic"] == b"n+1":
            return header
    raise Damage("it does not begin as one")


def _geometry(header: np.void, shape: tuple[int, ...], name: str) -> tuple[Grid, tuple[str, ...]]:
    """A file can place its voxels twice, by its qform and by its sform. The one in the scanner's space counts."""
    q_space, s_space = int(header["qform_code"]), int(header["sform_code"])
    mm = _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7)
    if mm is None or not all(0 <= space <= _LAST_SPACE for space in (q_space, s_space)):
        raise Damage("its unit of length or its space is unknown")
    spacing = np.abs(header["pixdim"][1:4].astype(float)) * mm

    def grid_of(steps_ras: np.ndarray, origin_ras: np.ndarray) -> Grid:
        return Grid(shape, ras_to_lps(origin_ras) * mm, ras_to_lps(steps_ras.T).T[:, ::-1])

    if not q_space and not s_space:
        return Grid(shape, np.zeros(3), np.diag(spacing)[:, ::-1]), (UNORIENTED,)
    by_qform = grid_of(_rotation(header) * spacing, header["qoffset"])
    by_sform = grid_of(header["srow"][:, :3].astype(float) * mm, header["srow"][:, 3])
    agree = bool(q_space and s_space) and _agree(by_qform, by_sform)
    two_spaces = bool(q_space and s_space) and not agree
    notes = ("is placed in two different spaces by its qform and its sform. The {} was used.",) * two_spaces
    if not s_space or (two_spaces and s_space not in (_SCANNER, q_space)):
        if not (header["pixdim"][1:4] > 0).all():
            raise Damage("its voxel size is not positive")
        return by_qform, tuple(note.format("qform") for note in notes)
    require_sound(by_sform, name)
    if two_spaces and q_space == s_space:
        raise Damage("its qform and its sform place it differently in one space")
    if not np.allclose(by_sform.spacing[::-1], spacing, rtol=1e-3, atol=0):
        raise Damage("its sform and its pixdim give different voxel sizes")
    steps = by_sform.steps / by_sform.spacing * spacing[::-1]  # pixdim has them without a rotation's rounding
    return Grid(shape, by_sform.origin, steps), tuple(note.format("sform") for note in notes)


def _rotation(header: np.void) -> np.ndarray:
    """The qform's axes; NaN if its quaternion is no rotation."""
    vector = header["quatern"].astype(float)
    rest = 1 - vector @ vector
    if not rest > -1e-4:
        return np.full((3, 3), np.nan)
    if rest < 1e-7:  # a half turn, but for rounding
        rest, vector = 0.0, vector / np.linalg.norm(vector)
    cross = np.cross(np.eye(3), vector)
    rotation = np.eye(3) + 2 * math.sqrt(rest) * cross + 2 * cross @ cross
    return rotation * (1, 1, -1 if header["pixdim"][0] < 0 else 1)


def _agree(a: Grid, b: Grid) -> bool:
    """Near a half turn, a quaternion in single precision is good only to a tenth of a degree."""
    return bool(
        (np.linalg.norm(a.steps - b.steps, axis=0) <= 3e-3 * a.spacing).all()
        and np.linalg.norm(a.origin - b.origin) <= 0.05 * a.spacing.min()
    )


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
