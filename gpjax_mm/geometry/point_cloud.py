"""Bare points as a surface: one small triangle in the tangent plane of each."""

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree
from scipy.spatial import KDTree

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.repair import repaired

_FEWEST, _MOST = 50, 30_000
_NEIGHBOURS = 12
_SPARSEST = 9.0  # A stray point may stand for this many times the usual area, and no more.
_TURNS = 2 * np.pi / 3 * np.arange(3)


def as_scan(target: Mesh) -> Mesh:
    """A mesh repaired, or a point cloud tiled."""
    return repaired(target) if len(target.triangles) else _tiled(target)


def _tiled(cloud: Mesh) -> Mesh:
    """Triangles that face one way, each with the area that its point stands for."""
    points = np.unique(cloud.vertices, axis=0)
    if len(points) < _FEWEST:
        raise InputError(f"it has no triangles, and too few points ({len(points)}) for a cloud")
    points = points[np.random.default_rng(0).permutation(len(points))[:_MOST]]
    distances, near = map(np.asarray, KDTree(points).query(points, k=_NEIGHBOURS + 1))
    offsets = points[near] - points[near].mean(axis=1, keepdims=True)
    normals, first, _ = np.linalg.eigh(offsets.mT @ offsets)[1].transpose(2, 0, 1)
    areas = np.pi * distances[:, -1] ** 2 / _NEIGHBOURS
    areas = np.where(areas < _SPARSEST * np.median(areas), areas, np.median(areas))
    normals = normals * _outward_signs(points, normals, near)[:, None]
    spokes = np.cos(_TURNS)[:, None] * first[:, None]
    spokes = spokes + np.sin(_TURNS)[:, None] * np.cross(normals, first)[:, None]
    corners = points[:, None] + np.sqrt(4 * areas / 27**0.5)[:, None, None] * spokes
    return Mesh(corners.reshape(-1, 3), np.arange(points.size).reshape(-1, 3), cloud.space)


def _outward_signs(
    points: Float[np.ndarray, "n 3"],
    normals: Float[np.ndarray, "n 3"],
    near: Int[np.ndarray, "n k"],
) -> Float[np.ndarray, " n"]:
    """Handed on along the flattest steps (Hoppe et al. 1992), which avoid crossing a thin wall."""
    count = len(points)
    tails, heads = np.arange(count).repeat(near.shape[1] - 1), near[:, 1:].ravel()
    steps = points[heads] - points[tails]
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    costs = 2 - np.abs(np.vecdot(normals[tails], normals[heads]))
    costs += np.abs(np.vecdot(normals[tails], steps)) + np.abs(np.vecdot(normals[heads], steps))
    graph = coo_array((costs, (tails, heads)), shape=(count + 1, count + 1))
    # One further node roots every piece, so that a single traversal serves them all.
    pieces = connected_components(graph, directed=False)[1][:count]
    roots = np.unique(pieces, return_index=True)[1]
    rooting = coo_array((np.ones(len(roots)), (np.full(len(roots), count), roots)), graph.shape)
    tree = minimum_spanning_tree(graph + rooting)
    order, parents = breadth_first_order(tree, count, directed=False)
    turns = np.where(np.vecdot(normals, normals[parents[:count] % count]) < 0, -1, 1).tolist()
    signs = [1] * (count + 1)
    for node, parent in zip(order[1:].tolist(), parents[order[1:]].tolist(), strict=True):
        signs[node] = signs[parent] * turns[node]
    sides = np.array(signs[:count])
    volumes = np.bincount(pieces, sides * np.vecdot(normals, points - points.mean(axis=0)))
    return sides * np.where(volumes < 0, -1.0, 1.0)[pieces]
