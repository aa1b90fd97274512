"""HTML as a tree of elements, so that no text can become markup."""

import base64
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from PIL import Image

Content = Element | str | None
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_DISCLAIMER = "Made by research software, not a medical device. Check every contour and every figure."


def tag(name: str, *content: Content, kind: str = "", **attributes: str) -> Element:
    element = Element(name, {"class": kind, **attributes} if kind else attributes)
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif part and len(element):
            element[-1].tail = (element[-1].tail or "") + part
        elif part:
            element.text = (element.text or "") + part
    return element


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], kind: str = "figures") -> Element:
    """Cells are text or elements. Each row's first cell names it."""
    body = (tag("tr", tag("th", row[0], scope="row"), *(tag("td", cell) for cell in row[1:])) for row in rows)
    head = tag("thead", tag("tr", *(tag("th", cell, scope="col") for cell in header))) if header else None
    return tag("table", head, tag("tbody", *body), kind=kind)


def picture(image: Image.Image, description: str, *caption: Content) -> Element:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=85, subsampling=0)
    source = "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()
    return tag("figure", tag("img", src=source, alt=description), tag("figcaption", *caption) if caption else None)


def swatch(color: Sequence[int], name: str) -> Element:
    return tag("span", tag("i", style=f"background: rgb{tuple(color)}"), name, kind="swatch")


def warning_box(warnings: Sequence[str]) -> Element | None:
    if not warnings:
        return None
    return tag("section", tag("h2", "To check"), tag("ul", *(tag("li", text) for text in warnings)), kind="warnings")


def document(heading: str, case: str, *content: Content) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{heading}: {case}" if case else heading),
        tag("style", Path(__file__).with_name("style.css").read_text(encoding="utf-8")),
    )
    header = tag("header", tag("h1", heading), tag("p", case, kind="case") if case else None, tag("p", _DISCLAIMER))
    return "<!DOCTYPE html>\n" + tostring(
        tag("html", head, tag("body", header, *content), lang="en"), "unicode", method="html"
    )
