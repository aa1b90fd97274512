"""Recover a diseased organ, and its lesions, from what is left of it and a healthy template."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import InputError
from ..io.quiet import native_errors_hidden
from ..registration.template.methods import METHODS
from .options import add_output_options, warn


def add_arguments(parser: ArgumentParser) -> None:
    for prefix, title, about in (
        ("", "patient", "A CT, whose aerated lungs are found, or a mask of what is left of any organ."),
        ("template-", "healthy template", "Another subject's CT, or a mask of the whole organ."),
    ):
        group = parser.add_argument_group(title, about)
        source = group.add_mutually_exclusive_group(required=True)
        source.add_argument(f"--{prefix}ct", type=Path, metavar="CT", help="a file, or a DICOM folder or zip")
        source.add_argument(f"--{prefix}mask", type=Path, metavar="MASK", help="a NIfTI, NRRD or MetaImage file")
        group.add_argument(f"--{prefix}series", metavar="SERIES", help="among DICOM CTs: a number, description or UID")
        group.add_argument(f"--{prefix}label", type=int, nargs="+", metavar="N", help="the organ's, in a label map")
    parser.add_argument("--threshold-hu", type=float, metavar="HU", help="for CTs (default: midway from lung to water)")
    parser.add_argument("--method", choices=METHODS, default=METHODS[0], help="(default: %(default)s)")
    add_output_options(parser)


def run(arguments: Namespace) -> None:
    for option, needs in (("label", "mask"), ("series", "ct")):
        for prefix in ("", "template_"):
            if getattr(arguments, prefix + option) and not getattr(arguments, prefix + needs):
                raise InputError(f"--{prefix}{option} applies only to --{prefix}{needs}.".replace("_", "-"))
    if arguments.threshold_hu is not None and not (arguments.ct or arguments.template_ct):
        raise InputError("--threshold-hu applies only to --ct and --template-ct.")

    from ..io.staging import require_free
    from ..organs import FILES, aerated_lungs, read_ct, read_mask, recover_organ, save_organ

    require_free(arguments.out, () if arguments.overwrite else FILES)
    scans, masks = [], []
    for prefix, name in (("", "partial mask"), ("template_", "template")):
        ct, mask, series, labels = (getattr(arguments, prefix + key) for key in ("ct", "mask", "series", "label"))
        try:
            with native_errors_hidden():
                scan = read_ct(ct, series) if ct else None
                given = None if ct else read_mask(mask, name, labels or ()).to_image()
            masks.append(given if scan is None else aerated_lungs(scan, arguments.threshold_hu))
        except InputError as error:
            raise InputError(f"--{prefix.replace('_', '-')}{'ct' if ct else 'mask'}: {error}") from error
        scans.append(scan)
    organ = recover_organ(masks[0], masks[1], method=arguments.method)
    save_organ(organ, arguments.out, ct=scans[0], overwrite=arguments.overwrite)
    warn(organ.warnings)
    print(
        f"Whole organ: {organ.volume_ml:.4g} mL; recovered: {organ.lesion_volume_ml:.4g} mL "
        f"({organ.diseased_fraction:.1%} diseased)"
    )
    print(f"Look at {arguments.out / 'organ.png'}")
