"""OFF in text form, with or without colours and normals."""

import re

import numpy as np

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.mesh_formats.cells import Cells
from gpjax_mm.io.mesh_formats.stored import StoredMesh, find_space, title
from gpjax_mm.io.mesh_formats.text import as_text, format_rows, leading_points, parse_rows

# The counts may share the keyword's line, even without a space, as in ModelNet.
_HEADER = re.compile(r"\s*(?:ST)?(C?N?)OFF\s*(\d+)\s+(\d+).*", re.IGNORECASE)


def parse(data: bytes) -> StoredMesh:
    text = as_text(data)
    space = find_space("\n".join(re.findall("#.*", text)))
    text = re.sub("#.*", "", text)
    if not (header := _HEADER.match(text)):
        raise InputError('not a 3D text OFF file: it does not start with "OFF" and two counts')
    count, face_count = int(header[2]), int(header[3])
    values, lengths = parse_rows(text[header.end() :])
    lengths = lengths[lengths > 0]
    if len(lengths) != count + face_count:
        raise InputError(
            f"the file is cut off or miscounted: {len(lengths):,} lines follow a header "
            f"that declares {count:,} vertices and {face_count:,} faces"
        )
    starts = (np.cumsum(lengths) - lengths)[count:]
    sizes = values[starts]
    if not ((sizes >= 0) & (sizes < lengths[count:])).all():
        raise InputError("a face lacks corners; the file is cut off or damaged")
    polygons = Cells.from_slices(values, starts + 1, sizes.astype(np.int64))
    lengths, colours = lengths[:count], None
    first = 3 * len(header[1])  # Normals come before colours.
    if header[1].upper().startswith("C") and (lengths >= first + 3).all():
        colours = values[(np.cumsum(lengths) - lengths + first)[:, None] + np.arange(3)]
    return StoredMesh(leading_points(values, lengths), {"polygons": polygons}, space, colours)


def encode(mesh: Mesh) -> bytes:
    counts = f"{len(mesh.vertices)} {len(mesh.triangles)} 0\n"
    vertices = format_rows("%r %r %r\n", mesh.vertices)
    faces = format_rows("3 %d %d %d\n", mesh.triangles)
    tag = f"# {title(mesh)}\n" if mesh.space else ""  # Not every reader allows comments.
    return f"OFF\n{tag}{counts}{vertices}{faces}".encode()
