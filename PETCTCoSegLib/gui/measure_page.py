"""The page with the figures of the lesions, the reference regions and the report."""

import html
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from ..errors import InputError
from ..measure.figures import readable
from ..measure.patient import Measurements
from ..scene import display, references
from ..scene.measure_session import MeasureSession
from ..scene.measuring import Scan
from .figure_list import FigureList, Row
from .report import ReportControls
from .table_window import TableWindow
from .views import SlicePointers
from .widgets import Deferred, enable_unless, load_ui, show_text

if TYPE_CHECKING:
    from .panel import Panel

_TOTALS = ("lesion_count", "tmtv_ml", "total_tlg", "dmax_mm")
_SEXES = ("", "F", "M", "O")


class MeasurePage:
    def __init__(self, panel: "Panel") -> None:
        self.title = _("Measure")
        self.widget = qt.QWidget()
        self._panel, self._active = panel, False
        self._scan: Scan | None = None
        self.session = session = MeasureSession(panel.session, panel.logic.measuring)
        self.window: TableWindow | None = None
        layout = qt.QVBoxLayout(self.widget)
        self.ui = ui = load_ui("Measure", layout)
        self.report = ReportControls(session.subject, layout)
        layout.addStretch(1)
        self._list = FigureList(ui.figure_table, self._go_to)
        self._pointers = SlicePointers(session)
        self._pointing = False
        self._body: tuple | None = None
        for kind in references.KINDS:
            getattr(ui, f"{kind}_button").connect(
                "clicked(bool)", lambda on, kind=kind: session.aim(kind if on else None)
            )
            getattr(ui, f"{kind}_remove").connect("clicked()", lambda kind=kind: session.remove(kind))
        for field in (ui.weight_field, ui.height_field):
            field.connect("editingFinished()", self._state)
        ui.sex_box.connect("activated(int)", lambda _index: self._state())
        ui.table_button.connect("clicked()", self._show_tables)
        self._update_soon = Deferred(self._update, ui.form)
        for signal in (session.changed, panel.logic.measuring.due):
            signal.connect(self._update_soon)
        session.pet_changed.connect(self._close_tables)

    def set_active(self, active: bool) -> None:
        self._active = active
        self.session.aim(None)

    def _state(self) -> None:
        ui = self.ui
        if self._body is not None and self._body[0] is self._panel.session.pet:
            weight = ui.weight_field.text if ui.weight_field.enabled else ""
            self.session.state_body(weight, ui.height_field.text, _SEXES[ui.sex_box.currentIndex])

    def _go_to(self, index: int) -> None:
        if self._scan and (place := self._panel.lesions.locate(self._scan.lesions[index])):
            display.jump(self._panel.workspace.scene, place.world_ras, pan=True)
            self._panel.views.reading.look_at(place)

    def _show_tables(self) -> None:
        logic, pet = self._panel.logic, self._panel.session.pet
        self.window = self.window or TableWindow()
        self.window.show(logic.table(pet), logic.totals_table(pet))

    def _close_tables(self) -> None:
        """One patient's figures must not stand beside another's images."""
        if self.window:
            self.window.dialog.close()

    def _update(self) -> None:
        ui, session = self.ui, self.session
        if self._pointing != bool(session.aiming):
            self._pointing = bool(session.aiming)
            self._pointers.enable(self._pointing)
        if not self._active and (self._scan is None or self._scan.pet is self._panel.session.pet):
            return
        try:
            scan, reason = session.scan() if self._active else None, ""  # an earlier PET is let go of
        except InputError as error:
            scan, reason = None, str(error)
        found, self._scan = scan.found if scan else None, scan
        show_text(ui.totals_label, _totals(found) if found else "")
        self._list.show(*_lesions(scan) if scan else ([], []))
        self._update_references(found, reason)
        self._update_body(scan)
        notes = (*found.study.notes, *found.notes, _units_note(found)) if found else (reason,)
        show_text(ui.warning_label, "\n".join(filter(None, (session.problem, *notes))))
        enable_unless(ui.table_button, reason)
        self.report.offer(self._panel.session.pet, scan, reason or session.why_not_report())

    def _update_references(self, found: Measurements | None, reason: str) -> None:
        ui, placed = self.ui, references.points_in(self._scan.pet, None) if self._scan else {}
        hints = {"liver": _("Click in the right lobe."), "blood_pool": _("Click in the descending aorta.")}
        for kind in references.KINDS:
            text, region = _("Not used.") if kind in placed else _("Not placed."), found and getattr(found, kind)
            if found and region:
                mean, figures = found.describe("pet_mean"), map(readable, (region.mean, region.sd, region.max))
                text = _("{label} {} ± {}, max {} {unit}").format(*figures, label=mean.label, unit=mean.unit)
            getattr(ui, f"{kind}_label").text = hints[kind] if self.session.aiming == kind else text
            getattr(ui, f"{kind}_button").checked = self.session.aiming == kind
            enable_unless(getattr(ui, f"{kind}_button"), reason)
            enable_unless(getattr(ui, f"{kind}_remove"), "" if kind in placed else _("It is not placed."))
        show_text(ui.ratio_label, _ratios(found) if found else "")

    def _update_body(self, scan: Scan | None) -> None:
        ui, body = self.ui, self.session.body() if scan else None
        ui.body_row.visible = body is not None
        shown, self._body = self._body, (scan.pet, body) if scan and body else None
        if body and shown != self._body:  # only then, or what is being typed would be lost
            stated, weight_kg = body
            fixed = _("The SUV rests on this weight. Correct it under Units.") if weight_kg else ""
            enable_unless(ui.weight_field, fixed)
            for field, value in ((ui.weight_field, weight_kg or stated.weight_kg), (ui.height_field, stated.height_cm)):
                field.text = f"{value:g}" if value else ""
            ui.sex_box.currentIndex = _SEXES.index(stated.sex or "")


def _totals(found: Measurements) -> str:
    def cell(key: str) -> str:
        figure, value = found.describe(key), found.totals[key]
        unit = "" if key == "lesion_count" or value is None else html.escape(figure.unit)
        return f"<td>{figure.label}<br><big><big><b>{readable(value) or '&ndash;'}</b></big></big> {unit}</td>"

    return f"<table width='100%'><tr>{''.join(map(cell, _TOTALS))}</tr></table>"


def _lesions(scan: Scan) -> tuple[list[tuple[str, str]], list[Row]]:
    found = scan.found
    titles = {
        "pet_volume_ml": _("MTV\nmL"),
        "pet_max": found.describe("pet_max").label.replace(" ", "\n"),
        "pet_peak": found.describe("pet_peak").label.replace(" ", "\n"),
        "sul_peak": _("SUL\npeak") if found.study.pet_units != "SUL" else "",
        "tlg": _("TLG\ng") if found.describe("tlg").unit == "g" else _("Total\nuptake"),
        "pet_diameter_mm": _("Diam.\nmm"),
        "max_to_liver_max": _("Max /\nliver"),
        "max_to_blood_pool_max": _("Max /\nblood"),
    }
    keys = [key for key, title in titles.items() if title and any(row[key] is not None for row in found.figures)]
    rows = [
        Row(lesion.id, name, warnings, tuple((readable(figures[key]), "") for key in keys))
        for lesion, name, warnings, figures in zip(
            scan.lesions, found.names, found.warnings, found.figures, strict=True
        )
    ]
    return [(_("Lesion"), ""), *((titles[key], str(found.describe(key))) for key in keys)], rows


def _ratios(found: Measurements) -> str:
    texts = {"liver": _("<b>{ratio}</b> times the liver's"), "blood_pool": _("<b>{ratio}</b> times the blood pool's")}
    ratios = [
        text.format(ratio=readable(ratio))
        for kind, text in texts.items()
        if (ratio := found.totals[f"highest_max_to_{kind}_max"]) is not None
    ]
    return (
        _("For Deauville: the hottest lesion's maximum is {ratios}.").format(ratios=", ".join(ratios)) if ratios else ""
    )


def _units_note(found: Measurements) -> str:
    return "" if found.study.pet_units in ("SUVbw", "SUL") else _("These figures are not in SUV. See Units, above.")
