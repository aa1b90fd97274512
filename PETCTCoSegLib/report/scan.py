"""The report of one scan."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from ..image.structure import ANATOMY_COLOR, PET_COLOR
from ..lesion.images import Images
from ..measure.figures import LESION_FIGURES, RATIOS, Figure, known_keys, readable
from ..measure.overlay import contours_of, three_views
from ..measure.patient import Measurements
from ..measure.projection import OTHER_COLOR, Projection
from .page import Content, document, picture, swatch, table, tag, warning_box
from .record import repeat_table, run_facts, scan_facts

_TILES = ("lesion_count", "tmtv_ml", "total_tlg", "dmax_mm", "highest_max", "highest_peak")
_COLUMNS = (
    "pet_volume_ml", "anatomy_volume_ml", "pet_max", "pet_peak", "pet_mean", "sul_peak", "tlg",
    "pet_diameter_mm", "anatomy_diameter_mm", "mean_hu",
)  # fmt: skip
DEFINITIONS = (
    "Uptake is measured in the PET contour, on the PET's own voxels. Peak: the highest mean in a 1 mL sphere. "
    "TLG: total lesion glycolysis, the volume times the mean. TMTV: total metabolic tumour volume. "
    "Dmax: the largest distance between two lesions' centroids. Diameters are the longest in an axial plane. "
    "SAM: standardised added metabolic activity, the TLG above the surrounding uptake."
)


def scan_report(found: Measurements, case: str, identify: bool, command: str, notes: Sequence[str]) -> str:
    images = Images.of(found.study)
    lesions = [_lesion(found, images, index) for index in range(len(found.lesions))]
    return document(
        "PET lesion report",
        case,
        table((), scan_facts(found.study, identify), "facts"),
        tag("div", *(_tile(found, key) for key in _TILES if _has_tile(found, key)), kind="tiles"),
        warning_box([*notes, *warnings_of(found)]),
        tag("h2", "Overview"),
        overview(found),
        tag("h2", "Lesions"),
        _lesion_table(found) if lesions else tag("p", "No lesion is contoured."),
        tag("p", DEFINITIONS, kind="quiet"),
        *_references(found),
        tag("h2", "Each lesion") if lesions else None,
        tag("p", *legend(found), "Axial, coronal and sagittal views.", kind="quiet") if lesions else None,
        *lesions,
        tag("h2", "To repeat this run"),
        table((), run_facts(command), "facts"),
        repeat_table(found),
    )


def warnings_of(found: Measurements) -> list[str]:
    """Each once, with the lesions that it is about."""
    about: dict[str, list[str]] = {}
    for name, warnings in zip(found.names, found.warnings, strict=True):
        for warning in warnings:
            about.setdefault(warning, []).append(name)
    general = (*found.study.notes, *found.notes)
    return [*general, *(f"{', '.join(names)}: {warning}" for warning, names in about.items() if warning not in general)]


def overview(found: Measurements, heading: str = "") -> Element:
    projection = Projection.of(found.study)
    regions = [(name, one.region) for name, one in (("liver", found.liver), ("blood", found.blood_pool)) if one]
    return picture(
        projection.with_outlines(found.masks, regions),
        "The PET from the front and from the left, with the lesions outlined",
        tag("b", heading),
        f" Maximum intensity projection, 0 to {readable(projection.black)} {found.describe('pet_max').unit}. ",
        swatch(PET_COLOR, "lesion"),
        swatch(OTHER_COLOR, "reference") if regions else None,
    )


def legend(found: Measurements) -> list[Content]:
    kind = found.study.anatomy_kind
    return [swatch(PET_COLOR, "PET contour"), swatch(ANATOMY_COLOR, f"{kind} contour") if kind else None]


def column_head(figure: Figure) -> Element:
    return tag("span", figure.label, tag("small", figure.unit))


def _has_tile(found: Measurements, key: str) -> bool:
    return key == "lesion_count" or bool(found.totals[key])


def _tile(found: Measurements, key: str) -> Element:
    figure = found.describe(key)
    unit = None if key == "lesion_count" else tag("small", f" {figure.unit}")
    return tag("div", figure.label, tag("b", readable(found.totals[key]), unit))


def _title(found: Measurements, index: int) -> str:
    """With the number that the overview shows."""
    name = found.names[index]
    return name if name == f"Lesion {index + 1}" else f"{index + 1}. {name}"


def _lesion_table(found: Measurements, keys: Sequence[str] = _COLUMNS) -> Element:
    keys = known_keys(keys, found.figures, found.describe)
    rows = (
        [tag("a", _title(found, index), href=f"#lesion-{index + 1}"), *(readable(row[key]) for key in keys)]
        for index, row in enumerate(found.figures)
    )
    return tag("div", table(["", *(column_head(found.describe(key)) for key in keys)], rows), kind="wide")


def _references(found: Measurements) -> list[Content]:
    regions = (("Liver, 3 cm sphere", found.liver), ("Blood pool, 1 x 2 cm cylinder", found.blood_pool))
    rows = [[name, *map(readable, (one.mean, one.sd, one.max))] for name, one in regions if one]
    if not rows:
        return []
    return [
        tag("h2", "Reference regions"),
        table(["", *(column_head(found.describe(key)) for key in ("pet_mean", "pet_sd", "pet_max"))], rows),
        _lesion_table(found, RATIOS) if found.lesions else None,
        tag("p", "A Deauville score rests on these ratios, and is the reader's to give.", kind="quiet"),
    ]


def _lesion(found: Measurements, images: Images, index: int) -> Element:
    masks, figures = contours_of(found.study, found.lesions[index]), found.figures[index]
    shown = known_keys(LESION_FIGURES, [figures], found.describe)
    entries = (
        tag(
            "div",
            tag("dt", figure.label),
            tag("dd", readable(figures[key]), "" if figure.unit == "ratio" else f" {figure.unit}"),
        )
        for key, figure in zip(shown, map(found.describe, shown), strict=True)
    )
    views = three_views(images, masks, figures["pet_max"]) if any(mask.array.any() for mask in masks) else None
    return tag(
        "section",
        tag("h3", _title(found, index)),
        *(tag("p", warning, kind="warnings") for warning in found.warnings[index]),
        None if views is None else picture(views, f"Three views of {found.names[index]}"),
        tag("dl", *entries, kind="indices"),
        kind="lesion",
        id=f"lesion-{index + 1}",
    )
