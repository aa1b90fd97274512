"""From a partial mask and a template to the whole organ and its lesions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ...errors import InputError
from ...image.filters import connected_to, single_threaded
from ...image.grid import Grid, Volume, paste, volume_ml
from ...image.resample import in_view, sample, sample_mask
from .fitting import Fit, fit
from .methods import METHODS
from .shapes import Shape
from .weights import delta_from_volumes

# In a shape's units, 0.01 being about 1 mm in human lungs. A shallow gap under the template is misfit, not disease.
_RIND = 0.05
_MISSING_SHARES, _LEAST_LESION_DEPTHS = (0.15, 0.4), (0.12, 0.02)
_LEAST_RADIUS_VOXELS = 4
_MOST_BOX_VOLUME = 120  # two lungs fill a box of about 15


@dataclass(frozen=True, eq=False)
class Organ:
    """Its images are on the grid of the partial mask as it was given, and are made when first asked for."""

    grid: Grid
    crops: dict[str, Volume]
    """The four masks below by name, on one crop of the grid."""
    transform: sitk.Transform
    """Takes a point of the patient to its point of the template, as ``sitk.Resample`` needs it."""
    volume_ml: float
    lesion_volume_ml: float
    warnings: tuple[str, ...]

    @cached_property
    def mask(self) -> sitk.Image:
        """The whole organ: the partial mask and the lesions."""
        return self._image("mask")

    @cached_property
    def lesions(self) -> sitk.Image:
        """The part that was recovered."""
        return self._image("lesions")

    @cached_property
    def partial(self) -> sitk.Image:
        return self._image("partial")

    @cached_property
    def deformed_template(self) -> sitk.Image:
        return self._image("deformed_template")

    def _image(self, name: str) -> sitk.Image:
        return Volume(paste(self.crops[name], self.grid), self.grid).to_image()

    @property
    def diseased_fraction(self) -> float:
        return self.lesion_volume_ml / self.volume_ml


@single_threaded
def recover(partial: Volume, template: Volume, method: str, progress: Callable[[float], None]) -> Organ:
    """Both are boolean and not empty."""
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, but is {method!r}.")
    fitted = fit(_shape(partial, "partial mask"), _shape(template, "template"), method, progress)
    grid, lattice = partial.grid, fitted.depth.grid
    marked = sample_mask(fitted.partial.mask, lattice)
    reached = Volume(fitted.depth.array > 0, lattice).trimmed(1).grid
    crop = grid.crop(grid.box_around(np.vstack([reached.corners(), fitted.partial.mask.grid.corners()]), grid.voxel_mm))
    upright = Volume(np.broadcast_to(False, crop.shape), crop).upright().grid

    def on_patient(values: np.ndarray) -> np.ndarray:
        positive = (sample(Volume(values, lattice), upright) > 0) & in_view(reached, upright)
        return Volume(positive, upright).reoriented(grid.steps).array

    given, deformed = paste(partial, crop), on_patient(fitted.depth.array)
    filling = _filling(fitted.depth.array, marked, lattice.voxel_mm / fitted.partial.size_mm)
    lesions = deformed & on_patient(filling) & ~given
    arrays = {"mask": given | lesions, "lesions": lesions, "partial": given, "deformed_template": deformed}
    crops = {name: Volume(array, crop) for name, array in arrays.items()}
    whole_ml, lesions_ml = volume_ml(crops["mask"]), volume_ml(crops["lesions"])
    warnings = _warnings(fitted, marked, Volume(paste(crops["mask"], grid), grid), lesions_ml / whole_ml)
    return Organ(grid, crops, fitted.transform(), whole_ml, lesions_ml, warnings)


def _shape(mask: Volume, name: str) -> Shape:
    shape = Shape(mask)
    if shape.size_mm < _LEAST_RADIUS_VOXELS * mask.grid.voxel_mm or min(shape.mask.grid.shape) < 3:
        raise InputError(f"The {name} is only a few voxels across, too few to show a shape. Give a whole organ's mask.")
    if np.prod(shape.high - shape.low) > _MOST_BOX_VOLUME:
        raise InputError(f"The {name} has stray voxels far from the organ. Remove its small islands.")
    return shape


def _filling(depth: np.ndarray, marked: np.ndarray, spacing: float) -> np.ndarray:
    """Positive where a gap is disease: deep in the template, or between a deep gap and the surface."""
    # The more of the organ is missing, the likelier it is that a shallow gap is disease too.
    least_depth = float(np.interp(delta_from_volumes(marked, depth), _MISSING_SHARES, _LEAST_LESION_DEPTHS))
    gaps = (depth > min(_RIND, least_depth)) & (marked < 0.5)
    cores = connected_to(gaps, gaps & (depth > least_depth))
    filling = depth - least_depth
    if not cores.any():
        return filling
    to_core = spacing * (ndimage.distance_transform_edt(~cores) - 0.5)
    return np.maximum(filling, np.minimum(depth, _RIND - to_core))


def _warnings(fitted: Fit, marked: np.ndarray, whole: Volume, diseased_fraction: float) -> tuple[str, ...]:
    uncovered = marked[fitted.depth.array < -0.03].sum() / marked.sum()
    stretches = np.linalg.svd(fitted.warp.matrix, compute_uv=False)
    # Each limit lies a little beyond what right pairs of human lungs reach.
    strained = stretches[0] > 1.38 * stretches[-1] or np.sum(fitted.warp.code**2) > 4.5 or fitted.warp.scale < 0.88
    size_ratio = float(np.cbrt(stretches.prod())) * fitted.template.size_mm / fitted.partial.size_mm
    face_mm2 = whole.grid.voxel_mm3 / whole.grid.spacing
    at_edge_mm2 = [
        np.moveaxis(whole.array, axis, 0)[end].sum() * face_mm2[axis] for axis in range(3) for end in (0, -1)
    ]
    checks = (
        (
            uncovered > 0.025 or strained,
            "The template fits poorly, so the result is unreliable. Check that both show the same organ, the same way "
            "up, and that no whole side is missing.",
        ),
        (
            not 0.5 < size_ratio < 2,
            f"The template is {size_ratio:.2g} times as wide as this organ, and was scaled to fit. Check its species "
            "and voxel size.",
        ),
        (diseased_fraction > 0.55, "More than half of the organ is inferred from the template. Check its outline."),
        (
            max(at_edge_mm2) > 0.15 * fitted.partial.size_mm**2,
            "The organ seems to go on beyond the image's edge, where it is not counted. Give an image with a margin.",
        ),
    )
    return tuple(message for failed, message in checks if failed)
