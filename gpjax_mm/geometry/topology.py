"""Which triangles touch. NumPy: this is preparation, not fitting."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from gpjax_mm.geometry.arrays import sorting_order
from gpjax_mm.geometry.mesh import Mesh


class Joins(NamedTuple):
    """The edges of exactly two triangles, and the triangles at an edge of more.

    Two are `opposed` if they run along their edge the same way, and so face different sides.
    """

    first: Int[np.ndarray, " joins"]
    second: Int[np.ndarray, " joins"]
    opposed: Bool[np.ndarray, " joins"]
    crowded: Int[np.ndarray, " crowded"]


def _sorted_edges(triangles: Int[np.ndarray, "m 3"]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The corners by their opposite edge, which equal the next, and which edges run upwards."""
    tail, head = triangles[:, [1, 2, 0]].ravel(), triangles[:, [2, 0, 1]].ravel()
    edges = np.minimum(tail, head) * (np.int64(tail.max(initial=0)) + 1) + np.maximum(tail, head)
    order = sorting_order(edges)
    return order, np.diff(edges[order]) == 0, tail < head


def joins(triangles: Int[np.ndarray, "m 3"]) -> Joins:
    order, same, upwards = _sorted_edges(triangles)
    flanked = np.pad(same, 1)
    in_run = flanked[:-2] | flanked[2:]
    pairs, runs = np.flatnonzero(same & ~in_run), np.flatnonzero(same & in_run)
    first, second = order[pairs], order[pairs + 1]
    crowded = order[np.r_[runs, runs + 1]] // 3
    return Joins(first // 3, second // 3, upwards[first] == upwards[second], crowded)


def neighbours(triangles: Int[np.ndarray, "m 3"]) -> Int[np.ndarray, "m 3"]:
    """The triangle across the edge opposite each corner; on a boundary, the triangle itself."""
    order, same, _ = _sorted_edges(triangles)
    shared = np.flatnonzero(same)
    first, second = order[shared], order[shared + 1]
    across = np.arange(triangles.size)
    across[first], across[second] = second, first
    return (across // 3).astype(np.int32).reshape(-1, 3)


def boundary_edges(across: Int[np.ndarray, "m 3"]) -> int:
    return int(np.count_nonzero(across == np.arange(len(across))[:, None]))


def is_open(mesh: Mesh) -> bool:
    return boundary_edges(neighbours(mesh.triangles)) > 0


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


def merged(meshes: Sequence[Mesh]) -> Mesh:
    """One mesh with the vertices and triangles of all, in order."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    triangles = [mesh.triangles + start for mesh, start in zip(meshes, starts, strict=True)]
    vertices = np.concatenate([mesh.vertices for mesh in meshes])
    return Mesh(vertices, np.concatenate(triangles), meshes[0].space)
