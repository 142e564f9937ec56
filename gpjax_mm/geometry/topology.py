"""Which triangles touch. NumPy: this is preparation, not fitting."""

import numpy as np
from jaxtyping import Int

from gpjax_mm.geometry.arrays import sorting_order
from gpjax_mm.geometry.mesh import Mesh


def neighbours(triangles: Int[np.ndarray, "m 3"]) -> Int[np.ndarray, "m 3"]:
    """The triangle across the edge opposite each corner; on a boundary, the triangle itself."""
    tail, head = triangles[:, [1, 2, 0]].ravel(), triangles[:, [2, 0, 1]].ravel()
    edges = np.minimum(tail, head) * (np.int64(tail.max(initial=0)) + 1) + np.maximum(tail, head)
    order = sorting_order(edges)
    shared = np.flatnonzero(np.diff(edges[order]) == 0)
    first, second = order[shared], order[shared + 1]
    across = np.arange(len(edges))
    across[first], across[second] = second, first
    return (across // 3).astype(np.int32).reshape(-1, 3)


def boundary_edges(across: Int[np.ndarray, "m 3"]) -> int:
    return int(np.count_nonzero(across == np.arange(len(across))[:, None]))


def welded(mesh: Mesh) -> Mesh:
    """The same vertices and triangles, with coincident vertices named by one index.

    This closes texture seams and triangle soups, so that a walk can cross them.
    """
    order = np.lexsort(mesh.vertices.T)
    starts = np.r_[True, np.any(np.diff(mesh.vertices[order], axis=0) != 0, axis=1)]
    representative = np.empty_like(order)
    representative[order] = order[starts][np.cumsum(starts) - 1]
    return Mesh(mesh.vertices, representative[mesh.triangles], mesh.space)


def without_unused(mesh: Mesh) -> Mesh:
    """Drop triangles that repeat a vertex, and the vertices that no triangle uses."""
    a, b, c = mesh.triangles.T
    triangles = mesh.triangles[(a != b) & (b != c) & (c != a)]
    used = np.bincount(triangles.ravel(), minlength=len(mesh.vertices)) > 0
    return Mesh(mesh.vertices[used], (np.cumsum(used) - 1)[triangles], mesh.space)
