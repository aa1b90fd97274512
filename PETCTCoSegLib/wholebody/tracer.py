"""FDG or PSMA: from the DICOM header, or from the pattern of uptake."""

import math
import os
import re
from dataclasses import dataclass, replace

import numpy as np

from ..image.study import Study
from .body import COARSE_MM
from .landmarks import Landmarks

_NAMES = {
    "FDG": r"fdg|fluor\w*[ -]?de[s]?oxy[ -]?(d-)?glu|fludeoxy",
    "PSMA": r"psma|dcfpyl|dcfbc|piflufolastat|flotufolastat|gozetotide|pylarify|illuccix|locametz|posluma",
}
_SAYS_NOTHING = r"unknown|none|other|n/a|solution|fluorine|18|f|[\W_]"
_F18_HALF_LIFE_S = 6586.0
_REACHES_BRAIN_MM = 170  # of neck and head
_SURE = 1.5  # net votes


@dataclass(frozen=True)
class TracerCall:
    name: str
    """FDG or PSMA."""
    source: str
    """"user", "DICOM header", "uptake pattern" or "classifier"."""
    sure: bool = True
    evidence: str = ""

    def __str__(self) -> str:
        doubt = "" if self.sure else " This is unsure: check it, and state the tracer."
        return f"{self.name}, from the {self.source}{f' ({self.evidence})' if self.evidence else ''}.{doubt}"


def header_names(study: Study, dicom_file: str | os.PathLike[str] | None) -> tuple[str, float | None]:
    """What the header calls the radiopharmaceutical, and its half-life in seconds."""
    if study.pet_slices is None and dicom_file is None:
        return "", None
    from pydicom import dcmread

    from ..io.dicom import tags

    keyword = "RadiopharmaceuticalInformationSequence"
    with tags.parsing("the PET's header"):
        if dicom_file is None:
            header = study.pet_slices.series.frames[0].holder(keyword)
        else:
            header = dcmread(os.fspath(dicom_file), stop_before_pixels=True, force=True)
        item = tags.first_item(header, keyword)
        code = tags.first_item(item, "RadiopharmaceuticalCodeSequence")
        names = dict.fromkeys(filter(None, (tags.text(item, "Radiopharmaceutical"), tags.text(code, "CodeMeaning"))))
        return "; ".join(names), tags.number(item, "RadionuclideHalfLife")


def tracers_in(text: str) -> list[str]:
    return [tracer for tracer, pattern in _NAMES.items() if re.search(pattern, text, re.IGNORECASE)]


def tracer_from(text: str) -> str:
    """FDG, PSMA, or the text itself. Empty if it says no more than fluorine-18, which FDG is too."""
    if len(named := tracers_in(text)) == 1:
        return named[0]
    return text.strip() if re.sub(_SAYS_NOTHING, "", text, flags=re.IGNORECASE) else ""


def with_header(seen: TracerCall, names: str, half_life_s: float | None) -> TracerCall:
    """The header decides where it names one tracer. Consoles fill in FDG by default, so it is checked too."""
    named = tracers_in(names)
    can_be_fdg = not (half_life_s and abs(half_life_s / _F18_HALF_LIFE_S - 1) > 0.05)
    if named == ["PSMA"] or (named == ["FDG"] and can_be_fdg):
        disputed = seen.sure and seen.name != named[0]
        evidence = f"{names}, but the uptake looks like {seen.name}" if disputed else names
        return TracerCall(named[0], "DICOM header", not disputed, evidence)
    if seen.name == "FDG" and not can_be_fdg:
        return replace(seen, sure=False, evidence=f"{seen.evidence}; but the half-life is not that of fluorine-18")
    if names:
        return replace(seen, sure=False, evidence=f"{seen.evidence}; the header says {names}")
    return seen


def from_pattern(landmarks: Landmarks) -> TracerCall:
    """Each organ in view votes. Uptake is taken relative to soft tissue, so the units do not matter."""
    body = landmarks.body
    votes: dict[str, float] = {}  # above 0 for PSMA
    if landmarks.brain is not None:
        votes["the brain is hot"] = -3.5
    elif (glands := _glands_uptake(landmarks)) is not None:
        # Nodes on both sides of the neck look alike, so this weighs less than the liver.
        votes[f"salivary glands at {glands / body.tissue:.0f} times soft tissue"] = 0.6 * _vote(glands / body.tissue, 9)
        if body.is_head.sum() * COARSE_MM > _REACHES_BRAIN_MM:
            votes["the brain is cold"] = 1.0
    if landmarks.liver is not None:
        ratio = landmarks.liver.uptake / body.tissue
        votes[f"liver at {ratio:.0f} times soft tissue"] = _vote(ratio, 6)
    if landmarks.kidneys and landmarks.liver is not None:
        ratio = max(kidney.uptake for kidney in landmarks.kidneys) / body.tissue
        votes[f"kidneys at {ratio:.0f} times soft tissue"] = _vote(ratio, 11)
    if not votes and body.is_suv and body.is_trunk.any():
        votes[f"no telling organ in view; soft tissue at SUV {body.tissue:.2f}"] = 0.2 * _vote(0.5 / body.tissue, 1)
    total = sum(votes.values())
    evidence = ", ".join(votes) or "no telling organ in view"
    return TracerCall("PSMA" if total > 0 else "FDG", "uptake pattern", abs(total) >= _SURE, evidence)


def _vote(ratio: float, dividing_ratio: float) -> float:
    return float(np.clip(2 * math.log2(max(ratio, 1e-3) / dividing_ratio), -2, 2))


def _glands_uptake(landmarks: Landmarks) -> float | None:
    """On the coronal MIP: the hottest pair of spots at one height, one on each side of the head."""
    body = landmarks.body
    if body.is_head.sum() < 6:
        return None
    mip, left = body.coarse.array.max(axis=1)[body.is_head], body.offsets_mm[0][body.is_head, 0]
    sides = [(mip * (np.abs(left - offset_mm) < 35)).max(axis=1) for offset_mm in (-50, 50)]
    return float(np.minimum(*sides).max())
