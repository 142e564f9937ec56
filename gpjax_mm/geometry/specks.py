"""Loose bits that segmentation and scanners leave around an object."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.sampling import sample_surface

_SMALL, _MOST = 0.01, 0.05  # Shares of the area: of one speck, and of all.
_FAR = 0.025  # Of the root of the area.


def without_specks(mesh: Mesh) -> Mesh:
    """A welded mesh less the triangles of small pieces that lie away from the large ones.

    A small piece close by, such as a tooth, may be part of the object, and stays.
    """
    pieces = _pieces(mesh)
    if np.all(pieces == pieces[:1]):
        return mesh
    areas = np.linalg.norm(mesh.area_vectors(), axis=1)
    small = np.bincount(pieces, areas)[pieces] < _SMALL * areas.sum()
    if not small.any() or areas[small].sum() > _MOST * areas.sum():
        return mesh
    body = sample_surface(Mesh(mesh.vertices, mesh.triangles[~small]), 2**14)
    gaps, _ = KDTree(body.points).query(mesh.vertices[mesh.triangles[small, 0]])
    near = pieces[small][gaps < _FAR * np.sqrt(body.area)]
    return Mesh(mesh.vertices, mesh.triangles[~small | np.isin(pieces, near)], mesh.space)


def _pieces(mesh: Mesh) -> np.ndarray:
    """The connected piece of each triangle."""
    tails, heads = mesh.triangles[:, :2].ravel(), mesh.triangles[:, 1:].ravel()
    graph = coo_array((np.ones(len(tails), bool), (tails, heads)), shape=(len(mesh.vertices),) * 2)
    return connected_components(graph, directed=False)[1][mesh.triangles[:, 0]]
