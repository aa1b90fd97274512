"""Results appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError


@contextmanager
def staged_folder(destination: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder, whose files move to ``destination`` once the block has ended without an error."""
    destination = Path(destination).resolve()
    nearest = next(folder for folder in (destination, *destination.parents) if folder.exists())
    try:
        stage = Path(tempfile.mkdtemp(prefix=".petctcoseg-", dir=nearest))
        try:
            yield stage
            _publish(stage, destination, overwrite)
        finally:
            shutil.rmtree(stage)
    except OSError as error:
        raise InputError(f"Cannot write to {destination}: {error.strerror or error}. Choose another folder.") from error


def _publish(stage: Path, destination: Path, overwrite: bool) -> None:
    names = sorted(file.name for file in stage.iterdir())
    taken = [name for name in names if (destination / name).exists()]
    if taken and not overwrite:
        raise InputError(f"{destination} already holds {', '.join(taken)}. Choose another folder, or ask to overwrite.")
    destination.mkdir(parents=True, exist_ok=True)
    for name in names:
        (stage / name).replace(destination / name)
