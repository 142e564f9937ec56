"""A scan's triangles as a clean file would have them, whatever the exporter did."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.specks import without_specks
from gpjax_mm.geometry.topology import Joins, joins, welded

_FIN, _ALL_FINS = 0.01, 0.05  # Shares of the area.
_NESTED_PIECES = 16  # Only the largest pieces are asked whether they line a cavity.


def repaired(mesh: Mesh) -> Mesh:
    """The same vertices, with triangles that are joined, face outwards and occur once.

    Far specks are left out, and so are small fins on edges that more than two triangles share.
    An open piece faces away from its own centre.
    """
    links = joins(mesh.triangles)
    if 2 * len(links.first) != mesh.triangles.size:  # It is not a closed manifold as it stands.
        mesh = _distinct(welded(mesh))
        links = joins(mesh.triangles)
    if not len(mesh.triangles):
        return mesh
    flipped, pieces = _consistent_sides(links, len(mesh.triangles))
    vectors = mesh.area_vectors() * np.where(flipped, -1, 1)[:, None]
    corners = mesh.vertices.take(mesh.triangles, axis=0)
    areas = np.sqrt(np.einsum("md,md->m", vectors, vectors))
    inwards = _faces_inwards(np.einsum("mkd->md", corners) / 3, vectors, areas, pieces)
    if not links.opposed.any():  # Only the file knows which of several sheets is an inner wall.
        is_open = 2 * np.bincount(pieces[links.first], None, len(inwards)) < 3 * np.bincount(pieces)
        inwards[is_open] = inwards[np.bincount(pieces, areas).argmax()]
    flipped ^= inwards[pieces]
    triangles = np.where(flipped[:, None], mesh.triangles[:, ::-1], mesh.triangles)
    if not pieces.any():
        return Mesh(mesh.vertices, triangles, mesh.space)
    fins = np.isin(pieces, pieces[links.crowded])
    fins &= np.bincount(pieces, areas)[pieces] < _FIN * areas.sum()
    fins &= areas[fins].sum() < _ALL_FINS * areas.sum()
    return without_specks(Mesh(mesh.vertices, triangles[~fins], mesh.space))


def _distinct(mesh: Mesh) -> Mesh:
    """Without triangles that repeat a vertex or an earlier triangle."""
    rows = np.sort(mesh.triangles, axis=1)
    order = np.lexsort(rows.T)
    kept = (rows[:, 0] != rows[:, 1]) & (rows[:, 1] != rows[:, 2])
    kept[order[1:]] &= np.diff(rows[order], axis=0).any(axis=1)
    return Mesh(mesh.vertices, mesh.triangles[kept], mesh.space)


def _consistent_sides(
    links: Joins, count: int
) -> tuple[Bool[np.ndarray, " m"], Int[np.ndarray, " m"]]:
    """Which triangles to flip so that neighbours agree, and the piece of each."""

    def components(tails: np.ndarray, heads: np.ndarray, size: int) -> np.ndarray:
        graph = coo_array((np.ones(len(tails), bool), (tails, heads)), shape=(size, size))
        return connected_components(graph, directed=False)[1]

    if not links.opposed.any():
        return np.zeros(count, bool), components(links.first, links.second, count)
    # Each triangle has a node for each side, and an edge joins the sides that belong together.
    tails = np.r_[links.first, links.first + count]
    heads = np.r_[links.second + count * links.opposed, links.second + count * ~links.opposed]
    front, back = components(tails, heads, 2 * count).reshape(2, count)
    return back < front, np.unique(np.minimum(front, back), return_inverse=True)[1]


def _faces_inwards(
    centroids: Float[np.ndarray, "m 3"],
    vectors: Float[np.ndarray, "m 3"],
    areas: Float[np.ndarray, " m"],
    pieces: Int[np.ndarray, " m"],
) -> Bool[np.ndarray, " pieces"]:
    """Into the material: a piece that lines a cavity of another should face its own centre."""
    sizes = np.bincount(pieces, areas)
    centres = np.column_stack([np.bincount(pieces, areas * column) for column in centroids.T])
    centres /= np.maximum(sizes, 1e-300)[:, None]
    inwards = np.bincount(pieces, np.einsum("md,md->m", centroids - centres[pieces], vectors)) < 0
    signs = np.where(inwards, -1, 1)
    for piece in np.argsort(-sizes)[1:_NESTED_PIECES]:
        members = np.flatnonzero(pieces == piece)
        enclosures = []
        for probe in centroids[members[[0, len(members) // 2, -1]]]:
            rays = centroids - probe
            cubes = np.einsum("md,md->m", rays, rays) ** 1.5 + 1e-300
            angles = np.bincount(pieces, np.einsum("md,md->m", rays, vectors) / cubes)
            enclosures.append((signs * angles > 0.8 * 4 * np.pi) & (sizes > sizes[piece]))
        inwards[piece] ^= bool(np.all(enclosures, axis=0).sum() % 2)
    return inwards
