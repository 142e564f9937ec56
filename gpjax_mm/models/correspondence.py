"""Checks that vertex i is the same point of the object on every mesh."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.models.procrustes import align, centred, radii

_REMEDY = (
    "fit one reference to every mesh (`gpjax-mm build --register`), or export them with their "
    "vertex order kept, which STL cannot do"
)
# An edge is torn if it is this many times its counterpart, and longer by this share of the radius.
_TORN_STRETCH, _TORN_EXCESS = 4.0, 0.2
_MOST_TORN_EDGES = 0.01
# Shapes of radius one are √2 apart when unrelated; this distance is a correlation of 0.7.
_UNRELATED_DISTANCE = 0.77
# The normals of a closed surface cancel; those of a face or a sheet do not.
_LARGEST_OPENING = 0.2


def require_correspondence(meshes: Sequence[Mesh], names: Sequence[str]) -> None:
    """Refuse meshes whose counts or triangles differ, or whose vertices are in another order."""
    first, triangles = meshes[0], _canonical(meshes[0].triangles)
    for mesh, name in zip(meshes, names, strict=True):
        if len(mesh.vertices) != len(first.vertices):
            raise InputError(
                f"{name} has {len(mesh.vertices):,} vertices and {names[0]} has "
                f"{len(first.vertices):,}, so they are not in correspondence: {_REMEDY}"
            )
        if not (len(mesh.vertices) and np.isfinite(mesh.vertices).all() and mesh.radius() > 0):
            raise InputError(f"{name} has no extent, or vertices that are not finite")
        is_same = np.array_equal(mesh.triangles, first.triangles)
        if not (is_same or np.array_equal(_canonical(mesh.triangles), triangles)):
            raise InputError(
                f"{name} has other triangles than {names[0]}, so they are not in correspondence: "
                f"{_REMEDY}"
            )
    # A permutation lengthens edges, so the mesh with the shortest ones is the one to trust.
    edges = np.stack([triangles, np.roll(triangles, 1, axis=1)]).reshape(2, -1)
    used = np.unique(triangles) if len(triangles) else np.arange(len(first.vertices))
    weights = np.bincount(used, minlength=len(first.vertices)) / len(used)

    def normalised(mesh: Mesh) -> Float[np.ndarray, "n 3"]:
        return centred(mesh.vertices, weights) / radii(mesh.vertices, weights)

    totals = np.array([_lengths(normalised(mesh), edges).sum() for mesh in meshes])
    trusted = 0 if totals[0] <= 1.001 * totals.min() else int(np.argmin(totals))
    base = normalised(meshes[trusted])
    for mesh, name in zip(meshes, names, strict=True):
        shape = normalised(mesh)
        if _is_torn(shape, base, edges) or _is_unrelated(shape, base, weights):
            raise InputError(
                f"the vertices of {name} are in another order than those of {names[trusted]}, so "
                f"they are not in correspondence: {_REMEDY}"
            )


def handedness(mesh: Mesh) -> int:
    """The sign of the enclosed volume, which mirroring flips; zero for an open surface."""
    normals = mesh.area_vectors()
    areas = np.linalg.norm(normals, axis=1)
    if np.linalg.norm(normals.sum(axis=0)) >= _LARGEST_OPENING * areas.sum():
        return 0
    return int(np.sign(np.sum(normals * (mesh.vertices[mesh.triangles[:, 0]] - mesh.centre()))))


def _canonical(triangles: Int[np.ndarray, "m 3"]) -> Int[np.ndarray, "m 3"]:
    """The order of the triangles and of their corners has no bearing on correspondence."""
    corners = np.sort(triangles, axis=1)
    return corners[np.lexsort(corners.T)]


def _lengths(shape: Float[np.ndarray, "n 3"], edges: Int[np.ndarray, "2 e"]) -> np.ndarray:
    return np.linalg.norm(shape[edges[0]] - shape[edges[1]], axis=1)


def _is_torn(
    shape: Float[np.ndarray, "n 3"], base: Float[np.ndarray, "n 3"], edges: Int[np.ndarray, "2 e"]
) -> bool:
    """Whether many edges are far too long, or nearly all those of one misplaced vertex."""
    lengths, usual = _lengths(shape, edges), _lengths(base, edges)
    torn = (lengths > _TORN_STRETCH * usual) & (lengths > usual + _TORN_EXCESS)
    ends = edges.ravel()
    misplaced = np.bincount(ends, np.tile(torn, 2)) > 0.75 * np.bincount(ends)
    return bool(torn.sum() > _MOST_TORN_EDGES * len(torn) or misplaced.any())


def _is_unrelated(
    shape: Float[np.ndarray, "n 3"],
    base: Float[np.ndarray, "n 3"],
    weights: Float[np.ndarray, " n"],
) -> bool:
    """Catches what edges cannot show: very coarse meshes, point sets and triangle soups."""
    either_hand = align(np.stack([shape, -shape]), base, weights)
    return bool(radii(either_hand - base, weights).min() > _UNRELATED_DISTANCE)
