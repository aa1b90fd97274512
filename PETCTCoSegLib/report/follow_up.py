"""The report of two scans."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from ..followup.changes import Change
from ..followup.comparison import Comparison
from ..followup.percist import CATEGORIES
from ..image.grid import Volume
from ..lesion.images import Images
from ..measure.figures import known_keys, readable
from ..measure.overlay import LEAST_VOXELS_ACROSS, contours_of, three_views
from ..measure.patient import Measurements
from .page import Content, document, picture, table, tag, warning_box
from .record import repeat_table, run_facts, scan_facts, transform_text
from .scan import DEFINITIONS, column_head, legend, overview, warnings_of

_TOTALS = ("lesion_count", "tmtv_ml", "total_tlg", "dmax_mm", "highest_max", "highest_peak", "highest_sul_peak")
_COLUMNS = ("pet_volume_ml", "anatomy_volume_ml", "pet_max", "pet_peak", "sul_peak", "tlg")
_PASSED = {True: "met", False: "failed", None: "not checked"}


def follow_up_report(found: Comparison, case: str, identify: bool, command: str, notes: Sequence[str]) -> str:
    scans = found.baseline, found.follow_up
    titles = found.tracers if found.two_tracers else ("Baseline", "Follow-up")
    warnings = [f"{title}. {text}" for title, scan in zip(titles, scans, strict=True) for text in warnings_of(scan)]
    facts = [
        tag("div", tag("h3", title), table((), scan_facts(scan.study, identify, tracer), "facts"))
        for title, scan, tracer in zip(titles, scans, found.tracers, strict=True)
    ]
    alignment = ("Registration", f"{found.registration.summary} {transform_text(found.registration.transform)}")
    return document(
        "PET comparison of two tracers" if found.two_tracers else "PET follow-up report",
        case,
        tag("div", *facts, kind="pair"),
        _verdict(found),
        warning_box([*notes, *found.notes, *warnings]),
        tag("h2", "Overview"),
        tag("div", *map(overview, scans, (f"{title}." for title in titles)), kind="pair"),
        _totals(found, titles),
        tag("h2", "Lesions"),
        _changes(found, titles),
        tag("p", "Where a scan has no contour, its peak is that at the lesion's site. ", DEFINITIONS, kind="quiet"),
        *(() if found.two_tracers else _checks(found)),
        tag("h2", "Each lesion"),
        tag("p", *legend(found.baseline), "Where a scan has no contour, the site is outlined.", kind="quiet"),
        *(_lesion(found, change, titles) for change in found.changes),
        tag("h2", "To repeat this run"),
        table((), [*run_facts(command), alignment], "facts"),
        *(tag("div", tag("h3", title), repeat_table(scan)) for title, scan in zip(titles, scans, strict=True)),
    )


def _verdict(found: Comparison) -> Element:
    if found.two_tracers:
        heading = f"Structural similarity (CW-SSIM): {found.cw_ssim:.2f}"
        text = "1 means the same pattern of uptake, and 0 none shared. Different tracers have no PERCIST category."
    else:
        heading, text = (
            f"PERCIST: {CATEGORIES[found.percist.category]} ({found.percist.category})",
            found.percist.details,
        )
    return tag("section", tag("h2", heading), tag("p", text), kind="verdict")


def _totals(found: Comparison, titles: Sequence[str]) -> Element:
    sides = found.baseline.totals, found.follow_up.totals
    rows = [
        [str(found.describe(key)), *(readable(side[key]) for side in sides), _signed(found.percent(key))]
        for key in known_keys(_TOTALS, sides, found.describe)
    ]
    return table(["", *titles, "Change"], rows)


def _changes(found: Comparison, titles: Sequence[str]) -> Element:
    keys = known_keys(_COLUMNS, [side for one in found.changes for side in (one.before, one.after)], found.describe)

    def cell(change: Change, key: str) -> Element:
        values = " \u2192 ".join(readable(side[key]) or "\u2013" for side in (change.before, change.after))
        return tag("span", values, tag("small", _signed(found.percent(key, change))))

    rows = ([*found.names(one), found.finding(one), *(cell(one, key) for key in keys)] for one in found.changes)
    header = [*titles, "Finding", *(column_head(found.describe(key)) for key in keys)]
    return tag("div", table(header, rows, "figures changes"), kind="wide")


def _signed(percent: float | None) -> str:
    return "" if percent is None else f"{percent:+z.0f}%"


def _checks(found: Comparison) -> list[Content]:
    rows = (
        [check.name, tag("span", _PASSED[check.passed], kind="failed" if check.passed is False else ""), check.detail]
        for check in found.percist.checks
    )
    return [
        tag("h2", "Comparability under PERCIST"),
        table((), rows, "checks"),
        tag("p", "Fasting and blood glucose are not in the images, and are not checked.", kind="quiet"),
    ]


def _lesion(found: Comparison, change: Change, titles: Sequence[str]) -> Element:
    """At one scale, and in one window where the units allow it, so that a response shows."""
    scans = found.baseline, found.follow_up
    sides = list(map(_shown, scans, (change.baseline, change.follow_up), [change.site] * 2, titles))
    black = max(side["pet_max"] or 0 for side in (change.before, change.after)) if found.uptake_compares else None
    width_mm = max(
        max(1.7 * np.ptp(mask.grid.corners(), axis=0).max(), LEAST_VOXELS_ACROSS * mask.grid.voxel_mm)
        for shown in sides
        for masks in shown.values()
        for mask in masks
    )

    def column(scan: Measurements, shown: dict[str, list[Volume]]) -> Element:
        views = {text: three_views(Images.of(scan.study), masks, black, width_mm) for text, masks in shown.items()}
        return tag("div", *(picture(view, f"Three views: {text}", text) for text, view in views.items()))

    heading = " \u2192 ".join(name or "none" for name in found.names(change)) + f": {found.finding(change)}"
    return tag("section", tag("h3", heading), tag("div", *map(column, scans, sides), kind="pair"), kind="lesion")


def _shown(scan: Measurements, indices: Sequence[int], site: Volume | None, title: str) -> dict[str, list[Volume]]:
    if not indices and site is not None:
        return {f"{title}, the same site": [site]}
    return {f"{title}, {scan.names[index]}": contours_of(scan.study, scan.lesions[index]) for index in indices}
