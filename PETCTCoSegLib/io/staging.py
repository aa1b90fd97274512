"""Results appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError


@contextmanager
def staged_folder(
    destination: str | os.PathLike[str], overwrite: bool = False, family: Collection[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder, whose files move to ``destination`` once the block has ended without an error.

    ``family`` names all files of this kind of result, so that none of an earlier one is left among the new.
    """
    destination = Path(destination).resolve()
    nearest = next(folder for folder in (destination, *destination.parents) if folder.exists())
    try:
        stage = Path(tempfile.mkdtemp(prefix=".petctcoseg-", dir=nearest))
        try:
            yield stage
            _publish(stage, destination, overwrite, family)
        finally:
            shutil.rmtree(stage)
    except OSError as error:
        raise InputError(f"Cannot write to {destination}: {error.strerror or error}. Choose another folder.") from error


def require_free(destination: str | os.PathLike[str], names: Collection[str]) -> None:
    taken = sorted(name for name in names if Path(destination, name).exists())
    if taken:
        raise InputError(f"{destination} already holds {', '.join(taken)}. Choose another folder, or ask to overwrite.")


def _publish(stage: Path, destination: Path, overwrite: bool, family: Collection[str]) -> None:
    names = {file.name for file in stage.iterdir()}
    if not overwrite:
        require_free(destination, names.union(family))
    destination.mkdir(parents=True, exist_ok=True)
    for name in names:
        (stage / name).replace(destination / name)
    for name in set(family) - names:
        (destination / name).unlink(missing_ok=True)
