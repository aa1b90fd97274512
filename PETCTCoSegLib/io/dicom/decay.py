"""When the tracer was injected, and to which moment each slice's values refer."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from pydicom import Dataset

from . import tags
from .series import Frame

SIEMENS_DECAY_TIME, GE_SCAN_TIME = 0x00711022, 0x0009100D
_PRIVATE_TIMES = {"SIEMENS": SIEMENS_DECAY_TIME, "GE": GE_SCAN_TIME}
_SAME_MOMENT = timedelta(seconds=2)
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_LONG_HALF_LIFE_S = 41_400
"""From here on, the injection may be days before the scan, and a clock time does not fix it."""
_OFFSET = r"[+-]\d{4}"
_CLOCK = r"(\d\d):?(\d\d)(?::?(\d\d(?:\.\d*)?))?"


class NoSuv(Exception):
    """The headers do not give SUV. The message names the cause."""


def vendor_of(frame: Frame) -> str:
    name = frame.text("Manufacturer").upper()
    return "GE" if re.match(r"GE(\b|MS|HC|_)|GENERAL ELECTRIC", name) else "SIEMENS" if "SIEMENS" in name else name


def decay_correction(frame: Frame) -> str:
    """START, ADMIN or NONE, also for enhanced PET."""
    stated = frame.text("DecayCorrection") or {"YES": "START", "NO": "NONE"}.get(frame.text("DecayCorrected"))
    if stated not in ("START", "ADMIN", "NONE"):
        raise NoSuv(f"{tags.label('DecayCorrection')} is missing or unknown. Export the series again.")
    return stated


def zone_of(series: Sequence[Frame]) -> str:
    """The offset from UTC of the scanner's clock, as stated or else as on the scan's own times; or nothing."""
    first = series[0]
    moments = (
        first.text("DecayCorrectionDateTime"),
        first.text("FrameAcquisitionDateTime", "FrameContentSequence"),
        first.text("AcquisitionDateTime"),
    )
    offsets = (first.text("TimezoneOffsetFromUTC"), *(moment[-5:] for moment in moments))
    return next((offset for offset in offsets if re.fullmatch(_OFFSET, offset)), "")


def reference_times(
    frames: Sequence[Frame], series: Sequence[Frame], half_life_s: float, entered: datetime | time | None
) -> tuple[list[datetime], str]:
    """The moment of each frame's activity, and its source. ``series`` includes the other frames of a dynamic scan."""
    zone = zone_of(series)
    if decay_correction(frames[0]) == "NONE":
        start = min(_acquired(frame, zone) for frame in series)
        shift = timedelta() if entered is None else _nearest_to(start, entered) - start
        source = "each slice's acquisition time" + ("" if entered is None else ", from the start that was entered")
        return [_acquired(frame, zone) + _mean_delay(frame, half_life_s) + shift for frame in frames], source
    if entered is not None:
        day = _day(frames[0].text("SeriesDate")) or _day(frames[0].text("StudyDate"))
        if day is None and not isinstance(entered, datetime):
            raise NoSuv(f"{tags.label('SeriesDate')} is missing. Enter scan_time with its date.")
        begun = datetime.combine(day or date.min, _clock(frames[0].text("SeriesTime")) or time(12))
        return [_nearest_to(begun, entered)] * len(frames), "the time entered"
    stated = _stated_start(series)
    if stated is not None:
        return [stated[0]] * len(frames), stated[1]
    # A mid-frame offset cannot be zero, so a series that has one counts to its frames' starts, as GE's always do.
    to_start = vendor_of(frames[0]) == "GE" or any(frame.number("FrameReferenceTime") == 0 for frame in series)
    return [
        _acquired(frame, zone)
        + (timedelta() if to_start else _mean_delay(frame, half_life_s))
        - _milliseconds(frame.number("FrameReferenceTime"), "FrameReferenceTime", lowest=-1e9)
        for frame in frames
    ], f"the acquisition time less {tags.label('FrameReferenceTime')}"


def injection_time(
    tracer: Dataset, reference: datetime, half_life_s: float, entered: datetime | time | None, zone: str = ""
) -> tuple[datetime, str]:
    if isinstance(entered, datetime):
        return entered, "the time entered"
    full, clock_only = "RadiopharmaceuticalStartDateTime", "RadiopharmaceuticalStartTime"
    stated = _date_time(tags.text(tracer, full), zone)
    if entered is None and stated and -3600 <= (reference - stated).total_seconds() <= 2 * half_life_s:
        return stated, tags.label(full)
    if half_life_s >= _LONG_HALF_LIFE_S:
        raise NoSuv(
            f"{tags.label(full)} is missing or does not fit the scan's date, and with so long a half-life a clock time "
            "is not enough. Enter injection_time with its date."
        )
    if entered is not None:
        clock, source = entered, "the time entered"
    elif stated is not None:
        clock, source = stated.time(), f"the clock time of {tags.label(full)}, whose date does not fit the scan"
    elif (alone := _clock(tags.text(tracer, clock_only))) is not None:
        clock, source = alone, tags.label(clock_only)
    else:
        raise NoSuv(f"{tags.label(full)} and {tags.label(clock_only)} are missing or damaged. Enter injection_time.")
    moment = datetime.combine(reference.date(), clock)
    return (moment - _DAY if moment - reference > _HOUR else moment), source


def _stated_start(series: Sequence[Frame]) -> tuple[datetime, str] | None:
    first = series[0]
    zone = zone_of(series)
    if moment := _date_time(first.text("DecayCorrectionDateTime"), zone):
        return moment, tags.label("DecayCorrectionDateTime")
    if not first.text("DecayCorrection"):
        raise NoSuv(f"{tags.label('DecayCorrectionDateTime')} is missing or damaged. Enter scan_time.")
    private = _PRIVATE_TIMES.get(vendor_of(first))
    if private and (moment := _date_time(first.text(private), zone)):
        return moment, f"the scanner's private tag ({private >> 16:04X},{private & 0xFFFF:04X})"
    moment = _date_and_time(first.text("SeriesDate"), first.text("SeriesTime"))
    if moment and abs(moment - min(_acquired(frame, zone) for frame in series)) <= _SAME_MOMENT:
        return moment, tags.label("SeriesTime")
    return None


def _acquired(frame: Frame, zone: str) -> datetime:
    moment = (
        _date_time(frame.text("FrameAcquisitionDateTime", "FrameContentSequence"), zone)
        or _date_and_time(frame.text("AcquisitionDate"), frame.text("AcquisitionTime"))
        or _date_time(frame.text("AcquisitionDateTime"), zone)
    )
    if moment is None:
        raise NoSuv(
            f"{tags.label('AcquisitionDate')} or {tags.label('AcquisitionTime')} is missing or damaged. "
            + ("Export the series again." if decay_correction(frame) == "NONE" else "Enter scan_time.")
        )
    return moment


def _mean_delay(frame: Frame, half_life_s: float) -> timedelta:
    """From a frame's start to the moment at which the activity equalled its mean over the frame."""
    stated = frame.number("FrameAcquisitionDuration", "FrameContentSequence") or frame.number("ActualFrameDuration")
    rate = math.log(2) / half_life_s
    decay = rate * _milliseconds(stated, "ActualFrameDuration", lowest=0).total_seconds()
    return timedelta(seconds=math.log(decay / -math.expm1(-decay)) / rate)


def _milliseconds(value: float | None, keyword: str, lowest: float) -> timedelta:
    if value is None or not lowest < value < 1e9:
        raise NoSuv(f"{tags.label(keyword)} is missing or damaged. Enter scan_time, or export the series again.")
    return timedelta(milliseconds=value)


def _nearest_to(moment: datetime, entered: datetime | time) -> datetime:
    """A corrected clock time may lie on the other side of midnight."""
    if isinstance(entered, datetime):
        return entered
    shift = datetime.combine(moment.date(), entered) - moment
    return moment + shift - _DAY * round(shift / _DAY)


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text.replace(".", "-"))
    except ValueError:
        return None


def _clock(text: str) -> time | None:
    match = re.fullmatch(_CLOCK, text)
    if not match or int(match[1]) > 23 or int(match[2]) > 59 or float(match[3] or 0) >= 61:
        return None
    return (datetime(2000, 1, 1, int(match[1]), int(match[2])) + timedelta(seconds=float(match[3] or 0))).time()


def _date_and_time(day_text: str, clock_text: str) -> datetime | None:
    day, clock = _day(day_text), _clock(clock_text)
    return None if day is None or clock is None else datetime.combine(day, clock)


def _date_time(text: str, zone: str) -> datetime | None:
    """In the time zone of the header's other times. Where that is not given, it is taken to be this value's own."""
    match = re.fullmatch(rf"(\d{{8}})([\d.]+)({_OFFSET})?", text)
    moment = _date_and_time(match[1], match[2]) if match else None
    if moment and match and match[3] and zone:
        return moment + _offset(zone) - _offset(match[3])
    return moment


def _offset(zone: str) -> timedelta:
    return timedelta(hours=int(zone[:3]), minutes=int(zone[0] + zone[3:]))
