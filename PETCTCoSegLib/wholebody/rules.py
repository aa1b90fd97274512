"""The built-in detector: hot spots, less normal uptake, each contoured by one click."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..image.components import components
from ..image.grid import Grid, Volume, lps_to_ras
from ..image.resample import sample_mask
from ..image.study import Study
from ..lesion.prompts import as_point
from ..lesion.several import MAX_LESIONS
from .clicker import Clicker
from .delineate import from_mask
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
_BENCHMARK_SUV, _BENCHMARK_ML = 4.0, 3.0


def find_lesions(study: Study, landmarks: Landmarks, tracer: TracerCall, progress: Progress) -> Detection:
    usual = _usual_uptake(landmarks, tracer.name)
    hills, set_aside = _hot_spots(landmarks, _HOT * usual)
    normal = NormalUptake(landmarks, tracer.name, usual, hills, lambda hill: _density(study, hill))
    suspects, others = [], []
    for hill in hills:
        is_faint = hill.peak < 1.25 * _HOT * usual and hill.volume_ml < 1
        if reason := normal.reason(hill) or ("small and faint" if is_faint else None):
            others.append(_set_aside(reason, hill))
        else:
            suspects.append(hill)
    _require_few(len(suspects))
    organs = [spot.region for spot in others if spot.reason != "small and faint"]
    organs += [spot.region for spot in set_aside if spot.reason == "brain"]
    if landmarks.liver is not None:
        organs.append(_plain_liver(landmarks.liver, landmarks.body.fine, suspects))
    set_aside += others
    clicker = Clicker(study, organs)
    for number, hill in enumerate(suspects):
        progress(number / len(suspects), "Contouring lesions")
        if not clicker.cover(hill, is_clear=hill.peak > 1.5 * _HOT * usual):
            set_aside.append(_set_aside("no clear outline", hill))
    notes: tuple[str, ...] = ()
    if landmarks.liver is None:
        notes = ("The liver was not found, so normal uptake is recognised less surely. Check both lists.",)
    set_aside.sort(key=lambda spot: -spot.volume_ml)
    return Detection(study, tracer, tuple(clicker.lesions), tuple(set_aside), notes=notes)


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


def _plain_liver(liver: Organ, fine: Volume, suspects: list[Hill]) -> Volume:
    """What a click in or beside the liver must keep out of, or it may take the whole organ."""
    plain = _on_fine_grid(liver, fine.grid) & (fine.array < 1.2 * liver.uptake)
    for hill in suspects:
        plain[tuple(hill.indices.T)] = False
    return Volume(plain, fine.grid).trimmed()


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
