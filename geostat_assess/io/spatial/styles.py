"""QGIS styles. QGIS applies NAME.qml by itself when it opens NAME.tif or NAME.gpkg."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

STYLE = ".qml"
_QGIS_VERSION = "3.22.0"
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Legend:
    """The colours of a layer, as "#rrggbb", each with its value and its label.

    The `values` are classes, or if `continuous` they are rising numbers between which the colour
    changes gradually.
    """

    values: list[Any]
    colours: list[str]
    labels: list[str]
    continuous: bool = False

    @classmethod
    def of_classes(cls, colours: Mapping[str, str], first_code: int | None = None) -> Self:
        """A legend from the colour of each label. A raster codes the classes from `first_code`."""
        labels = list(colours)
        codes = None if first_code is None else range(first_code, first_code + len(labels))
        return cls(list(codes or labels), list(colours.values()), labels)

    @property
    def entries(self) -> list[tuple[Any, str, str]]:
        """Each value with its colour and its label."""
        return list(zip(self.values, self.colours, self.labels, strict=True))


def write_raster_style(path: Path, legend: Legend) -> None:
    """Write the style of a raster."""
    root = Element("qgis", version=_QGIS_VERSION, styleCategories="Symbology")
    renderer = _add(SubElement(root, "pipe"), "rasterrenderer", band=1, opacity=1, alphaBand=-1)
    if legend.continuous:
        low, high = legend.values[0], legend.values[-1]
        renderer.set("type", "singlebandpseudocolor")
        renderer.attrib |= {"classificationMin": str(low), "classificationMax": str(high)}
        colours = _add(
            SubElement(renderer, "rastershader"),
            "colorrampshader",
            colorRampType="INTERPOLATED",
            clip=0,
            minimumValue=low,
            maximumValue=high,
        )
        # QGIS's own colour bar is linear, so it would misrepresent a logarithmic scale.
        _add(colours, "rampLegendSettings", useContinuousLegend=0)
    else:
        renderer.set("type", "paletted")
        colours = SubElement(renderer, "colorPalette")
    tag = "item" if legend.continuous else "paletteEntry"
    for value, colour, label in legend.entries:
        _add(colours, tag, value=value, color=colour, label=_as_text(label), alpha=255)
    _write(path, root)


def write_feature_style(
    path: Path, field: str, legend: Legend, symbol: str, label_field: str | None
) -> None:
    """Write the style of a vector layer that is coloured by the classes in `field`.

    `symbol` is "point", "fill" or "outline". The features are labelled from `label_field`.
    """
    root = Element("qgis", version=_QGIS_VERSION, styleCategories="Symbology|Labeling")
    root.set("labelsEnabled", "1" if label_field else "0")
    renderer = _add(root, "renderer-v2", type="categorizedSymbol", attr=field, symbollevels=1)
    categories = SubElement(renderer, "categories")
    symbols = SubElement(renderer, "symbols")
    for number, (value, colour, label) in enumerate(legend.entries):
        texts = {"value": _NOT_IN_XML.sub(" ", str(value)), "label": _as_text(label)}
        _add(categories, "category", symbol=number, render="true", **texts)
        drawn = _add(symbols, "symbol", name=number, alpha=1)
        drawn.set("type", "marker" if symbol == "point" else "fill")
        # The first class is drawn last, so that no other hides it.
        _add_symbol_layer(drawn, symbol, colour, level=len(legend.values) - number)
    if label_field:
        settings = SubElement(_add(root, "labeling", type="simple"), "settings")
        text = _add(settings, "text-style", fieldName=label_field, isExpression=0, allowHtml=0)
        text.attrib |= {"fontSize": "8", "textColor": "0,0,0,255", "textOpacity": "1"}
        _add(text, "text-buffer", bufferDraw=1, bufferSize=0.7, bufferColor="255,255,255,255")
        _add(settings, "placement", placement=0, dist=1 if symbol == "point" else 0, distUnits="MM")
        _add(settings, "rendering", drawLabels=1)
    _write(path, root)


def is_users_style(path: Path) -> bool:
    """Whether a file is a style that was saved from QGIS or edited, and not left as written."""
    if path.suffix != STYLE or not path.is_file():
        return False
    content, _, last_line = path.read_bytes().rstrip().rpartition(b"\n")
    return last_line != _checksum_line(content)


def _add_symbol_layer(parent: Element, symbol: str, colour: str, level: int) -> None:
    rgba = ",".join(map(str, bytes.fromhex(f"{colour[1:]}ff")))
    dark = {"color": rgba, "outline_color": "35,35,35,255", "outline_width": "0.2"}
    kind, options = {
        "point": ("SimpleMarker", dark | {"name": "circle", "size": "2.2"}),
        "fill": ("SimpleFill", dark | {"style": "solid"}),
        "outline": ("SimpleFill", {"style": "no", "outline_color": rgba, "outline_width": "0.5"}),
    }[symbol]
    layer = SubElement(parent, "layer", {"class": kind, "enabled": "1", "pass": str(level)})
    properties = _add(layer, "Option", type="Map")
    for name, value in options.items():
        _add(properties, "Option", type="QString", name=name, value=value)


def _add(parent: Element, tag: str, **attributes: Any) -> Element:
    return SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})


def _as_text(label: str) -> str:
    # In a printed legend, QGIS would run the text between "[%" and "%]" as an expression.
    return _NOT_IN_XML.sub(" ", label).replace("[%", "[ %")


def _write(path: Path, root: Element) -> None:
    ElementTree.indent(root)
    content = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    path.write_bytes(b"%s\n%s\n" % (content, _checksum_line(content)))


def _checksum_line(content: bytes) -> bytes:
    checksum = hashlib.sha256(content).hexdigest()[:16]
    return f"<!-- Written by geostat-assess, checksum {checksum} -->".encode()
