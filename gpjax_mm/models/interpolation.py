"""Values at the vertices of a mesh, read at any points."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.locate import locate
from gpjax_mm.geometry.mesh import Mesh


class Interpolation(NamedTuple):
    """The barycentric weights of each point's closest point, and the point's offset from it."""

    weights: csr_array
    offsets: Float[np.ndarray, "q 3"]

    def __call__(self, values: Float[np.ndarray, "n *value"]) -> Float[np.ndarray, "q *value"]:
        values = np.asarray(values)
        flat = self.weights.astype(np.result_type(values, np.float32)) @ values.reshape(
            len(values), -1
        )
        return flat.reshape(len(self.offsets), *values.shape[1:])


def interpolation(mesh: Mesh, points: ArrayLike) -> Interpolation:
    """Linear within triangles. A vertex in no triangle serves the points that are closest to it."""
    points = np.asarray(points, dtype=np.float64)
    if points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all():
        raise InputError(f"points must be finite and of shape (count, 3), got shape {points.shape}")
    corners, weights = np.zeros(points.shape, dtype=int), np.zeros(points.shape)
    distances = np.full(len(points), np.inf)
    if len(mesh.triangles) and len(points):
        triangle, weights, _, distances = locate(mesh, points)
        corners = mesh.triangles[triangle]
    if len(loose := np.setdiff1d(np.arange(len(mesh.vertices)), mesh.triangles)):
        gaps, nearest = KDTree(mesh.vertices[loose]).query(points)
        closer = (gaps < distances)[:, None]
        corners = np.where(closer, loose[nearest][:, None], corners)
        weights = np.where(closer, [1.0, 0.0, 0.0], weights)
    matrix = csr_array(
        (weights.ravel(), corners.ravel(), 3 * np.arange(len(points) + 1)),
        shape=(len(points), len(mesh.vertices)),
    )
    return Interpolation(matrix, points - matrix @ mesh.vertices)
