"""MeshLab's picked points."""

from xml.etree import ElementTree

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.io.landmark_formats.stored import (
    Entry,
    Specimen,
    collect,
    parse_point,
    spatial_points,
)


def parse(text: str) -> list[Specimen]:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"the file is cut off or is not MeshLab's XML: {error}") from error
    entries = []
    for number, element in enumerate(root.iter("point"), start=1):
        fields = [element.get(axis, "").strip() for axis in "xyz"]
        point = None if element.get("active") == "0" else parse_point(fields, f"point {number}")
        entries.append(Entry(element.get("name"), point))
    return [Specimen(collect(entries))]


def encode(landmarks: Landmarks) -> str:
    root = ElementTree.Element("PickedPoints")
    for name, (x, y, z) in spatial_points(landmarks):
        ElementTree.SubElement(root, "point", name=name, active="1", x=str(x), y=str(y), z=str(z))
    ElementTree.indent(root)
    return f"<!DOCTYPE PickedPoints>\n{ElementTree.tostring(root, encoding='unicode')}\n"
