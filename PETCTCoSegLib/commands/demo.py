"""Contour a tumour in a generated thorax, and leave a picture."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_output_options
from .printing import print_lesions

_DEFAULT_FOLDER = Path("petctcoseg-demo")


def add_arguments(parser: ArgumentParser) -> None:
    add_output_options(parser, required=False)


def run(arguments: Namespace) -> None:
    from ..image.grid import Volume
    from ..image.phantom import thorax
    from ..io.files import write_image
    from ..io.staging import staged_folder
    from ..lesion.prompts import Spheres
    from ..lesion.segment import segment
    from ..loading import load
    from ..measure.agreement import dice
    from ..outputs import FILES, save
    from ..reporting import ReportOptions

    phantom = thorax()
    study = load(phantom.pet, phantom.ct, "SUVbw")
    lesion = segment(study, Spheres(phantom.center_ras, phantom.inner_mm, phantom.outer_mm))
    folder = arguments.out or _DEFAULT_FOLDER
    # Its own default folder holds only what the demo can make again.
    with staged_folder(folder, arguments.overwrite or arguments.out is None, FILES) as stage:
        save(study, lesion, stage, report=ReportOptions("Simulated thorax", command="petctcoseg demo"))
        for name in ("pet", "ct", "truth"):
            write_image(getattr(phantom, name), stage / f"{name}.nii.gz")
    overlap = dice(Volume.of(lesion.anatomy_mask), Volume.of(phantom.truth))
    print(f"Simulated thorax. The CT contour meets the true tumour at a Dice of {overlap:.2f}.")
    print_lesions(study, [lesion], folder)
