"""Points spread over a surface by area, with no randomness."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gpjax_mm.geometry.mesh import Mesh

# Multiples of these fill the unit square evenly (they are powers of the plastic number).
_IRRATIONAL_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


class SurfaceSamples(NamedTuple):
    points: Float[np.ndarray, "count 3"]
    triangle: Int[np.ndarray, " count"]


def sample_surface(mesh: Mesh, areas: Float[np.ndarray, " m"], count: int) -> SurfaceSamples:
    """One point in each of `count` equal parts of the area, taken in triangle order."""
    cumulative = np.cumsum(areas)
    triangle = np.searchsorted(cumulative, (np.arange(count) + 0.5) * (cumulative[-1] / count))
    steps = np.arange(1, count + 1) * _IRRATIONAL_STEPS[:, None]
    u, v = (steps - np.floor(steps))[..., None]
    a, b, c = (mesh.vertices.take(corner, axis=0) for corner in mesh.triangles[triangle].T)
    return SurfaceSamples(a + np.sqrt(u) * (b - a + v * (c - b)), triangle)


def spread_evenly(points: Float[np.ndarray, "n 3"]) -> Int[np.ndarray, " n"]:
    """An order of 2^k points in which the first 2^j come one from each of 2^j compact parts."""
    groups = np.arange(len(points))[None]
    columns = np.ascontiguousarray(points.T)
    while groups.shape[1] > 1:
        members = columns[:, groups]
        widest = np.ptp(members, axis=2).argmax(axis=0)
        order = np.argsort(members[widest, np.arange(len(groups))], axis=1)
        groups = np.concatenate(np.split(np.take_along_axis(groups, order, axis=1), 2, axis=1))
    return groups.ravel()
