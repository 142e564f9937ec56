"""Legacy VTK up to version 5.1, ASCII or binary: polydata and unstructured grids."""

import re

import numpy as np
from jaxtyping import Float, Real

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.mesh_formats.cells import CellKind, Cells
from gpjax_mm.io.mesh_formats.stored import StoredMesh, compact_vertices, find_space, title
from gpjax_mm.io.mesh_formats.text import as_text, parse_numbers

_HEADER = re.compile(
    rb"\W*vtk DataFile.*\n((?:.*\n)*?)\s*(ASCII|BINARY)\s+DATASET\s+(\w+)", re.IGNORECASE
)
_SECTION = re.compile(
    rb"^[ \t]*(POINTS|POLYGONS|TRIANGLE_STRIPS|LINES|VERTICES|CELLS|CELL_TYPES|POINT_DATA"
    rb"|CELL_DATA)\b(.*)\n?",
    re.IGNORECASE | re.MULTILINE,
)
_CELL_ARRAY = re.compile(rb"^[ \t]*(?:OFFSETS|CONNECTIVITY)[ \t]+(\w+).*\n", re.I | re.MULTILINE)
_NEXT_KEYWORD = re.compile(rb"\n[ \t]*(?!nan|inf)[a-z]", re.IGNORECASE)
_TYPES = {
    **{"float": ">f4", "double": ">f8", "short": ">i2", "int": ">i4", "long": ">i8"},
    **{"unsigned_short": ">u2", "unsigned_int": ">u4", "unsigned_long": ">u8"},
    **{"vtktypeint32": ">i4", "vtktypeint64": ">i8", "vtkidtype": ">i4"},
}
_SECTION_KINDS: dict[str, CellKind] = {
    "polygons": "polygons",
    "triangle_strips": "strips",
    "lines": "lines",
    "vertices": "points",
}
_GRID_TYPES: dict[CellKind, tuple[int, ...]] = {
    "polygons": (5, 7, 9),
    "strips": (6,),
    "tetrahedra": (10,),
    "lines": (3, 4),
    "points": (1, 2),
}


class _Body:
    """The part of the file that is still unread."""

    def __init__(self, rest: memoryview, binary: bool) -> None:
        self.rest, self.binary = rest, binary

    def skip_past(self, pattern: re.Pattern[bytes]) -> list[str]:
        """The words that the next match captures. Field data and metadata are passed over."""
        if not (found := pattern.search(self.rest)):
            return []
        self.rest = self.rest[found.end() :]
        return as_text(b" ".join(found.groups())).lower().split()

    def numbers(self, count: int, type_name: str) -> Real[np.ndarray, " count"]:
        if type_name not in _TYPES:
            raise InputError(f"the number type {type_name!r} is cut off or not supported")
        if self.binary:
            layout = np.dtype(_TYPES[type_name])
            values = np.frombuffer(self.rest, layout, min(count, len(self.rest) // layout.itemsize))
            end = values.nbytes
        else:
            keyword = _NEXT_KEYWORD.search(self.rest) if count else None
            end = keyword.start() if keyword else len(self.rest) if count else 0
            values = parse_numbers(as_text(bytes(self.rest[:end])))
        if len(values) != count:
            raise InputError(
                f"the file is cut off or miscounted: a section holds {len(values):,} numbers "
                f"and declares {count:,}"
            )
        self.rest = self.rest[end:]
        return values

    def cells(self, count: int, total: int) -> Cells:
        if not _CELL_ARRAY.match(bytes(self.rest[:80]).lstrip()):
            return _split_counted(self.numbers(total, "int"), count)
        offsets = self.numbers(count, *self.skip_past(_CELL_ARRAY))
        if not (type_name := self.skip_past(_CELL_ARRAY)):
            raise InputError("the file is cut off before the cells' connectivity")
        return Cells.from_ends(offsets[1:], self.numbers(total, *type_name))


def parse(data: bytes) -> StoredMesh:
    if not (header := _HEADER.match(data[:2048])):
        raise InputError("not a legacy VTK file, or cut off within its header")
    if (dataset := header[3].decode().upper()) not in ("POLYDATA", "UNSTRUCTURED_GRID"):
        raise InputError(f"this VTK file holds {dataset}, not a mesh")
    body = _Body(memoryview(data)[header.end() :], binary=header[2].upper() == b"BINARY")
    vertices, grid = np.empty((0, 3)), None
    cells: dict[CellKind, Cells] = {}
    while words := body.skip_past(_SECTION):
        match words:
            case ["point_data" | "cell_data", *_]:
                break
            case ["points", count, type_name]:
                vertices = body.numbers(3 * int(count), type_name).reshape(-1, 3)
            case ["cells", count, total]:
                grid = body.cells(int(count), int(total))
            case ["cell_types", count] if grid:
                cells, grid = _split_by_type(grid, body.numbers(int(count), "int")), None
            case [section, count, total] if section in _SECTION_KINDS:
                cells[_SECTION_KINDS[section]] = body.cells(int(count), int(total))
            case _:
                raise InputError(f"the line {' '.join(words)[:60]!r} is cut off or not valid VTK")
    if grid:
        raise InputError("the file is cut off before CELL_TYPES")
    return StoredMesh(vertices, cells, find_space(as_text(header[1])))


def _split_counted(values: Real[np.ndarray, " total"], count: int) -> Cells:
    """Cells from a list in which each is its size followed by its corners."""
    if count and len(values) == 4 * count and (values[::4] == 3).all():
        return Cells.from_rows(values.reshape(-1, 4)[:, 1:])
    numbers, heads, position = values.tolist(), [], 0
    while position < len(numbers) and numbers[position] >= 0:
        heads.append(position)
        position += int(numbers[position]) + 1
    if len(heads) != count or position != len(numbers):
        raise InputError(f"the cell list does not hold the {count:,} cells that it declares")
    starts = np.array(heads, np.int64)
    return Cells.from_slices(values, starts + 1, values[starts].astype(np.int64))


def _split_by_type(grid: Cells, types: Real[np.ndarray, " m"]) -> dict[CellKind, Cells]:
    if len(unknown := np.setdiff1d(types, np.concatenate(list(_GRID_TYPES.values())))):
        raise InputError(f"VTK cell type {unknown[0]:g} is not supported; extract the surface")
    if (grid.sizes[np.isin(types, _GRID_TYPES["tetrahedra"])] != 4).any():
        raise InputError("a tetrahedron does not have 4 corners")
    return {
        kind: Cells.from_slices(grid.corners, grid.starts()[chosen], grid.sizes[chosen])
        for kind, codes in _GRID_TYPES.items()
        if (chosen := np.isin(types, codes)).any()
    }


def encode(mesh: Mesh, **scalars: Float[np.ndarray, " n"]) -> bytes:
    vertices = compact_vertices(mesh)
    type_name = "float" if vertices.itemsize == 4 else "double"
    polygons = np.insert(mesh.triangles, 0, 3, axis=1)
    parts = [
        f"# vtk DataFile Version 4.2\n{title(mesh)}\nBINARY\nDATASET POLYDATA".encode(),
        f"POINTS {len(vertices)} {type_name}".encode(),
        vertices.astype(_TYPES[type_name]).tobytes(),
    ]
    if len(polygons):
        parts += [b"POLYGONS %d %d" % (len(polygons), polygons.size)]
        parts += [polygons.astype(">i4").tobytes()]
    if scalars:
        parts += [b"POINT_DATA %d\nFIELD FieldData %d" % (len(vertices), len(scalars))]
    for name, values in scalars.items():
        parts += [f"{name} 1 {len(values)} float".encode(), values.astype(">f4").tobytes()]
    return b"\n".join([*parts, b""])
