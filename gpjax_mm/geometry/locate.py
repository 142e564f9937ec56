"""Closest points for preparation and reports: any size, in float64, on concrete arrays."""

import functools
from typing import NamedTuple

import jax
import jax.core
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.spatial import KDTree

from gpjax_mm.geometry.arrays import padded
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.sampling import sample_surface
from gpjax_mm.geometry.topology import boundary_edges, neighbours, welded
from gpjax_mm.geometry.walk import walk

_SEEDS, _STEPS, _CHUNK = 6, 4, 4096
_SMALLEST_TABLE = 4**8


class Location(NamedTuple):
    triangle: Int[np.ndarray, " q"]
    weights: Float[np.ndarray, "q 3"]
    points: Float[np.ndarray, "q 3"]
    distances: Float[np.ndarray, " q"]


@jax.jit
def _walk(
    corners: Array, across: Array, seeds: Array, queries: Array, facing: Array
) -> tuple[Array, Array]:
    match = walk(corners, across, seeds.T, queries, _STEPS, facing)
    return match.triangle, match.weights


class Locator:
    """A mesh indexed once, for any number of `locate` calls."""

    @jax.core.eval_context()
    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self.corners = mesh, mesh.vertices.take(mesh.triangles, axis=0)
        # Centroids stand for the small triangles, and samples for the large ones.
        samples, count = sample_surface(mesh, 16_384), len(mesh.triangles)
        sites = np.concatenate([np.einsum("mkd->md", self.corners) / 3, samples.points])
        self.owner = np.concatenate([np.arange(count), samples.triangle]).astype(np.int32)
        self.tree = KDTree(sites, balanced_tree=False, compact_nodes=False)
        self.centre = samples.points.mean(axis=0)
        self.scale = 1 / np.ptp(samples.points, axis=0).max()
        capacity = max(_SMALLEST_TABLE, 4 ** int(np.ceil(np.log2(count) / 2)))
        table = np.float32((self.corners - self.centre) * self.scale).reshape(-1, 9)
        across = neighbours(mesh.triangles)
        if boundary_edges(across):
            across = neighbours(welded(mesh).triangles)
        self.tables = jax.device_put((padded(table, capacity), padded(across, capacity)))

    @functools.cached_property
    def normals(self) -> Float[np.ndarray, "m 3"]:
        vectors = self.mesh.area_vectors()
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)

    @jax.core.eval_context()
    def __call__(
        self, points: Float[np.ndarray, "q 3"], facing: Float[np.ndarray, "q 3"] | None = None
    ) -> Location:
        """A triangle that faces against a point's `facing` counts as further off by its length."""
        points = np.asarray(points, dtype=np.float64)
        seeds = self.owner[self.tree.query(points, k=_SEEDS)[1]]
        vectors = points - self.centre, 0 * points if facing is None else facing
        columns = seeds, *((rows * self.scale).astype(np.float32) for rows in vectors)
        chunks = [
            _walk(*self.tables, *(padded(rows[at : at + _CHUNK], _CHUNK) for rows in columns))
            for at in range(0, max(len(points), 1), _CHUNK)
        ]
        triangle, weights = (np.concatenate(p)[: len(points)] for p in zip(*chunks, strict=True))
        weights = weights / weights.sum(axis=1, keepdims=True, dtype=np.float64)
        closest = np.einsum("qk,qkd->qd", weights, self.corners[triangle])
        return Location(triangle, weights, closest, np.linalg.norm(points - closest, axis=1))


def locate(mesh: Mesh, points: Float[np.ndarray, "q 3"]) -> Location:
    """The closest point on the surface to each point, with its triangle and barycentric weights."""
    return Locator(mesh)(points)
