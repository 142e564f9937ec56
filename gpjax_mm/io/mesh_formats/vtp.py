"""VTK's XML polydata: ASCII, base64 or appended arrays, plain or compressed."""

import base64
import lzma
import re
import zlib
from collections import defaultdict
from itertools import pairwise
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from jaxtyping import Float, Real

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.limits import check_count
from gpjax_mm.io.mesh_formats.cells import CellKind, Cells
from gpjax_mm.io.mesh_formats.stored import StoredMesh, compact_vertices, find_space
from gpjax_mm.io.mesh_formats.text import as_text, parse_numbers

_KINDS: dict[str, CellKind] = {
    "Polys": "polygons",
    "Strips": "strips",
    "Lines": "lines",
    "Verts": "points",
}
_DECOMPRESSORS = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": lzma.LZMADecompressor,
}


class _Document:
    """The XML tree, and the arrays that its elements describe."""

    def __init__(self, data: bytes) -> None:
        # Raw appended data is not XML, so it is cut away before parsing.
        markup, marker, rest = data.partition(b"<AppendedData")
        attributes, _, self.appended = rest.partition(b"_")
        self.appended_raw = b"raw" in attributes
        if marker and b"</AppendedData>" not in self.appended:
            raise InputError("the file is cut off within its appended data")
        try:
            self.root = ElementTree.fromstring(markup + (b"</VTKFile>" if marker else b""))
        except (ElementTree.ParseError, LookupError) as error:
            raise InputError(f"the file is cut off or is not VTK XML: {error}") from error
        starts = sorted({int(e.attrib["offset"]) for e in self.root.iterfind(".//*[@offset]")})
        self.ends = dict(pairwise([*starts, self.appended.rfind(b"</Appended")]))

    def array(self, parent: Element, query: str, most: int) -> Real[np.ndarray, " n"]:
        """Compressed data is not unpacked if it holds more than `most` numbers."""
        if (element := parent.find(query)) is None:
            raise InputError(f"not valid VTK polydata: it lacks {query}")
        if element.get("format", "ascii") == "ascii":
            return parse_numbers(element.text or "")
        if element.get("format") == "binary":
            stored = _from_base64((element.text or "").encode())
        else:
            start = int(element.attrib["offset"])
            stored = self.appended[start : self.ends[start]]
            stored = stored if self.appended_raw else _from_base64(stored)
        dtype = self._dtype(element.attrib["type"])
        return np.frombuffer(self._unpack(stored, most * dtype.itemsize), dtype)

    def _dtype(self, name: str) -> np.dtype:
        order = ">" if self.root.get("byte_order") == "BigEndian" else "<"
        return np.dtype("uint8" if name == "String" else name.lower()).newbyteorder(order)

    def _unpack(self, stored: bytes, room: int) -> bytes:
        """The bytes of an array, without the sizes that precede them."""
        word = self._dtype(self.root.get("header_type", "UInt32"))
        first = int(np.frombuffer(stored, word, 1)[0])
        if not (compressor := self.root.get("compressor")):
            return stored[word.itemsize : word.itemsize + first]
        if compressor not in _DECOMPRESSORS:
            raise InputError(f"{compressor} is not supported; save with ZLib or no compression")
        header = np.frombuffer(stored, word, 3 + first)
        parts, start = [], header.nbytes
        for size in header[3:].tolist():
            decompressor = _DECOMPRESSORS[compressor]()
            try:
                parts.append(decompressor.decompress(stored[start : start + size], room + 1))
            except (zlib.error, lzma.LZMAError) as error:
                raise InputError(f"compressed data is damaged: {error}") from error
            if (room := room - len(parts[-1])) < 0 or not decompressor.eof:
                raise InputError("compressed data is cut off or larger than it declares")
            start += size
        return b"".join(parts)


def _from_base64(encoded: bytes) -> bytes:
    # Sizes and data may be encoded apart, which leaves padding in the middle.
    return b"".join(map(base64.b64decode, re.findall(rb"[^=]+=*", encoded)))


def parse(data: bytes) -> StoredMesh:
    document = _Document(data)
    if not (pieces := document.root.findall("PolyData/Piece")):
        raise InputError(f"this file holds {document.root.get('type', 'other XML')}, not polydata")
    check_count(sum(_declared(piece, "Points") for piece in pieces), "vertices")
    check_count(sum(_declared(piece, tag) for piece in pieces for tag in _KINDS), "faces")
    points, point_count, corner_count = [np.empty(0)], 0, 0
    parts: dict[CellKind, list[Cells]] = defaultdict(list)
    for piece in pieces:
        for tag, kind in _KINDS.items():
            if count := _declared(piece, tag):
                ends = _exactly(document, piece, f"{tag}/*[@Name='offsets']", count, tag)
                total = max(int(ends[-1]), 0)
                check_count(corner_count := corner_count + total, "face corners")
                corners = document.array(piece, f"{tag}/*[@Name='connectivity']", total)
                parts[kind].append(Cells.from_ends(ends, corners.astype(float) + point_count))
        if count := _declared(piece, "Points"):
            points.append(_exactly(document, piece, "Points/*", 3 * count, "coordinates"))
            point_count += count
    cells: dict[CellKind, Cells] = {
        kind: Cells(*map(np.concatenate, zip(*each, strict=True))) for kind, each in parts.items()
    }
    query, tag = "PolyData/FieldData/*[@Name='SPACE']", ""
    if document.root.find(query) is not None:
        tag = as_text(document.array(document.root, query, 256).astype(np.uint8).tobytes())
    return StoredMesh(np.concatenate(points).reshape(-1, 3), cells, find_space(f"SPACE={tag}"))


def _declared(piece: Element, tag: str) -> int:
    if (count := int(piece.get(f"NumberOf{tag}", 0))) < 0:
        raise InputError(f"the file declares {count} {tag}")
    return count


def _exactly(
    document: _Document, piece: Element, query: str, declared: int, name: str
) -> Real[np.ndarray, " declared"]:
    if len(values := document.array(piece, query, declared)) != declared:
        raise InputError(f"the file holds {len(values):,} {name} and declares {declared:,}")
    return values


def encode(mesh: Mesh, **scalars: Float[np.ndarray, " n"]) -> bytes:
    root = Element(
        "VTKFile", type="PolyData", version="1.0", byte_order="LittleEndian", header_type="UInt64"
    )
    polydata = SubElement(root, "PolyData")
    if mesh.space:
        fields = SubElement(polydata, "FieldData")
        tag = SubElement(
            fields, "Array", type="String", Name="SPACE", NumberOfTuples="1", format="ascii"
        )
        tag.text = " ".join(map(str, f"{mesh.space}\0".encode()))
    points, faces = len(mesh.vertices), len(mesh.triangles)
    piece = SubElement(polydata, "Piece", NumberOfPoints=str(points), NumberOfPolys=str(faces))
    point_data = SubElement(piece, "PointData")
    for name, values in scalars.items():
        _add_array(point_data, name, values)
    _add_array(SubElement(piece, "Points"), "Points", compact_vertices(mesh), components=3)
    polygons = SubElement(piece, "Polys")
    _add_array(polygons, "connectivity", mesh.triangles.astype("<i4"))
    _add_array(polygons, "offsets", 3 * np.arange(1, faces + 1, dtype="<i4"))
    ElementTree.indent(root)
    return ElementTree.tostring(root, xml_declaration=True, encoding="utf-8")


def _add_array(
    parent: Element, name: str, values: Real[np.ndarray, "..."], components: int = 1
) -> None:
    element = SubElement(parent, "DataArray", type=values.dtype.name.title(), Name=name)
    element.attrib.update(NumberOfComponents=str(components), format="binary")
    element.text = base64.b64encode(values.nbytes.to_bytes(8, "little") + values.tobytes()).decode()
