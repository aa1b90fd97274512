"""Reports and tables as files."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .errors import InputError
from .followup.comparison import Comparison
from .followup.tables import CHANGE_COLUMNS, change_rows, summary
from .image.filters import single_threaded
from .io.staging import staged_folder
from .io.tables import write_records
from .measure.patient import Measurements
from .measure.tables import LESION_COLUMNS, PATIENT_COLUMNS, lesion_rows, patient_row
from .report.follow_up import follow_up_report
from .report.scan import scan_report

SCAN_FILES = ("report.html", "lesions.csv", "patient.csv")
COMPARISON_FILES = ("report.html", "changes.csv", "comparison.json", "baseline.csv", "follow_up.csv")
# Either kind of report replaces the other whole, or its tables would pass for the new one's.
REPORT_FILES = tuple(dict.fromkeys((*SCAN_FILES, *COMPARISON_FILES)))


@dataclass(frozen=True)
class ReportOptions:
    case: str = ""
    """A label under the heading."""
    identify: bool = False
    """Give the patient's name, ID and birth date, and the scan's date."""
    command: str = ""
    """What was run, for the section on repeating it."""
    notes: Sequence[str] = ()
    """Further warnings."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "case", str(self.case))
        object.__setattr__(self, "notes", (self.notes,) if isinstance(self.notes, str) else tuple(self.notes))
        if not isinstance(self.identify, bool):  # the text "no" would name the patient
            raise InputError(f"identify must be True or False, but is {self.identify!r}.")

    @staticmethod
    def checked(given: object) -> "ReportOptions":
        if not isinstance(given, ReportOptions):
            raise InputError(f"report must be a ReportOptions, but is a {type(given).__name__}.")
        return given

    def noting(self, notes: Iterable[str]) -> "ReportOptions":
        return replace(self, notes=(*self.notes, *notes))


ANONYMOUS = ReportOptions()


def save_report(
    found: Measurements | Comparison,
    folder: str | os.PathLike[str],
    *,
    report: ReportOptions = ANONYMOUS,
    overwrite: bool = False,
    before_publishing: Callable[[], object] = lambda: None,
) -> tuple[Path, ...]:
    """Write the report and its tables, or nothing. Its path comes first. ``before_publishing`` may raise to cancel."""
    if not isinstance(found, Measurements | Comparison):
        raise InputError(f"Give what quantify() or compare() returns, not a {type(found).__name__}.")
    with staged_folder(folder, overwrite, REPORT_FILES) as stage:
        write_report(found, stage, ReportOptions.checked(report))
        before_publishing()
    return tuple(Path(folder, name) for name in (SCAN_FILES if isinstance(found, Measurements) else COMPARISON_FILES))


@single_threaded
def write_report(found: Measurements | Comparison, folder: Path, report: ReportOptions) -> None:
    if isinstance(found, Measurements):
        page = scan_report(found, **vars(report))
        write_records(folder / "lesions.csv", LESION_COLUMNS, lesion_rows(found))
        write_records(folder / "patient.csv", PATIENT_COLUMNS, [patient_row(found)])
    else:
        page = follow_up_report(found, **vars(report))
        write_records(folder / "changes.csv", CHANGE_COLUMNS, change_rows(found))
        write_records(folder / "baseline.csv", LESION_COLUMNS, lesion_rows(found.baseline))
        write_records(folder / "follow_up.csv", LESION_COLUMNS, lesion_rows(found.follow_up))
        (folder / "comparison.json").write_text(json.dumps(summary(found), indent=1), encoding="utf-8")
    (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
