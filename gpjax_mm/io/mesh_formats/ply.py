"""PLY, ASCII or binary, with polygons of mixed sizes and any further properties."""

import re
import struct
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.limits import check_count
from gpjax_mm.io.mesh_formats.cells import Cells
from gpjax_mm.io.mesh_formats.stored import StoredMesh, compact_vertices, find_space, title
from gpjax_mm.io.mesh_formats.text import as_text, parse_numbers

# Codes that `struct` and NumPy understand alike.
_CODES = {
    **{"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"},
    **{"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I"},
    **{"int64": "q", "uint64": "Q", "float": "f", "double": "d", "float32": "f", "float64": "d"},
}
CHANNELS = ("red", "green", "blue")
_COUNTED = {"vertex": "vertices", "face": "faces"}
_TYPE_OF_SIZE = {1: "uchar", 4: "float", 8: "double"}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


class _Property(NamedTuple):
    name: str
    code: str
    length_code: str | None  # Only lists have one.


class _Element(NamedTuple):
    name: str
    records: int
    properties: list[_Property]


def parse(data: bytes) -> StoredMesh:
    if not as_text(data[:64]).lstrip().lower().startswith("ply"):
        raise InputError('not a PLY file: it does not start with "ply"')
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\r|\n|\Z)", data)
    if not end:
        raise InputError("the file is cut off within its header")
    header, body = as_text(data[: end.start()]), data[end.end() :]
    encoding, elements = _parse_header(header)
    for element in elements:
        if element.name in _COUNTED:
            check_count(element.records, _COUNTED[element.name])
    if encoding == "ascii":  # Read from here on as a binary file of doubles.
        body = parse_numbers(as_text(body)).tobytes()
    tables, offset = {}, 0
    for element in elements:
        tables[element.name], offset = _read_element(body, offset, element)
    if body[offset:].strip(b"\0 \t\r\n\x1a"):
        raise InputError("the file holds more data than its header declares")
    if "tristrips" in tables:
        raise InputError("PLY triangle strips are not supported; save the mesh with faces")
    if not tables.get("vertex"):
        raise InputError("the file holds no vertices")
    vertices = np.stack([tables["vertex"][axis].corners for axis in "xyz"], axis=1)
    colours = _colours(tables["vertex"])
    if not (faces := tables.get("face")):
        return StoredMesh(vertices, {}, find_space(header), colours)
    polygons = faces["vertex_index" if "vertex_index" in faces else "vertex_indices"]
    return StoredMesh(vertices, {"polygons": polygons}, find_space(header), colours)


def _colours(properties: dict[str, Cells]) -> np.ndarray | None:
    for names in (CHANNELS, [f"diffuse_{name}" for name in CHANNELS], "rgb"):
        columns = [properties[name].corners for name in names if name in properties]
        if [len(column) for column in columns] == [len(properties["x"].corners)] * 3:
            return np.stack(columns, axis=1)
    return None


def _parse_header(header: str) -> tuple[str, list[_Element]]:
    encoding, elements = "", []

    def code(name: str) -> str:
        return _BYTE_ORDERS[encoding] + ("d" if encoding == "ascii" else _CODES[name])

    for line in header.lower().split("\n"):
        match line.split():
            case ["format", name, _] if name in _BYTE_ORDERS:
                encoding = name
            case ["element", name, count] if encoding and count.isdecimal():
                elements.append(_Element(name, int(count), []))
            case ["property", "list", size, item, name] if elements and {size, item} <= {*_CODES}:
                elements[-1].properties.append(_Property(name, code(item), code(size)))
            case ["property", item, name] if elements and item in _CODES:
                elements[-1].properties.append(_Property(name, code(item), None))
            case ["format" | "element" | "property", *_]:
                raise InputError(f"the header line {line[:60]!r} is not valid PLY")
    return encoding, elements


def _read_element(body: bytes, offset: int, element: _Element) -> tuple[dict[str, Cells], int]:
    """Each property's values, a scalar being a list of one, and the offset after the element."""
    if not element.records or not element.properties:
        return {}, offset
    smallest = sum(struct.calcsize(p.length_code or p.code) for p in element.properties)
    try:
        if element.records * smallest <= len(body) - offset:
            return _read_uniform(body, offset, element) or _read_ragged(body, offset, element)
    except struct.error:
        pass
    raise InputError(
        f"the file is cut off: it ends before the {element.records:,} {element.name} records "
        "that its header declares"
    )


def _read_uniform(
    body: bytes, offset: int, element: _Element
) -> tuple[dict[str, Cells], int] | None:
    """All records at once, if every list is as long as in the first record."""
    first, _ = _read_ragged(body, offset, element._replace(records=1))
    fields, lengths = [], {}
    for name, code, length_code in element.properties:
        length = len(first[name].corners)
        if length_code:
            lengths[f"length of {name}"] = length
            fields.append((f"length of {name}", length_code))
        fields.append((name, code, (length,)))
    layout = np.dtype(fields)
    end = offset + element.records * layout.itemsize
    if end > len(body):
        return None
    records = np.frombuffer(body, layout, element.records, offset)
    if any((records[field] != length).any() for field, length in lengths.items()):
        return None
    return {name: Cells.from_rows(records[name]) for name in first}, end


def _read_ragged(body: bytes, offset: int, element: _Element) -> tuple[dict[str, Cells], int]:
    columns = [(p, struct.calcsize(p.code), [], []) for p in element.properties]
    for _ in range(element.records):
        for (_, code, length_code), width, lengths, values in columns:
            length = 1
            if length_code:
                length = int(struct.unpack_from(length_code, body, offset)[0])
                offset += struct.calcsize(length_code)
            lengths.append(length)
            values += struct.unpack_from(f"{code[0]}{length}{code[1]}", body, offset)
            offset += length * width
    table = {p.name: Cells(np.array(sizes), np.array(values)) for p, _, sizes, values in columns}
    return table, offset


def encode(mesh: Mesh, **scalars: Float[np.ndarray, " n"]) -> bytes:
    columns = dict(zip("xyz", compact_vertices(mesh).T, strict=True)) | scalars
    faces = np.empty(len(mesh.triangles), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"], faces["corners"] = 3, mesh.triangles
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment {title(mesh)}",
        f"element vertex {len(mesh.vertices)}",
        *(f"property {_TYPE_OF_SIZE[c.itemsize]} {n}" for n, c in columns.items()),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    vertices = np.rec.fromarrays(list(columns.values()))
    return "\n".join(header).encode() + vertices.tobytes() + faces.tobytes()
