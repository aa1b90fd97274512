"""Results appear whole or not at all.

A new folder appears by one rename. In a folder that exists, files can only be moved one at a time: the earlier ones
all leave before the first new one comes, and a journal lets this run, or the next, take every step back.
"""

import os
import random
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError
from .workspaces import STAGE_PREFIX as STAGE_PREFIX
from .workspaces import abandoned, is_in_use, workspace

_NEW, _EARLIER, _JOURNAL = "new", "earlier", "journal"
_PATIENCE_S = 20


@contextmanager
def staged_folder(
    destination: str | os.PathLike[str], overwrite: bool = False, family: Collection[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder, whose files move to ``destination`` once the block has ended without an error.

    ``family`` names all files of this kind of result, so that none of an earlier one is left among the new.
    """
    destination = Path(destination).resolve()
    try:
        nearest = next((folder for folder in (destination, *destination.parents) if folder.exists()), destination)
        clear_abandoned(nearest)
        if not overwrite:
            require_free(destination, family)
        with workspace(nearest, keep_if=_JOURNAL) as folder:
            stage = folder / _NEW
            stage.mkdir()
            yield stage
            _publish(stage, destination, overwrite, family)
    except OSError as error:
        if is_in_use(destination):
            raise  # the stage around this one names the folder that the user chose
        raise InputError(f"Cannot write to {destination}: {error.strerror or error}. Choose another folder.") from error


def require_free(destination: str | os.PathLike[str], names: Collection[str]) -> None:
    taken = _present(Path(destination), names)
    if taken:
        raise InputError(f"{destination} already holds {', '.join(taken)}. Choose another folder, or ask to overwrite.")


def clear_abandoned(folder: Path) -> None:
    """Remove the stages of killed runs, and put back any result that they were replacing. Live runs keep theirs."""
    for left in abandoned(folder):
        _undo(left)


def _present(folder: Path, names: Collection[str]) -> list[str]:
    return sorted(name for name in names if os.path.lexists(folder / name))


def _publish(stage: Path, destination: Path, overwrite: bool, family: Collection[str]) -> None:
    for path in (*stage.rglob("*"), stage):
        _flush(path)
    if not destination.exists():
        destination.parent.mkdir(parents=True, exist_ok=True)
        try:
            stage.rename(destination)
        except OSError:
            if not destination.is_dir():  # or else another run has just made it
                raise
        else:
            _flush(destination.parent)
            return
    with workspace(destination, keep_if=_JOURNAL) as swap:
        stage.rename(swap / _NEW)
        (swap / _EARLIER).mkdir()
        try:
            _exchange(swap, overwrite, family)
        finally:
            _undo(swap)


def _exchange(swap: Path, overwrite: bool, family: Collection[str]) -> None:
    destination = swap.parent
    names = sorted(file.name for file in (swap / _NEW).iterdir())
    _await_turn(swap, names)
    if not overwrite:
        require_free(destination, {*names, *family})
    for name in _present(destination, {*names, *family}):
        if (destination / name).is_dir() and not (swap / _NEW / name).is_dir():
            raise InputError(f"{destination / name} is a folder, and not an earlier result. Choose another folder.")
        (destination / name).rename(swap / _EARLIER / name)
    for name in names:
        (swap / _NEW / name).rename(destination / name)
    _flush(destination)
    (swap / _JOURNAL).unlink()
    _flush(swap)


def _await_turn(swap: Path, names: list[str]) -> None:
    """Write the journal. A run goes on only if it then sees no other, so two never move files at once."""
    journal, deadline = swap / _JOURNAL, time.monotonic() + _PATIENCE_S
    draft = swap / "draft"  # half a journal would name the wrong files
    draft.write_bytes(b"\0".join(map(os.fsencode, names)))
    _flush(draft)
    while True:
        draft.rename(journal)
        clear_abandoned(swap.parent)
        others = [other for other in swap.parent.glob(f"{STAGE_PREFIX}*") if os.path.lexists(other / _JOURNAL)]
        others.remove(swap)
        if not others:
            break
        journal.rename(draft)
        if time.monotonic() > deadline:
            raise InputError(
                f"Another run is writing to {swap.parent}. If it has died, the files that it was replacing are in "
                f"{others[0] / _EARLIER}: move them back and delete {others[0].name}."
            )
        time.sleep(random.SystemRandom().uniform(0.01, 0.1))
    _flush(swap)


def _undo(swap: Path) -> None:
    """Take back an exchange that did not end. It may itself be cut short, and be run again."""
    if not (swap / _JOURNAL).exists():
        return
    destination = swap.parent
    names = {os.fsdecode(name) for name in (swap / _JOURNAL).read_bytes().split(b"\0")}
    waiting = {file.name for file in (swap / _NEW).iterdir()}
    for file in list(destination.iterdir()):
        if file.name in names - waiting:
            file.rename(swap / _NEW / file.name)
    for file in list((swap / _EARLIER).iterdir()):
        file.rename(destination / file.name)
    (swap / _JOURNAL).unlink()


def _flush(path: Path) -> None:
    """So that a power cut cannot leave a name without its data. Network drives report a lack of room only here."""
    if path.is_file():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        return
    with suppress(OSError):  # Windows and some network drives cannot do this for a folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
