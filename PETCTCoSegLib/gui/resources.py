"""The files that lie with the module's entry."""

from pathlib import Path

import slicer


def module_file(*parts: str) -> str:
    return Path(slicer.util.modulePath("PETCTCoSeg")).parent.joinpath(*parts).as_posix()


def resource(*parts: str) -> str:
    return module_file("Resources", *parts)
