"""A mesh as its file holds it, checked once for all formats."""

import re
from dataclasses import dataclass
from typing import cast

import numpy as np
from jaxtyping import Float, Real

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh, Space
from gpjax_mm.io.limits import check_count
from gpjax_mm.io.mesh_formats.cells import CellKind, Cells, triangulate

_FLOAT32_ERROR_LIMIT = 1e-6  # Of the mesh's extent.


@dataclass(frozen=True)
class StoredMesh:
    vertices: Real[np.ndarray, "n 3"]
    cells: dict[CellKind, Cells]
    space: Space | None = None
    colours: Real[np.ndarray, "n 3"] | None = None  # As stored, on any scale.

    def __post_init__(self) -> None:
        count = len(self.vertices)
        if count == 0:
            raise InputError("the file holds no vertices")
        check_count(count, "vertices")
        if not (finite := np.isfinite(self.vertices)).all():
            bad = np.flatnonzero(~finite.all(axis=1))
            raise InputError(
                f"NaN or infinite coordinates in {len(bad)} of {count} vertices, "
                f"first in vertex {bad[0]} (counting from 0)"
            )
        for sizes, corners in self.cells.values():
            check_count(len(sizes), "faces")
            check_count(len(corners), "face corners")
            valid = (corners >= 0) & (corners < count) & (corners == np.floor(corners))
            if not valid.all():
                raise InputError(
                    f"a face index is out of range: {corners[~valid][0]:.12g}, "
                    f"where the vertices count from 0 to {count - 1}"
                )

    def to_mesh(self) -> Mesh:
        vertices = np.array(self.vertices, np.float64, order="C")
        parts = [triangulate(kind, cells, vertices) for kind, cells in self.cells.items()]
        return Mesh(vertices, np.concatenate([np.empty((0, 3), np.int32), *parts]), self.space)


def find_space(header: str) -> Space | None:
    """The tag that 3D Slicer puts in a header or comment."""
    found = re.search("SPACE=(RAS|LPS)", header, re.IGNORECASE)
    return cast(Space, found[1].upper()) if found else None


def title(mesh: Mesh) -> str:
    """A header line that carries the mesh's coordinate system."""
    return "gpjax_mm" + (f" SPACE={mesh.space}" if mesh.space else "")


def compact_vertices(mesh: Mesh) -> Float[np.ndarray, "n 3"]:
    """Little-endian float32, which every program reads, unless that would blur the shape."""
    single = mesh.vertices.astype("<f4")
    error = np.abs(single - mesh.vertices).max()
    enough = error <= _FLOAT32_ERROR_LIMIT * np.ptp(mesh.vertices, axis=0).max()
    return single if enough else mesh.vertices.astype("<f8")
