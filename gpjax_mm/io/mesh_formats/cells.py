"""Cells of any kind and size, and the triangles that stand for them."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Int, Real

from gpjax_mm.errors import InputError

CellKind = Literal["polygons", "strips", "tetrahedra", "lines", "points"]

# Each face is wound outwards for a tetrahedron of positive volume.
_TETRAHEDRON_FACES = [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]]


class Cells(NamedTuple):
    """The number of corners of each cell, and all their vertex indices one after another."""

    sizes: Int[np.ndarray, " m"]
    corners: Real[np.ndarray, " total"]

    @classmethod
    def from_rows(cls, rows: Real[np.ndarray, "m k"]) -> "Cells":
        return cls(np.full(len(rows), rows.shape[1]), rows.ravel())

    @classmethod
    def from_slices(
        cls,
        values: Real[np.ndarray, " n"],
        starts: Int[np.ndarray, " m"],
        sizes: Int[np.ndarray, " m"],
    ) -> "Cells":
        return cls(sizes, values[starts.repeat(sizes) + _places_within(sizes)])

    @classmethod
    def from_ends(cls, ends: Real[np.ndarray, " m"], corners: Real[np.ndarray, " n"]) -> "Cells":
        sizes = np.diff(ends.astype(np.int64), prepend=0)
        if (sizes < 0).any() or sizes.sum() != len(corners):
            raise InputError("the cells' offsets do not match their connectivity")
        return cls(sizes, corners)

    def starts(self) -> Int[np.ndarray, " m"]:
        return np.cumsum(self.sizes) - self.sizes


def triangulate(
    kind: CellKind, cells: Cells, vertices: Real[np.ndarray, "n 3"]
) -> Int[np.ndarray, "t 3"]:
    """Polygons become fans and tetrahedra their boundary; lines and points have no triangles."""
    corners = cells.corners.astype(np.int32)
    if kind == "tetrahedra":
        return _boundary(corners.reshape(-1, 4), vertices)
    if kind in ("lines", "points"):
        return np.empty((0, 3), np.int32)
    if (cells.sizes == 3).all():
        return corners.reshape(-1, 3)
    counts = np.maximum(cells.sizes - 2, 0)
    first, place = cells.starts().repeat(counts), _places_within(counts)
    if kind == "polygons":
        return corners[np.stack([first, first + place + 1, first + place + 2], axis=1)]
    odd = place % 2  # A strip's triangles alternate in their winding.
    return corners[(first + place)[:, None] + np.stack([odd, 1 - odd, np.full_like(odd, 2)], 1)]


def share_faces(cells: Int[np.ndarray, "m 4"]) -> bool:
    """Tetrahedra share three corners with their neighbours; quadrilaterals at most two."""
    return len(_unshared_faces(cells)) < 4 * len(cells)


def _places_within(sizes: Int[np.ndarray, " m"]) -> Int[np.ndarray, " total"]:
    """0, 1, ... counted afresh within each cell."""
    return np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes).repeat(sizes)


def _boundary(
    tetrahedra: Int[np.ndarray, "m 4"], vertices: Real[np.ndarray, "n 3"]
) -> Int[np.ndarray, "t 3"]:
    inverted = np.linalg.det(vertices[tetrahedra[:, 1:]] - vertices[tetrahedra[:, :1]]) < 0
    return _unshared_faces(np.where(inverted[:, None], tetrahedra[:, [1, 0, 2, 3]], tetrahedra))


def _unshared_faces(tetrahedra: Int[np.ndarray, "m 4"]) -> Int[np.ndarray, "t 3"]:
    faces = tetrahedra[:, _TETRAHEDRON_FACES].reshape(-1, 3)
    _, first, uses = np.unique(np.sort(faces), axis=0, return_index=True, return_counts=True)
    return faces[np.sort(first[uses == 1])]
