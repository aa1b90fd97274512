"""The running Slicer, as the scene package needs it."""

import importlib.metadata
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import slicer
import slicer.packaging
from slicer.i18n import tr as _
from slicer.i18n import translate

from ..errors import InputError
from ..scene import i18n, jobs
from ..scene.contouring import Workspace

ENGINE_REQUIREMENT = "PyMaxflow>=1.3.2 threadpoolctl>=3.1 zlib-ng>=0.5"
EXPORT_REQUIREMENT = "scikit-image>=0.24"


@cache
def workspace() -> Workspace:
    i18n.install(translate)
    slicer.app.connect("aboutToQuit()", close_workspace)
    return Workspace(
        slicer.mrmlScene,
        lambda: require_package(ENGINE_REQUIREMENT),
        lambda: require_package(EXPORT_REQUIREMENT),
        _file_of_instance,
    )


def _file_of_instance(uid: str) -> str:
    database = getattr(slicer, "dicomDatabase", None)  # absent if the DICOM module is disabled
    return database.fileForInstance(uid) if database is not None and database.isOpen else ""


def close_workspace() -> None:
    """Before the widgets that listen to it are destroyed: on quitting, and when the module is reloaded."""
    if workspace.cache_info().currsize:
        jobs.end_all()
        workspace().close()
        workspace.cache_clear()


@cache
def require_package(requirement: str) -> None:
    """Install a package after one question: from wheels only, and leaving Slicer's own numpy as it is."""
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text(f"--only-binary :all:\nnumpy=={importlib.metadata.version('numpy')}\n")
        try:
            slicer.packaging.pip_ensure(requirement, constraints=constraints, requester="PETCTCoSeg")
        except (RuntimeError, subprocess.CalledProcessError) as error:
            message = _("This needs the Python package {package}, which was not installed ({error}). Try again.")
            raise InputError(message.format(package=requirement, error=error)) from error
