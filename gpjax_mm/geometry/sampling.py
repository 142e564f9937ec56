"""Points spread over a surface by area, with no randomness."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.arrays import sorting_order
from gpjax_mm.geometry.mesh import Mesh

# Multiples of these fill the unit square evenly (they are powers of the plastic number).
_IRRATIONAL_STEPS = np.array([0.7548776662466927, 0.5698402909980532])
_CURVE_BITS = 8


class SurfaceSamples(NamedTuple):
    points: Float[np.ndarray, "count 3"]
    normals: Float[np.ndarray, "count 3"]
    triangle: Int[np.ndarray, " count"]
    weights: Float[np.ndarray, "count 3"]
    area: float


def sample_surface(mesh: Mesh, count: int) -> SurfaceSamples:
    """One point in each of `count` equal parts of the area, taken in triangle order."""
    area_vectors = mesh.area_vectors()
    areas = np.sqrt(np.einsum("md,md->m", area_vectors, area_vectors))
    if not areas.any():
        raise InputError("the mesh has no triangle with an area")
    cumulative = np.cumsum(areas)
    triangle = np.searchsorted(cumulative, (np.arange(count) + 0.5) * (cumulative[-1] / count))
    steps = np.arange(1, count + 1) * _IRRATIONAL_STEPS[:, None]
    u, v = steps - np.floor(steps)
    root = np.sqrt(u)
    weights = np.stack([1 - root, root * (1 - v), root * v], axis=1)
    corners = mesh.vertices.take(mesh.triangles[triangle], axis=0)
    # Counted from the longest edge, so that it does not matter at which corner a file starts.
    edges = corners[:, [1, 2, 0]] - corners[:, [2, 0, 1]]
    first = np.einsum("qkd,qkd->qk", edges, edges).argmax(axis=1)
    weights = np.take_along_axis(weights, (np.arange(3) - first[:, None]) % 3, axis=1)
    points = np.einsum("qk,qkd->qd", weights, corners)
    normals = area_vectors[triangle] / areas[triangle, None]
    return SurfaceSamples(points, normals, triangle, weights, float(cumulative[-1]))


def principal_axes(points: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "3 3"]:
    """A rotation whose columns are the axes, longest first, with signs that follow the shape."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    local = centred @ axes
    axes = axes * np.where(np.einsum("nd,nd,nd->d", local, local, local) < 0, -1, 1)
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    return axes


def space_filling_order(points: Float[np.ndarray, "n 3"]) -> Int[np.ndarray, " n"]:
    """The order along a Z curve, in which every k-th point makes an evenly spread subset."""
    columns = np.ascontiguousarray(points.T)
    columns -= columns.min(axis=1, keepdims=True)
    x, y, z = (columns * ((2**_CURVE_BITS - 1) / columns.max())).astype(np.intp)
    values = np.arange(2**_CURVE_BITS)
    spaced = np.sum([(values >> bit & 1) << 3 * bit for bit in range(_CURVE_BITS)], axis=0)
    return sorting_order(spaced[x] << 2 | spaced[y] << 1 | spaced[z])
