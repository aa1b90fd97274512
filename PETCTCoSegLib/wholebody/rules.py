"""The built-in detector: hot spots, less normal uptake, each contoured by one click."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..image.components import components
from ..image.filters import dilate
from ..image.grid import Grid, Volume, lps_to_ras
from ..image.resample import sample_mask
from ..image.study import Study
from ..lesion.prompts import Click, as_point
from ..lesion.result import Lesion
from ..lesion.several import MAX_LESIONS
from .delineate import contour_at, from_mask
from .hills import Hill, find_hills, one_hill
from .landmarks import Landmarks, Organ
from .normal import NormalUptake
from .options import Progress
from .result import Detection, SetAside
from .tracer import TracerCall

_HOT = 1.5  # times the usual uptake, as in PERCIST
_USUAL_SUV = {"FDG": 2.2, "PSMA": 2.0}
_USUAL_PER_TISSUE = {"FDG": 3.3, "PSMA": 5.0}
_LEAST_ML = 0.25
_LEAST_REMAINDER_ML = 1.0
_NEAR_MM = 30.0
_BENCHMARK_SUV, _BENCHMARK_ML = 4.0, 3.0


def find_lesions(study: Study, landmarks: Landmarks, tracer: TracerCall, progress: Progress) -> Detection:
    usual = _usual_uptake(landmarks, tracer.name)
    hills, set_aside = _hot_spots(landmarks, _HOT * usual)
    normal = NormalUptake(landmarks, tracer.name, usual, hills, lambda hill: _density(study, hill))
    suspects = []
    for hill in hills:
        is_faint = hill.peak < 1.25 * _HOT * usual and hill.volume_ml < 1
        if reason := normal.reason(hill) or ("small and faint" if is_faint else None):
            set_aside.append(_set_aside(reason, hill))
        else:
            suspects.append(hill)
    _require_few(len(suspects))
    organs = [spot.region for spot in set_aside if spot.reason not in ("liver", "small and faint")]
    lesions: list[Lesion] = []
    for number, hill in enumerate(suspects):
        progress(number / len(suspects), "Contouring lesions")
        if not _contour(study, hill, organs, lesions, is_clear=hill.peak > 1.5 * _HOT * usual):
            set_aside.append(_set_aside("no clear outline", hill))
    notes: tuple[str, ...] = ()
    if landmarks.liver is None:
        notes = ("The liver was not found, so normal uptake is recognised less surely. Check both lists.",)
    set_aside.sort(key=lambda spot: -spot.volume_ml)
    return Detection(study, tracer, tuple(lesions), tuple(set_aside), notes=notes)


def preselect(study: Study, landmarks: Landmarks, tracer: TracerCall) -> Detection:
    """Boellaard et al., J Nucl Med 2024;65:1343. Nothing is set aside: likely organs only carry a warning."""
    if study.pet_units != "SUVbw":
        raise InputError(f"The SUV 4 preset needs PET in SUVbw, but its units are {study.pet_units}. State the units.")
    pet = Volume.of(study.pet)
    parts = list(components(Volume(pet.array >= _BENCHMARK_SUV, pet.grid), _BENCHMARK_ML))
    usual = _usual_uptake(landmarks, tracer.name)
    hills, spots = _hot_spots(landmarks, _HOT * usual)
    normal = NormalUptake(landmarks, tracer.name, usual, hills, lambda hill: _density(study, hill))
    spots += [_set_aside(reason, hill) for hill in hills if (reason := normal.reason(hill))]
    lesions = []
    for part in parts:
        lesion = from_mask(study, part)
        if organs := sorted({spot.reason for spot in spots if part.at(lps_to_ras(spot.peak_ras))}):
            lesion = replace(lesion, warnings=(*lesion.warnings, f"It may be normal uptake: {', '.join(organs)}."))
        lesions.append(lesion)
    return Detection(study, tracer, tuple(lesions))


def _require_few(count: int) -> None:
    if count > MAX_LESIONS:
        raise InputError(f"There are {count} hot spots, and the limit is {MAX_LESIONS}. Check the tracer and units.")


def _usual_uptake(landmarks: Landmarks, tracer: str) -> float:
    """With FDG that of the liver. With PSMA the liver is hotter than many lesions, and differs between ligands."""
    body = landmarks.body
    assumed = _USUAL_SUV[tracer] if body.is_suv else _USUAL_PER_TISSUE[tracer] * body.tissue
    if tracer == "FDG" and landmarks.liver is not None:
        # Bounded, since a liver full of tumour would hide every other lesion.
        return float(np.clip(landmarks.liver.uptake, 0.6 * assumed, 1.6 * assumed))
    return assumed


def _hot_spots(landmarks: Landmarks, level: float) -> tuple[list[Hill], list[SetAside]]:
    """Within the brain and the liver, only what stands out from that organ is a spot. The rest is the organ."""
    fine = landmarks.body.fine
    hot = fine.array > level
    organs = []
    for name, organ, contrast in (("brain", landmarks.brain, 1.7), ("liver", landmarks.liver, _HOT)):
        if organ is not None and contrast * organ.uptake > 1.05 * level:
            own = hot & _on_fine_grid(organ, fine.grid) & (fine.array < contrast * organ.uptake)
            hot &= ~own
            if organ.uptake > level and own.any():
                organs.append(_set_aside(name, one_hill(fine, own)))
    return [hill for hill in find_hills(fine, hot) if hill.volume_ml >= _LEAST_ML], organs


def _on_fine_grid(organ: Organ, grid: Grid) -> np.ndarray:
    mask = organ.mask.trimmed(1)
    box = grid.box_around(mask.grid.corners())
    result = np.zeros(grid.shape, bool)
    result[box] = sample_mask(mask, grid.crop(box)) > 0.05
    return result


def _set_aside(reason: str, hill: Hill) -> SetAside:
    return SetAside(reason, as_point(lps_to_ras(hill.peak_lps), "The peak"), hill.peak, hill.mask)


def _density(study: Study, hill: Hill) -> float | None:
    if study.anatomy_kind != "CT":
        return None
    ct = Volume.of(study.anatomy)
    values = ct.array[ct.grid.box_around(study.pet_to_anatomy.TransformPoint(hill.peak_lps.tolist()), 4)]
    return float(np.median(values)) if values.size else None


def _contour(study: Study, hill: Hill, organs: Sequence[Volume], lesions: list[Lesion], is_clear: bool) -> bool:
    """Click on a spot until its core is covered, since one spot can be a chain of nodes. Whether any of it is."""
    left = hill.core
    reach = hill.mask.grid.corners()
    barred = [organ.to_image() for organ in organs if _is_near(organ.grid, reach)]
    while True:
        near = [lesion for lesion in lesions if _is_near(Grid.of(lesion.pet_mask), reach)]
        left = _uncovered(left, near)
        is_whole = len(left.uptake) == len(hill.core.uptake)
        if not is_whole and left.volume_ml < max(_LEAST_REMAINDER_ML, 0.1 * hill.core.volume_ml):
            return True
        try:
            lesion = contour_at(study, Click(as_point(lps_to_ras(left.peak_lps), "The peak")), [*near, *barred])
        except InputError:
            if not (is_clear and is_whole):
                return not is_whole
            lesion = from_mask(study, left.mask, near)
            warning = "It has no clear outline, and was contoured by a threshold."
            lesion = replace(lesion, warnings=(*lesion.warnings, warning))
        # A contour can reach farther than the spot, and into a lesion that was not near it.
        reached = [other for other in lesions if _is_near(Grid.of(other.pet_mask), Grid.of(lesion.pet_mask).corners())]
        if set(reached) - set(near):
            lesion = from_mask(study, Volume.of(lesion.pet_mask), reached, lesion)
        lesions.append(lesion)
        if len(_uncovered(left, [lesion]).uptake) == len(left.uptake):
            return True


def _is_near(grid: Grid, corners_lps: np.ndarray) -> bool:
    return 0 not in grid.crop(grid.box_around(corners_lps, _NEAR_MM)).shape


def _uncovered(hill: Hill, lesions: Sequence[Lesion]) -> Hill:
    """Without the voxels in or beside these lesions."""
    for lesion in lesions:
        mask = Volume.of(lesion.pet_mask).padded(2)
        grown = dilate(mask.array > 0, int(np.ceil(3 / mask.grid.voxel_mm)))
        indices = np.rint(mask.grid.to_index(hill.points_lps)).astype(int)
        within = mask.grid.contains(hill.points_lps)
        hill = hill.part(~(within & grown[tuple(np.clip(indices, 0, np.subtract(grown.shape, 1)).T)]))
    return hill
