"""A whole cohort, resumed where an earlier run stopped."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..io.staging import staged_folder
from ..io.tables import as_text, read_table, write_records
from ..lesion.settings import DEFAULTS, METHODS, Settings, require_choice
from ..measure.tables import LESION_COLUMNS, PATIENT_COLUMNS, Row
from .case import Job, read_record
from .cohort import SUMMARY, read_cohort
from .workers import on_cluster, on_this_machine, usable_cores

_COLUMNS = tuple(dict.fromkeys(("id", "status", *LESION_COLUMNS, *PATIENT_COLUMNS, "notes")))


@dataclass(frozen=True)
class Batch:
    done: tuple[str, ...]
    failed: dict[str, str]
    """The cause, by id."""
    summary: Path


def run_batch(
    cohort: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    method: str = METHODS[0],
    settings: Settings = DEFAULTS,
    pet_units: str | None = None,
    identify: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Callable[[str], None] = lambda _line: None,
) -> Batch:
    """Contour, measure and report each case of a table, into ``folder / id``. A bad case does not stop the rest.

    :param pet_units: For rows that state none.
    :param jobs: How many cases run at once on this machine. By default, one for each core.
    :param scheduler: The address of a Dask scheduler, whose workers see the same paths.
    :param overwrite: Replace the results of cases whose input has changed. Finished cases are never done again.
    """
    require_choice("method", method, METHODS)
    if jobs is not None and (jobs < 1 or scheduler):
        raise InputError("jobs must be 1 or more, and does not apply to a cluster.")
    folder, table = Path(folder).resolve(), read_cohort(Path(cohort), {"pet_units": pet_units} if pet_units else {})
    _prepare(folder, Path(cohort), set(table.cases), overwrite)
    for note in table.notes:
        progress(f"note: {note}")
    problems: dict[str, str | None] = {}

    def settle(name: str, problem: str | None, done: str = "done") -> None:
        problems[name] = problem
        shown = name if name.isprintable() else ascii(name)
        progress(f"[{len(problems)}/{len(table.cases)}] {shown}: {f'FAILED. {problem}' if problem else done}")

    waiting = []
    for name, case in table.cases.items():
        if isinstance(case, str):
            settle(name, case)
            continue
        job = Job(case, folder / name, method, settings, identify, overwrite)
        try:
            if job.is_done():
                settle(name, None, "done earlier")
            else:
                waiting.append(job)
        except (InputError, OSError, UnicodeError) as error:
            settle(name, str(error))
    if (method, settings) != (METHODS[0], DEFAULTS) and not all(job.case.prompts for job in waiting):
        progress("note: The method and its settings apply only to rows with a point. The others are searched.")
    if scheduler:
        outcomes = on_cluster(waiting, scheduler, progress)
    else:
        outcomes = on_this_machine(waiting, jobs or usable_cores())
    for job, problem in outcomes:
        unseen = not problem and read_record(job.folder) is None
        settle(job.case.id, "Its result is not here: the workers must share this disk." if unseen else problem)
    failed = {name: problem for name in table.cases if (problem := problems[name])}
    with staged_folder(folder, overwrite=True) as stage:
        present = {path.name: path for path in folder.iterdir() if not path.is_symlink()}
        rows = (row for name in table.cases for row in _rows(name, present.get(name), failed.get(name)))
        write_records(stage / SUMMARY, _COLUMNS, rows)
    return Batch(tuple(name for name in table.cases if name not in failed), failed, folder / SUMMARY)


def _prepare(folder: Path, cohort: Path, ids: set[str], overwrite: bool) -> None:
    """The summary is written anew on each run, so it must be this cohort's."""
    summary = folder / SUMMARY
    if summary == cohort.resolve():
        raise InputError(f"The table of cases is where the results' {SUMMARY} will go. Rename it.")
    with staged_folder(folder):  # makes the folder, and shows now whether it can be written
        pass
    if summary.exists() and not overwrite and not _lists_only(summary, ids):
        raise InputError(f"{summary} is of other cases. Choose another folder, or ask to overwrite.")


def _lists_only(summary: Path, ids: set[str]) -> bool:
    try:
        lines = read_table(summary, _COLUMNS[:3])[1]
    except InputError:
        return False
    return {line.cells.get("id") for line in lines if line.cells.get("status") != "failed"} <= set(map(as_text, ids))


def _rows(name: str, folder: Path | None, problem: str | None) -> Iterator[Row]:
    """One for each lesion, with the patient's totals. A case without lesions still has one.

    A case that was done once and fails now keeps its figures, marked as outdated.
    """
    record = None
    with suppress(InputError):  # that is the case's problem already
        record = folder and read_record(folder)
    if not record:
        yield {"id": name, "status": "failed", "notes": problem}
        return
    about = {"id": name, "status": "outdated" if problem else "done", "notes": problem or record["notes"]}
    for lesion in record["lesions"] or [{}]:
        yield about | record["patient"] | lesion
