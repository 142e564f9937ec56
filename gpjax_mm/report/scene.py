"""What the 3D viewer is given: meshes small enough to embed, in a frame that shows them well."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import KDTree

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.sampling import principal_axes, sample_surface
from gpjax_mm.geometry.simplify import simplify
from gpjax_mm.geometry.topology import without_unused
from gpjax_mm.report.numbers import round_ticks
from gpjax_mm.report.packing import Packed, pack_floats, pack_integers

MAX_TRIANGLES = 100_000


@dataclass(frozen=True)
class DisplayMesh:
    """A mesh to draw, and the original vertex from which each of its vertices takes its values."""

    mesh: Mesh
    source: Int[np.ndarray, " n"]
    reduced: bool


def display_mesh(mesh: Mesh, max_triangles: int = MAX_TRIANGLES) -> DisplayMesh:
    """The mesh without its unused vertices, reduced if it is too big."""
    reduced = len(mesh.triangles) > max_triangles
    shown = simplify(mesh, max_triangles) if reduced else without_unused(mesh)
    if not reduced and len(shown.vertices) == len(mesh.vertices):
        return DisplayMesh(shown, np.arange(len(mesh.vertices)), reduced)
    return DisplayMesh(shown, nearest_vertices(mesh, shown.vertices), reduced)


def nearest_vertices(mesh: Mesh, points: Float[np.ndarray, "k 3"]) -> Int[np.ndarray, " k"]:
    """Of those that a triangle uses: the others may carry meaningless values."""
    used = np.flatnonzero(np.bincount(mesh.triangles.ravel()))
    return used[KDTree(mesh.vertices[used], balanced_tree=False).query(points)[1]]


@dataclass(frozen=True)
class ViewFrame:
    """Centred and of unit size, as WebGL has only float32, with the longest axis as x."""

    centre: Float[np.ndarray, "3"]
    axes: Float[np.ndarray, "3 3"]
    radius: float

    @classmethod
    def around(cls, mesh: Mesh) -> "ViewFrame":
        points = sample_surface(mesh, 4096).points
        return cls(points.mean(axis=0), principal_axes(points), mesh.radius())

    def vectors(self, vectors: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3"]:
        return vectors @ self.axes / self.radius

    def points(self, points: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3"]:
        return self.vectors(points - self.centre)

    def pack(self, mesh: Mesh) -> dict[str, Packed]:
        return {
            "positions": pack_floats(self.points(mesh.vertices)),
            "triangles": pack_integers(mesh.triangles),
        }


def colour_scale(values: Float[np.ndarray, " n"]) -> dict[str, Any]:
    """From zero to a round value. The top percent may saturate, lest it flatten all the rest."""
    finite = values[np.isfinite(values)]
    ticks = round_ticks(0, float(np.quantile(finite, 0.99)) if finite.size else 0)
    return {"top": max(ticks), "labels": list(ticks.values())}


def colouring(values: Float[np.ndarray, " n"]) -> dict[str, Any]:
    """A colour scale and each vertex's place on it. An undefined value counts as the largest."""
    scale = colour_scale(values)
    return {"scale": scale, "levels": pack_floats(np.fmin(values / scale["top"], 1), bits=8)}
