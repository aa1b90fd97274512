"""SUVbw and SUL from PET headers, after the IBSI manual (Vácha et al., oncoray/suv_computation)."""

import dataclasses
import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time
from typing import cast

import numpy as np
from pydicom import Dataset

from ...errors import InputError
from ...image.uptake import MASS_FORMULAS, PLAUSIBLE, SuvDerivation, SuvInputs, body_mass_kg, body_surface_cm2
from . import decay, tags
from .decay import NoSuv
from .series import Frame, Series

PHILIPS_SUV_FACTOR, PHILIPS_ACTIVITY_FACTOR = 0x70531000, 0x70531009
_UNITS_OF_CODE = {
    "Bq/ml": ("BQML", ""),
    "{SUVbw}g/ml": ("GML", "BW"),
    "{SUVlbm}g/ml": ("GML", "LBM"),
    "{SUVlbm(James128)}g/ml": ("GML", "LBMJAMES128"),
    "{SUVlbm(Janma)}g/ml": ("GML", "LBMJANMA"),
    "{SUVibw}g/ml": ("GML", "IBW"),
    "{SUVbsa}cm2/ml": ("CM2ML", "BSA"),
}
_CODES = {
    spelling.lower(): units
    for code, units in _UNITS_OF_CODE.items()
    for spelling in (code, "".join(reversed(code.replace("}", "}|").split("|"))))  # the annotation may come last
}
_MOST_HALF_LIVES = 10


def derive_suv(series: Series, entered: SuvInputs | None = None, whole: Series | None = None) -> SuvDerivation:
    """The factor for each of ``series.frames``. If those are one frame of a dynamic scan, ``whole`` is all of it."""
    with tags.parsing(f"the headers of {series.name}"):
        reading = _Reading(series.frames, (whole or series).frames, entered or SuvInputs())
        result = SuvDerivation(_unit_name(*_units(series.frames[0])))
        try:
            if not series.attenuation_corrected:
                raise NoSuv(
                    f"{tags.label('CorrectedImage')} does not list attenuation correction. Use the corrected series."
                )
            result = dataclasses.replace(result, factors=np.broadcast_to(_factors(reading), len(series.frames)))
        except NoSuv as cause:
            result = dataclasses.replace(result, problem=f"No SUV: {cause}")
        steps, warnings = tuple(reading.steps), tuple(reading.warnings)
        try:
            result = dataclasses.replace(result, sul_per_suv=reading.mass_kg("LBMJAMES128") / reading.weight_kg())
        except NoSuv as cause:
            result = dataclasses.replace(result, sul_problem=f"No SUL: {cause}")
        if result.factors is not None and "uptake_min" not in reading.used:
            reading.note_dose_and_uptake_time()
        return dataclasses.replace(
            result,
            steps=steps,
            warnings=warnings,
            weight_kg=reading.used.get("weight_kg"),
            dose_mbq=reading.used.get("dose_mbq"),
            uptake_min=reading.used.get("uptake_min"),
        )


class _Reading:
    """Gives each value from what was entered or else from the headers, and keeps a record."""

    def __init__(self, frames: Sequence[Frame], series: Sequence[Frame], entered: SuvInputs) -> None:
        self.frames, self.series, self.entered = frames, series, entered
        self.steps: dict[str, None] = {}
        self.warnings: dict[str, None] = {}
        self.used: dict[str, float] = {}
        headers = {id(frame.header): frame for frame in frames}.values()
        sequence = "RadiopharmaceuticalInformationSequence"
        self.tracers = [tags.first_item(frame.holder(sequence), sequence) for frame in headers]

    def record(self, step: str, warn: bool = False) -> None:
        self.steps[step] = None
        if warn:
            self.warnings[step] = None

    def weight_kg(self) -> float:
        return self._value("weight_kg", "PatientWeight", "kg", (1, "kg"), 1000, (1e-3, "g"))

    def height_cm(self) -> float:
        return self._value("height_cm", "PatientSize", "cm", (100, "m"), 3, (1, "cm"), usual="m")

    def mass_kg(self, formula: str) -> float:
        sex = self.entered.sex or self.frames[0].text("PatientSex")
        if sex not in ("M", "F", "O"):
            raise NoSuv(f"{tags.label('PatientSex')} is missing. Enter sex.")
        mass = body_mass_kg(formula, self.weight_kg(), self.height_cm(), sex)
        if mass <= 0:
            raise NoSuv(f"The formula {formula} gives no mass for this weight and height. Check them.")
        self.record(f"Body mass by {formula}: {mass:.2f} kg.")
        return mass

    def dose_bq(self) -> np.ndarray:
        """What is left of the injected activity at the moment that each slice's values refer to."""
        dose = 1e6 * self._value("dose_mbq", "RadionuclideTotalDose", "MBq", (1, "MBq"), 1e4, (1e-6, "Bq"), usual="Bq")
        self.require_uniform("DecayCorrection", [frame.text("DecayCorrection") for frame in self.frames])
        if decay.decay_correction(self.frames[0]) == "ADMIN":
            self.record("The scanner corrected decay to the time of injection.")
            if self.entered.injection_time or self.entered.scan_time or self.entered.half_life_s:
                return dose * self._decay_left_by_scanner()
            return np.array([dose])
        return dose * self._decay()

    def note_dose_and_uptake_time(self) -> None:
        """Where the SUV did not need them. They still tell whether two scans compare."""
        for read in (self.dose_bq, self._decay):
            with suppress(InputError), tags.parsing("the dose and the times"), suppress(NoSuv):
                read()

    def require_uniform(self, keyword: str, values: Sequence[object]) -> None:
        if len(set(map(str, values))) > 1:
            raise NoSuv(f"The slices differ in {tags.label(keyword)}. Enter the value, or export the series again.")

    def _decay(self) -> np.ndarray:
        half_life = self._value("half_life_s", "RadionuclideHalfLife", "s", (1, "s"))
        injected, scanned = cast(
            tuple[datetime | time | None, ...], (self.entered.injection_time, self.entered.scan_time)
        )
        for keyword in () if injected else ("RadiopharmaceuticalStartDateTime", "RadiopharmaceuticalStartTime"):
            self.require_uniform(keyword, [tags.text(tracer, keyword) for tracer in self.tracers])
        moments, scan_source = decay.reference_times(self.frames, self.series, half_life, scanned)
        zone = decay.zone_of(self.series)
        injection, source = decay.injection_time(self.tracers[0], min(moments), half_life, injected, zone)
        uptake_s = np.array([(moment - injection).total_seconds() for moment in moments])
        # A dynamic scan is started just before the injection.
        dynamic = len(self.series) > len(self.frames) or self.frames[0].text("SeriesType").startswith("DYNAMIC")
        if uptake_s.min() < (-3600 if dynamic else 0):
            raise NoSuv(
                f"The injection time, from {source}, is {-uptake_s.min() / 60:.0f} min after the scan. "
                "Enter injection_time or scan_time."
            )
        if uptake_s.max() > _MOST_HALF_LIVES * half_life:
            raise NoSuv(
                f"The injection time, from {source}, is over {_MOST_HALF_LIVES} half-lives before the scan, or else "
                "after it. Enter injection_time or scan_time."
            )
        self.used["uptake_min"] = float(uptake_s.min() / 60)
        self.record(
            f"Uptake time {uptake_s.min() / 60:.1f} min: from {source} to {scan_source}.",
            warn=uptake_s.min() > 2 * half_life or "does not fit" in source,
        )
        return np.exp2(-uptake_s / half_life)

    def _decay_left_by_scanner(self) -> np.ndarray:
        """The scanner used the header's times to go back to the injection. This is the error in that."""
        stated = _Reading(self.frames, self.series, SuvInputs())
        return self._decay() / stated._decay()

    def _value(
        self,
        name: str,
        keyword: str,
        unit: str,
        small: tuple[float, str],
        limit: float = math.inf,
        large: tuple[float, str] = (1, ""),
        usual: str | None = None,
    ) -> float:
        """A header's number is scaled by ``small`` if below ``limit``, else by ``large``: each with its unit."""
        value, source, unusual = getattr(self.entered, name), "as entered", False
        if value is None:
            holders: list[Dataset] = self.tracers if "Radio" in keyword else [frame.header for frame in self.frames]
            stated = [tags.number(holder, keyword) for holder in holders]
            self.require_uniform(keyword, stated)
            if stated[0] is None or not stated[0] > 0:
                raise NoSuv(
                    f"{tags.label(keyword)} is {'missing' if stated[0] is None else 'not positive'}. Enter {name}."
                )
            scale, read_as = small if stated[0] < limit else large
            value, unusual = stated[0] * scale, read_as != (usual or unit)
            source = f"from {tags.label(keyword)}" + (f", whose {stated[0]:g} was read as {read_as}" if unusual else "")
            if not PLAUSIBLE[name][0] <= value <= PLAUSIBLE[name][1]:
                raise NoSuv(f"{tags.label(keyword)} gives {value:g} {unit}, which is implausible. Enter {name}.")
        self.used[name] = value
        self.record(f"{name.rsplit('_', 1)[0].replace('_', '-').capitalize()} {value:g} {unit}, {source}.", unusual)
        return float(value)


def _factors(reading: _Reading) -> np.ndarray:
    reading.require_uniform("Units", [_units(frame) for frame in reading.frames])
    units, suv_type = _units(reading.frames[0])
    reading.record(f"The scanner's values are in {_unit_name(units, suv_type)}.")
    to_bq_ml = np.ones(1) if units == "BQML" else None
    if units == "CNTS" and (to_bq_ml := _philips_factors(reading, PHILIPS_ACTIVITY_FACTOR)) is not None:
        reading.record("Philips's private tag (7053,1009) turns them into Bq/mL.")
    if to_bq_ml is not None:
        return to_bq_ml * 1000 * reading.weight_kg() / reading.dose_bq()
    # The scanner has already divided by the dose. It used the header's values, whatever was entered since.
    header = reading.frames[0].header
    keywords = {"weight_kg": "PatientWeight", "height_cm": "PatientSize"}
    gaps = {name: getattr(reading.entered, name) for name, key in keywords.items() if not tags.number(header, key)}
    sex = None if tags.text(header, "PatientSex") else reading.entered.sex
    scanner = _Reading(reading.frames, reading.series, SuvInputs(**gaps, sex=sex))
    factors = _as_the_scanner_meant(scanner, units, suv_type)
    reading.steps |= scanner.steps
    reading.warnings |= scanner.warnings
    return factors * _correction(reading, scanner)


def _as_the_scanner_meant(scanner: _Reading, units: str, suv_type: str) -> np.ndarray:
    if units == "GML" and suv_type in ("", "BW"):
        return np.ones(1)
    if units == "GML" and suv_type in MASS_FORMULAS:
        return np.array([scanner.weight_kg() / scanner.mass_kg(suv_type)])
    if units == "GML":
        raise NoSuv(f"{tags.label('SUVType')} is {suv_type!r}, which is unknown. Export the series in Bq/mL.")
    if units == "CM2ML":
        return np.array([1000 * scanner.weight_kg() / body_surface_cm2(scanner.weight_kg(), scanner.height_cm())])
    if units != "CNTS":
        raise NoSuv(f"{tags.label('Units')} is {repr(units) if units else 'missing'}. Export the series in Bq/mL.")
    factors = _philips_factors(scanner, PHILIPS_SUV_FACTOR)
    if factors is None or decay.decay_correction(scanner.frames[0]) == "NONE":
        raise NoSuv(
            f"{tags.label('Units')} is CNTS, with neither Philips's factor (7053,1009) nor, on a decay-corrected "
            "image, (7053,1000). Export the series in Bq/mL."
        )
    scanner.record("Philips's private tag (7053,1000) turns them into SUVbw.")
    return factors


def _correction(reading: _Reading, scanner: _Reading) -> np.ndarray:
    entered, ratio = reading.entered, np.ones(1)
    try:
        if entered.weight_kg:
            ratio = ratio * reading.weight_kg() / scanner.weight_kg()
        if entered.dose_mbq or entered.half_life_s or entered.injection_time or entered.scan_time:
            ratio = ratio * scanner.dose_bq() / reading.dose_bq()
    except NoSuv as cause:
        raise InputError(
            f"The scanner has already scaled this series, and the correction cannot be applied to it. "
            f"Leave it out, or export the series in Bq/mL. ({cause})"
        ) from cause
    return ratio


def _philips_factors(reading: _Reading, tag: int) -> np.ndarray | None:
    """Group 7053 is Philips's only if its creator says so, or says nothing."""
    first = reading.frames[0]
    owner = first.text(0x70530010) or first.text("Manufacturer") or "Philips"
    factors = np.array([frame.number(tag) or 0 for frame in reading.frames])
    return factors if "PHILIPS" in owner.upper() and (factors > 0).all() else None


def _units(frame: Frame) -> tuple[str, str]:
    """Units (0054,1001) and SUV Type (0054,1006), or what an enhanced frame has in their place."""
    if (mapping := frame.value_mapping) is not None:
        code = tags.first_item(mapping, "MeasurementUnitsCodeSequence")
        name = tags.text(code, "CodeValue") or tags.text(code, "LongCodeValue")
        return _CODES.get(name.lower(), (_code(name), ""))
    rescale_type = frame.text("RescaleType", "PixelValueTransformationSequence") if frame.groups else ""
    return _code(frame.text("Units") or rescale_type), _code(frame.text("SUVType"))


def _code(text: str) -> str:
    """Messages quote these, and a damaged length makes a value run into others."""
    return text if len(text) <= 32 and text.isprintable() else "damaged"


def _unit_name(units: str, suv_type: str) -> str:
    """A series in g/mL is not called SUVbw here: that name is kept for values that passed every check."""
    names = {"BQML": "Bq/mL", "GML": f"g/mL ({suv_type or 'BW'})", "CM2ML": "cm2/mL", "CNTS": "counts"}
    return names.get(units, "proportional to counts" if units == "PROPCNTS" else "unknown")
