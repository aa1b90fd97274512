import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]


def files_under(folder):
    found = {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}
    return {path for path in found if "__pycache__" not in path.parts and path.suffix != ".pyc"}


def test_cmake_installs_every_file_of_the_library_and_the_module(tmp_path):
    """Through Slicer's own macros where Slicer_DIR names a build tree, and into a plain folder otherwise."""
    slicer_dir = os.environ.get("Slicer_DIR")  # noqa: SIM112 (CMake's spelling)
    option = f"-DSlicer_DIR={slicer_dir}" if slicer_dir else "-DPETCTCoSeg_WITHOUT_SLICER=ON"
    build, prefix = tmp_path / "build", tmp_path / "installed"
    for arguments in (["-S", ROOT, "-B", build, option], ["--build", build], ["--install", build, "--prefix", prefix]):
        subprocess.run(["cmake", *arguments], check=True)

    (entry,) = prefix.rglob("PETCTCoSeg.py")
    library = {"PETCTCoSegLib" / path for path in files_under(ROOT / "PETCTCoSegLib")}
    assert Path("PETCTCoSegLib/scene/logic.py") in library
    assert files_under(entry.parent) == library | files_under(ROOT / "PETCTCoSeg") - {Path("CMakeLists.txt")}
