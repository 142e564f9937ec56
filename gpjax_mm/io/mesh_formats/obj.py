"""Wavefront OBJ. Textures, normals, groups and materials leave the vertices untouched."""

import re

import numpy as np

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.mesh_formats.cells import Cells
from gpjax_mm.io.mesh_formats.stored import StoredMesh, find_space, title
from gpjax_mm.io.mesh_formats.text import as_text, format_rows, leading_points, parse_rows


def parse(data: bytes) -> StoredMesh:
    text = "\n" + as_text(data)
    space = find_space("\n".join(re.findall("#.*", text)))
    # Comments go first: one that ends in a backslash does not continue on the next line.
    text = re.sub("#.*", "", text).replace("\\\n", " ")
    if not (vertex_lines := _statements("v", text)):
        raise InputError('not an OBJ mesh: no line starts with "v"')
    values, lengths = parse_rows(vertex_lines)
    vertices = leading_points(values, lengths)
    colours = values.reshape(-1, 6)[:, 3:] if (lengths == 6).all() else None
    if not (face_lines := _statements("f", text)):
        return StoredMesh(vertices, {}, space, colours)
    polygons = _polygons(face_lines, text)
    if not data.endswith((b"\n", b"\r")):
        _refuse_if_cut_off(polygons, len(vertices))
    return StoredMesh(vertices, {"polygons": polygons}, space, colours)


def _refuse_if_cut_off(polygons: Cells, vertex_count: int) -> None:
    """OBJ declares no counts, so a file that stops in mid-line is judged by its faces."""
    if polygons.sizes[-1] < 3:
        raise InputError("the file is cut off within a face")
    unused = vertex_count - len(np.unique(polygons.corners))
    if unused > max(10, vertex_count // 100):
        raise InputError(
            f"the file seems cut off: it stops in mid-line with {unused:,} vertices in no face; "
            "if it is whole, end it with a line break"
        )


def _statements(keyword: str, text: str) -> str:
    """What follows the keyword on each line that starts with it."""
    return "\n".join(re.findall(rf"\n[ \t]*{keyword}(?!\S)(.*)", text))


def _polygons(face_lines: str, text: str) -> Cells:
    numbers, sizes = parse_rows(re.sub(r"/\S*", "", face_lines))
    if (numbers == 0).any():
        raise InputError("a face index is out of range: 0, where OBJ counts from 1")
    if (numbers > 0).all():
        return Cells(sizes, numbers - 1)
    # A negative index counts back from the vertices read so far.
    is_vertex = np.array(re.findall(r"\n[ \t]*([vf])(?!\S)", text)) == "v"
    read_so_far = np.cumsum(is_vertex)[~is_vertex].repeat(sizes)
    return Cells(sizes, np.where(numbers < 0, numbers + read_so_far, numbers - 1))


def encode(mesh: Mesh) -> bytes:
    vertices = format_rows("v %r %r %r\n", mesh.vertices)
    faces = format_rows("f %d %d %d\n", mesh.triangles + 1)
    return f"# {title(mesh)}\n{vertices}{faces}".encode()
