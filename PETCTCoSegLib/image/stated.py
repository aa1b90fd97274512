"""What the user states about a PET that is already in SUV, and has no headers."""

from datetime import date, datetime, time, timedelta

from ..errors import InputError
from .uptake import SuvDerivation, SuvInputs, body_mass_kg


def stated_derivation(pet_units: str, stated: SuvInputs | None) -> SuvDerivation | None:
    """No value of the image changes. Weight, height and sex give SUL; dose and times serve to compare two scans."""
    if stated is None or stated == SuvInputs():
        return None
    if pet_units not in ("SUVbw", "SUL"):
        raise InputError(
            "Weight, dose and times give SUV only to a DICOM PET. If this file is already in SUVbw or SUL, "
            "state those units."
        )
    sul_per_suv, problem = None, None
    if stated.weight_kg and stated.height_cm and stated.sex:
        sul_per_suv = body_mass_kg("LBMJAMES128", stated.weight_kg, stated.height_cm, stated.sex) / stated.weight_kg
        if sul_per_suv <= 0:
            raise InputError("This weight and height give no lean body mass. Check them: kilograms and centimetres.")
    else:
        problem = "No SUL: it needs the weight, the height and the sex."
    given = {name: value for name, value in vars(stated).items() if value is not None and "time" not in name}
    return SuvDerivation(
        pet_units,
        steps=tuple(f"{name} {value}, as entered" for name, value in given.items()),
        weight_kg=stated.weight_kg,
        dose_mbq=stated.dose_mbq,
        uptake_min=_minutes_between(stated.injection_time, stated.scan_time),
        sul_per_suv=sul_per_suv,
        sul_problem=problem,
    )


def _minutes_between(start: object, end: object) -> float | None:
    """Without both dates, the end is the next such time of day."""
    if not isinstance(start, datetime | time) or not isinstance(end, datetime | time):
        return None
    if isinstance(start, datetime) and isinstance(end, datetime):
        return (end - start) / timedelta(minutes=1)
    first, last = (datetime.combine(date.min, at.time() if isinstance(at, datetime) else at) for at in (start, end))
    return (last - first) % timedelta(days=1) / timedelta(minutes=1)
