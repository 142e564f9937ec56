"""Closest points for preparation and reports: any size, in float64, on concrete arrays."""

from typing import NamedTuple

import jax
import jax.core
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.spatial import KDTree

from gpjax_mm.geometry.arrays import padded
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.sampling import sample_surface
from gpjax_mm.geometry.topology import neighbours
from gpjax_mm.geometry.walk import walk

_SEEDS, _STEPS, _CHUNK = 6, 4, 4096
_SMALLEST_TABLE = 4**8


class Location(NamedTuple):
    triangle: Int[np.ndarray, " q"]
    weights: Float[np.ndarray, "q 3"]
    points: Float[np.ndarray, "q 3"]
    distances: Float[np.ndarray, " q"]


@jax.jit
def _walk(corners: Array, across: Array, seeds: Array, queries: Array) -> tuple[Array, Array]:
    match = walk(corners, across, seeds.T, queries, _STEPS)
    return match.triangle, match.weights


@jax.core.eval_context()
def locate(mesh: Mesh, points: Float[np.ndarray, "q 3"]) -> Location:
    """The closest point on the surface to each point, with its triangle and barycentric weights."""
    points = np.asarray(points, dtype=np.float64)
    corners = mesh.vertices[mesh.triangles]
    # Centroids stand for the small triangles, and samples for the large ones.
    samples = sample_surface(mesh, 16_384)
    sites = np.concatenate([np.einsum("mkd->md", corners) / 3, samples.points])
    owner = np.concatenate([np.arange(len(corners)), samples.triangle]).astype(np.int32)
    tree = KDTree(sites, balanced_tree=False, compact_nodes=False)
    seeds = owner[tree.query(points, k=_SEEDS)[1]]

    centre = samples.points.mean(axis=0)
    scale = 1 / np.ptp(samples.points, axis=0).max()
    capacity = max(_SMALLEST_TABLE, 4 ** int(np.ceil(np.log2(len(corners)) / 2)))
    table = padded(((corners - centre) * scale).astype(np.float32).reshape(-1, 9), capacity)
    tables = jax.device_put((table, padded(neighbours(mesh.triangles), capacity)))
    queries = ((points - centre) * scale).astype(np.float32)
    chunks = [
        _walk(*tables, *(padded(rows[at : at + _CHUNK], _CHUNK) for rows in (seeds, queries)))
        for at in range(0, max(len(points), 1), _CHUNK)
    ]
    triangle, weights = (np.concatenate(part)[: len(points)] for part in zip(*chunks, strict=True))
    weights = weights / weights.sum(axis=1, keepdims=True, dtype=np.float64)
    closest = np.einsum("qk,qkd->qd", weights, corners[triangle])
    return Location(triangle, weights, closest, np.linalg.norm(points - closest, axis=1))
