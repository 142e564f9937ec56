"""STL. It numbers no vertices, so they are numbered by first appearance, as in Scalismo."""

import re

import numpy as np
from jaxtyping import Float, Int

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.mesh_formats.cells import Cells
from gpjax_mm.io.mesh_formats.stored import StoredMesh, compact_vertices, find_space, title
from gpjax_mm.io.mesh_formats.text import as_text, format_rows, parse_rows

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_TITLE_BYTES, _HEADER_BYTES = 80, 84
_TEXT_FACET = (
    "facet normal %r %r %r\nouter loop\n" + "vertex %r %r %r\n" * 3 + "endloop\nendfacet\n"
)


def parse(data: bytes) -> StoredMesh:
    opening = as_text(data[:512]).lstrip()
    # Binary files may start with "solid" too, but their triangle count holds a zero byte.
    if opening.lower().startswith("solid") and "\0" not in opening:
        header, (points, corners) = opening.partition("\n")[0], _parse_text(data)
    else:
        header, points = as_text(data[:_TITLE_BYTES]), _parse_binary(data)
        corners = np.arange(len(points))
    first, numbers = _number_by_first_appearance(points)
    triangles = Cells.from_rows(numbers[corners].reshape(-1, 3))
    return StoredMesh(points[first], {"polygons": triangles}, find_space(header))


def _parse_binary(data: bytes) -> Float[np.ndarray, "corners 3"]:
    count = int.from_bytes(data[_TITLE_BYTES:_HEADER_BYTES], "little")
    spare = len(data) - _HEADER_BYTES - count * _FACET.itemsize
    if spare < 0:
        raise InputError(
            f"the file is cut off or is not STL: {len(data):,} bytes cannot hold "
            f"the header and the {count:,} triangles that it declares"
        )
    if spare >= _FACET.itemsize and data[-spare:].strip(b"\0"):
        raise InputError(f"not valid STL: data follows the {count:,} triangles that it declares")
    return np.frombuffer(data, _FACET, count, _HEADER_BYTES)["corners"].reshape(-1, 3)


def _parse_text(data: bytes) -> tuple[Float[np.ndarray, "n 3"], Int[np.ndarray, " corners"]]:
    """The distinct vertex lines, and which one each corner is; most appear six times."""
    data = data.lower()
    if not re.search(rb"end ?solid", data[max(data.rfind(b"facet"), 0) :]):
        raise InputError('the file is cut off: it does not end with "endsolid"')
    lines: dict[bytes, int] = {}
    found = re.compile(rb"vertex[ \t]([^\r\n]*)").finditer(data, max(data.find(b"facet"), 0))
    corners = np.fromiter((lines.setdefault(line[1], len(lines)) for line in found), np.int64)
    values, lengths = parse_rows(as_text(b"\n".join(lines)))
    if len(corners) != 3 * data.count(b"outer") or (lines and (lengths != 3).any()):
        raise InputError("not valid STL: each facet needs 3 vertices of 3 coordinates")
    return values.reshape(-1, 3), corners


def _number_by_first_appearance(
    points: Float[np.ndarray, "k 3"],
) -> tuple[Int[np.ndarray, " n"], Int[np.ndarray, " k"]]:
    """Where each distinct point first appears, and the new number of every point."""
    # Sorting one column at a time is several times faster than `np.unique(axis=0)`.
    x, y, z = (np.unique(column, return_inverse=True)[1] for column in points.T)
    xy = np.unique(x * len(points) + y, return_inverse=True)[1]
    distinct, labels = np.unique(xy * len(points) + z, return_inverse=True)
    first = np.full(len(distinct), len(points))
    np.minimum.at(first, labels, np.arange(len(points)))
    return np.sort(first), first.argsort().argsort()[labels]


def encode(mesh: Mesh) -> bytes:
    if not len(mesh.triangles):
        raise InputError("STL cannot hold a mesh without triangles; use PLY")
    corners, normals = compact_vertices(mesh)[mesh.triangles], mesh.area_vectors()
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), np.finfo(float).tiny)
    if corners.itemsize == 8:  # Binary STL has no doubles.
        facets = format_rows(_TEXT_FACET, np.hstack([normals, corners.reshape(-1, 9)]))
        return f"solid {title(mesh)}\n{facets}endsolid\n".encode()
    records = np.zeros(len(corners), _FACET)
    records["normal"], records["corners"] = normals, corners
    header = title(mesh).encode().ljust(_TITLE_BYTES) + len(records).to_bytes(4, "little")
    return header + records.tobytes()
