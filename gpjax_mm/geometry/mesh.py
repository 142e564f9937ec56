"""Triangle meshes and their measures. NumPy in float64: this is preparation, not fitting."""

from typing import Literal

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

Space = Literal["RAS", "LPS"]


def _as_points(values: ArrayLike) -> Float[np.ndarray, "n 3"]:
    return np.asarray(values, dtype=np.float64)


def _as_indices(values: ArrayLike) -> Int[np.ndarray, "m 3"]:
    return np.asarray(values, dtype=np.int32)


class Mesh(eqx.Module):
    """Vertices in the order that defines correspondence, and the triangles between them.

    `space` is the anatomical coordinate system that the file declared, if any.
    """

    vertices: Float[np.ndarray, "n 3"] = eqx.field(converter=_as_points)
    triangles: Int[np.ndarray, "m 3"] = eqx.field(converter=_as_indices)
    space: Space | None = eqx.field(default=None, static=True)

    def with_vertices(self, vertices: ArrayLike) -> "Mesh":
        return Mesh(vertices, self.triangles, self.space)

    def area_vectors(self) -> Float[np.ndarray, "m 3"]:
        """Each triangle's normal, as long as its area."""
        a, b, c = (self.vertices.take(corner, axis=0) for corner in self.triangles.T)
        return 0.5 * np.cross(b - a, c - a)

    def vertex_areas(self) -> Float[np.ndarray, " n"]:
        """A third of the area of each triangle at a vertex; zero for an unused vertex."""
        thirds = np.linalg.norm(self.area_vectors(), axis=1) / 3
        return np.bincount(self.triangles.ravel(), thirds.repeat(3), len(self.vertices))

    def vertex_weights(self) -> Float[np.ndarray, " n"]:
        """Shares of the area that sum to one; equal shares where there is no area."""
        areas = self.vertex_areas()
        return areas / areas.sum() if areas.any() else np.full(len(areas), 1 / len(areas))

    def centre(self) -> Float[np.ndarray, "3"]:
        """The centroid of the surface."""
        return self.vertex_weights() @ self.vertices

    def radius(self) -> float:
        """Root mean square distance of the surface from its centroid.

        Unlike a bounding box, this size depends on neither the pose nor stray vertices.
        """
        weights = self.vertex_weights()
        offsets = self.vertices - weights @ self.vertices
        return float(np.sqrt(weights @ np.sum(offsets**2, axis=1)))
