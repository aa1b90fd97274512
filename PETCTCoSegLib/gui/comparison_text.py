"""A comparison as the panel shows it."""

from html import escape

from slicer.i18n import tr as _

from ..followup.changes import Change
from ..followup.comparison import Comparison
from ..followup.percist import CATEGORIES
from ..measure.figures import readable
from ..measure.lesion import Figures, sul_factor
from .figure_list import Row

_MARKS = {True: ("&#10003;", "#2e8b3d"), False: ("&#10007;", "#d03030"), None: ("?", "#b07800")}


def response(found: Comparison) -> str:
    percist = found.percist
    if found.two_tracers:
        heading = _("CW-SSIM {score:.2f}").format(score=found.cw_ssim)
        text = _("How alike the uptake of {} and of {} is: 1 for the same pattern.").format(*found.tracers)
    else:
        heading, text = f"{CATEGORIES[percist.category]} ({percist.category})", percist.reason
        if percist.indicated != percist.category:
            text += " " + _("But for the checks that failed, it would be {category}.").format(
                category=percist.indicated
            )
    totals = "<br>".join(
        escape(_course(found, key, None))
        for key in ("tmtv_ml", "total_tlg")
        if key == "tmtv_ml" or found.uptake_compares
    )
    return f"<big><b>{escape(heading)}</b></big><br>{escape(text)}<p style='margin-top: 6px'>{totals}</p>"


def checks(found: Comparison) -> tuple[str, str]:
    """A title, and the list."""
    each = found.percist.checks
    met, failed, unknown = (sum(check.passed is state for check in each) for state in _MARKS)
    rows = "".join(
        "<tr><td style='color: {1}'><b>{0}</b>&nbsp;</td>".format(*_MARKS[check.passed])
        + f"<td>{escape(check.name)}{escape(check.detail and f': {check.detail}')}</td></tr>"
        for check in each
    )
    title = _("PERCIST checks: {met} met, {failed} failed, {unknown} unknown")
    text = f"<table>{rows}</table><p>{escape(found.registration.summary)}</p>"
    return title.format(met=met, failed=failed, unknown=unknown), text


def notes(found: Comparison) -> list[str]:
    scans = ((_("Baseline"), found.baseline), (_("Follow-up"), found.follow_up))
    failed = [] if found.two_tracers else [check for check in found.percist.checks if check.passed is False]
    return [
        *(_("Not met: {check}. {detail}.").format(check=check.name, detail=check.detail) for check in failed),
        *found.notes,
        *(f"{title}: {note}" for title, scan in scans for note in (*scan.study.notes, *scan.notes)),
    ]


def changes(found: Comparison) -> tuple[list[tuple[str, str]], list[Row]]:
    """Its columns and its rows."""
    peak = "sul_peak" if all(sul_factor(scan.study) for scan in _scans(found)) else "pet_peak"
    titles = {peak: found.describe(peak).label, "pet_volume_ml": _("MTV, mL")}
    columns = [(_("Lesion"), ""), (_("Finding"), "")]
    for key, title in titles.items():
        columns += [(title, str(found.describe(key))), ("%", _("The change, in percent"))]
    rows = []
    for index, change in enumerate(found.changes):
        details = "\n".join(_course(found, key, change) for key in change.before if _is_known(change, key))
        cells = [found.finding(change)]
        for key in titles:
            cells += [_values(change.before, change.after, key), _percent(found.percent(key, change))]
        name = " → ".join(dict.fromkeys(names or _("none") for names in found.names(change)))
        warnings = (
            warning
            for scan, indices in zip(_scans(found), (change.baseline, change.follow_up), strict=True)
            for lesion in indices
            for warning in scan.warnings[lesion]
        )
        rows.append(Row(index, name, tuple(dict.fromkeys(warnings)), tuple((cell, details) for cell in cells)))
    return columns, rows


def _scans(found: Comparison) -> tuple:
    return found.baseline, found.follow_up


def _is_known(change: Change, key: str) -> bool:
    return (change.before[key], change.after[key]) != (None, None)


def _course(found: Comparison, key: str, change: Change | None) -> str:
    before, after = (change.before, change.after) if change else (found.baseline.totals, found.follow_up.totals)
    figure, percent = found.describe(key), _percent(found.percent(key, change))
    return f"{figure.label}: {_values(before, after, key)} {figure.unit}" + (f" ({percent}%)" if percent else "")


def _values(before: Figures, after: Figures, key: str) -> str:
    return " → ".join(readable(figures[key]) or "?" for figures in (before, after))


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:+z.0f}"
