"""One case's work, and the record by which a later run knows that it is done."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .. import detecting, outputs
from ..errors import InputError
from ..io.sources import list_files
from ..io.staging import clear_abandoned, require_free, staged_folder
from ..lesion.settings import Settings
from ..lesion.several import segment_all
from ..loading import load
from ..measure.patient import quantify
from ..measure.tables import lesion_rows, patient_row
from ..reporting import ReportOptions
from ..version import __version__
from .cohort import Case

RECORD = "case.json"
_FORMAT_VERSION = 1
_FIELDS = {"digest": str, "files": list, "notes": str, "patient": dict, "lesions": list}
_FILES = (*detecting.FILES, RECORD)
_ASK_TO_OVERWRITE = "Choose another folder, or ask to overwrite."


@dataclass(frozen=True, repr=False)  # Dask logs the arguments of a task that fails, and paths may hold a name
class Job:
    case: Case
    folder: Path
    method: str
    settings: Settings
    identify: bool
    overwrite: bool

    def digest(self) -> str:
        """Changes with the request, the software and the input files. It does not give away their paths."""
        how = (self.method, self.settings) if self.case.prompts else ()
        request = replace(self.case, pet=Path(), anatomy=None), how, self.identify
        files = [_sizes_and_times(path) for path in (self.case.pet, self.case.anatomy) if path]
        return hashlib.sha256(repr((__version__, request, files)).encode()).hexdigest()

    def is_done(self) -> bool:
        """Raises if the folder holds something else that must not be replaced."""
        if self.folder.is_symlink():
            raise InputError("Its folder is a link, which may lead outside the results. Remove the link.")
        clear_abandoned(self.folder)
        record = read_record(self.folder)
        if record is None:
            require_free(self.folder, () if self.overwrite else _FILES)
            return False
        if record["digest"] == self.digest() and all((self.folder / name).exists() for name in record["files"]):
            return True
        if not self.overwrite:
            raise InputError(f"Its folder holds a result of other input, or a part of one. {_ASK_TO_OVERWRITE}")
        return False


def read_record(folder: Path) -> dict[str, Any] | None:
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        if not isinstance(record, dict) or not all(isinstance(record.get(key), kind) for key, kind in _FIELDS.items()):
            raise ValueError("it is no record of a case")
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read its {RECORD}. Delete its folder, or choose another.") from error
    return record


def attempt(job: Job) -> str | None:
    """Returns why the case failed, if it did."""
    try:
        _run(job)
    except InputError as error:
        with suppress(InputError):
            if job.is_done():  # by another batch, meanwhile
                return None
        return " ".join(str(error).split())
    return None


def _run(job: Job) -> None:
    case, digest = job.case, job.digest()
    study = load(case.pet, case.anatomy, **case.load_options)
    found = None if case.prompts else detecting.detect(study)
    lesions = found.lesions if found else segment_all(study, case.prompts, method=job.method, settings=job.settings)
    measured = quantify(study, lesions, liver_ras=case.liver_ras, blood_pool_ras=case.blood_pool_ras)
    report = ReportOptions(case.id, job.identify, "petctcoseg batch TABLE --out DIR")
    with staged_folder(job.folder, job.overwrite, _FILES) as stage:
        if found is None:
            warnings = outputs.write_results(measured, stage, report)
        else:
            warnings = (*found.notes, *detecting.write_detection(found, measured, stage, report))
        record = {
            "format_version": _FORMAT_VERSION,
            "digest": digest,
            "files": sorted(file.name for file in stage.iterdir()),
            "notes": " ".join((*study.notes, *warnings)),
            "patient": patient_row(measured),
            "lesions": lesion_rows(measured),
        }
        (stage / RECORD).write_text(json.dumps(record, indent=1), encoding="utf-8")


def _sizes_and_times(path: Path) -> list[tuple[int, int]]:
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path: it is relative to the table.")
    paths = {file.path for file in list_files(path)} if path.is_dir() else {path}
    return sorted((status.st_size, int(status.st_mtime)) for status in map(Path.stat, paths))
