"""The figures of all lesions of one scan, and their totals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from ..errors import InputError
from ..image.grid import Volume, overlap, paste
from ..image.study import Study
from ..lesion.prompts import Point
from ..lesion.result import Lesion
from .figures import PATIENT_FIGURES, RATIOS, Figure, figure
from .lesion import Figures, measured
from .references import Reference, blood_pool_reference, liver_reference

_MOST_SPREAD = 0.3  # of a reference's mean; noise alone gives 0.1 to 0.2


@dataclass(frozen=True, eq=False)
class Measurements:
    """A figure that cannot be had is ``None``. The tuples have one item for each lesion."""

    study: Study
    lesions: tuple[Lesion, ...]
    names: tuple[str, ...]
    figures: tuple[Figures, ...]
    warnings: tuple[tuple[str, ...], ...]
    totals: Figures
    liver: Reference | None
    blood_pool: Reference | None
    reference_points: dict[str, Point]
    """As given, even for a region that was not used."""
    notes: tuple[str, ...]
    """About the references."""

    def describe(self, key: str) -> Figure:
        """The label and the unit of a figure."""
        return figure(key, self.study.pet_units)

    @property
    def masks(self) -> list[Volume]:
        """The PET contours, on the PET's voxels."""
        return [measured(self.study, lesion).mask for lesion in self.lesions]


def quantify(
    study: Study,
    lesions: Lesion | Iterable[Lesion],
    *,
    liver_ras: Iterable[float] | None = None,
    blood_pool_ras: Iterable[float] | None = None,
    names: Sequence[str] | None = None,
) -> Measurements:
    """Measure each lesion and the patient.

    :param liver_ras: A point in the healthy right lobe, on the PET.
    :param blood_pool_ras: A point in the descending aorta.
    """
    lesions = tuple(lesions) if isinstance(lesions, Iterable) else (lesions,)
    if not isinstance(study, Study) or not all(isinstance(lesion, Lesion) for lesion in lesions):
        raise InputError("Give the study that load() returns, and lesions as segment() or load_lesions() returns them.")
    if names is None:
        names = [lesion.name or f"Lesion {number}" for number, lesion in enumerate(lesions, start=1)]
    names = [names] if isinstance(names, str) else list(names)
    if len(names) != len(lesions):
        raise InputError(f"There are {len(names)} names for {len(lesions)} lesions. Give one for each.")
    pet, each = Volume.of(study.pet), [measured(study, lesion) for lesion in lesions]
    masks = [one.mask for one in each]
    found = {
        "liver": None if liver_ras is None else liver_reference(pet, liver_ras),
        "blood_pool": None if blood_pool_ras is None else blood_pool_reference(pet, blood_pool_ras),
    }
    references, notes = _usable(found, dict(zip(masks, names, strict=True)))
    figures = tuple(one.figures | _ratios(one.figures, references) for one in each)
    return Measurements(
        study,
        lesions,
        tuple(map(str, names)),
        figures,
        tuple((*lesion.warnings, *one.warnings) for lesion, one in zip(lesions, each, strict=True)),
        _totals(pet, masks, figures, references),
        references.get("liver"),
        references.get("blood_pool"),
        {key: reference.center_ras for key, reference in found.items() if reference},
        notes,
    )


def _usable(
    found: dict[str, Reference | None], names: dict[Volume, str]
) -> tuple[dict[str, Reference], tuple[str, ...]]:
    usable, notes = {}, []
    for key, reference in found.items():
        if reference is None:
            continue
        region, title = reference.region, key.replace("_", " ")
        if met := [name for mask, name in names.items() if paste(mask, region.grid)[region.array].any()]:
            notes.append(f"The {title} region reaches into {met[0]}, and is not used. Move it to healthy tissue.")
            continue
        if reference.sd > _MOST_SPREAD * reference.mean:
            notes.append(f"Uptake in the {title} region is uneven, as at an organ's edge. Check its place.")
        usable[key] = reference
    return usable, tuple(notes)


def _ratios(figures: Figures, references: dict[str, Reference]) -> Figures:
    ratios: Figures = {}
    for key in RATIOS:
        of_lesion, below = key.split("_to_")
        region, _, statistic = below.rpartition("_")
        if region in references and (value := figures[f"pet_{of_lesion}"]) is not None:
            ratios[key] = value / getattr(references[region], statistic)
    return ratios


def _totals(pet: Volume, masks: list[Volume], figures: Sequence[Figures], references: dict[str, Reference]) -> Figures:
    present = [one for one in figures if one["pet_volume_ml"]]
    centers = np.reshape([[one[f"center_{axis}_mm"] for axis in "ras"] for one in present], (-1, 3))
    voxels, voxel_ml = _union_of(masks, pet), pet.grid.voxel_mm3 / 1000
    totals: Figures = dict.fromkeys(PATIENT_FIGURES)
    totals |= {
        "lesion_count": len(present),
        "tmtv_ml": len(voxels[0]) * voxel_ml,
        "total_tlg": float(pet.array[voxels].sum(dtype=float)) * voxel_ml,
        "dmax_mm": float(pdist(centers).max(initial=0)) if present else None,
    }
    for key in ("pet_max", "pet_peak", "sul_peak", *RATIOS):
        values = [value for one in present if (value := one[key]) is not None]
        totals[f"highest_{key.removeprefix('pet_')}"] = max(values, default=None)
    for key, reference in references.items():
        totals |= {f"{key}_{statistic}": getattr(reference, statistic) for statistic in ("mean", "sd", "max")}
    return totals


def _union_of(masks: list[Volume], pet: Volume) -> tuple[np.ndarray, ...]:
    """The indices of the PET's voxels that lie in any mask, each once: contours that were edited may overlap."""
    flat = [np.zeros(0, int)]
    for mask in masks:
        box = overlap(mask.grid, pet.grid)[1]
        indices = [index + axis.start for index, axis in zip(np.nonzero(mask.array), box, strict=True)]
        flat.append(np.ravel_multi_index(indices, pet.grid.shape))
    ordered = np.sort(np.concatenate(flat), kind="stable")
    return np.unravel_index(ordered[np.diff(ordered, prepend=-1) > 0], pet.grid.shape)
