"""The fine stage: a surface moved along its own normals onto a scan that lies close by."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.sparse import coo_array, csr_array, diags_array
from scipy.sparse.linalg import cg

from gpjax_mm.geometry.locate import Locator
from gpjax_mm.geometry.mesh import Mesh

_STIFFNESSES = (4.0, 1.0, 0.25, 0.06)
_FADE = 0.02  # Where nothing was seen, an offset dies away over about 1 / √this edges.
_NORMAL_SMOOTHINGS, _UNFOLDINGS = 3, 12
_LEAST_COSINE = 0.3  # Between a vertex's normal and that of a triangle that may be its match.
_LEAST_AREA = 0.2  # Of a triangle's old area, as seen along its old normal.
_SLANT = 0.7  # The cosine beyond which a gap runs along the surface, as it does to a hole's edge.


class Offsets(NamedTuple):
    """The way along each normal to the scan, whether the scan is there, and the closest gap."""

    heights: Float[np.ndarray, " n"]
    seen: Float[np.ndarray, " n"]
    distances: Float[np.ndarray, " n"]


class NormalField:
    """Smooth outward normals of a repaired mesh, and its graph Laplacian."""

    def __init__(self, mesh: Mesh) -> None:
        count, (a, b, c) = len(mesh.vertices), mesh.triangles.T
        ends = np.r_[a, b, c, b, c, a], np.r_[b, c, a, a, b, c]
        self.links = csr_array(coo_array((np.full(len(ends[0]), 1 / 12), ends), (count, count)))
        self.laplacian = diags_array(self.links.sum(axis=1)) - self.links
        vectors, corners = mesh.area_vectors().repeat(3, axis=0), mesh.triangles.ravel()
        normals = _unit(np.column_stack([np.bincount(corners, v, count) for v in vectors.T]))
        for _ in range(_NORMAL_SMOOTHINGS):
            normals = _unit(normals / 2 + self.links @ normals)
        self.mesh, self.normals = mesh, normals

    def moved(self, heights: Float[np.ndarray, " n"]) -> Mesh:
        return self.mesh.with_vertices(self.mesh.vertices + heights[:, None] * self.normals)

    def offsets(
        self, scan: Locator, heights: Float[np.ndarray, " n"], reach: float, slack: float
    ) -> Offsets:
        """Measured from the vertices at `heights`. A gap under `slack` may run in any direction."""
        points = self.moved(heights).vertices
        found = scan(points, facing=reach * self.normals)
        facets, gaps = scan.normals[found.triangle], found.points - points
        cosines, depths = np.vecdot(facets, self.normals), np.vecdot(facets, gaps)
        beside = found.distances**2 - depths**2
        is_over = (beside < slack**2) | (
            np.abs(np.vecdot(gaps, self.normals)) > _SLANT * found.distances
        )
        total = heights + depths / np.maximum(cosines, _SLANT)
        seen = (cosines > _LEAST_COSINE) & is_over & (np.abs(total) < reach)
        seen &= found.distances < reach
        return Offsets(total, seen.astype(float), found.distances)

    def smoothed(
        self, values: Float[np.ndarray, " n"], weights: Float[np.ndarray, " n"], stiffness: float
    ) -> Float[np.ndarray, " n"]:
        matrix = csr_array(
            stiffness * self.laplacian + diags_array(weights + _FADE * stiffness * (1 - weights))
        )
        jacobi = diags_array(1 / matrix.diagonal())
        return cg(matrix, weights * values, M=jacobi, rtol=1e-3, maxiter=60)[0]

    def without_folds(self, heights: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
        """The heights, drawn back wherever they would crush or turn over a triangle."""
        before, triangles = self.mesh.area_vectors(), self.mesh.triangles
        least, heights = _LEAST_AREA * np.vecdot(before, before), heights.copy()
        rows = np.arange(len(triangles))
        for attempt in range(len(heights)):
            around = Mesh(self.moved(heights).vertices, triangles[rows])
            crushed = rows[np.vecdot(before[rows], around.area_vectors()) < least[rows]]
            if not len(crushed):
                break
            touched = np.bincount(triangles[crushed].ravel(), minlength=len(heights)) > 0
            heights[touched] *= 0.7 if attempt < _UNFOLDINGS else 0
            rows = np.flatnonzero(touched[triangles].any(axis=1))
        return heights


def detail_heights(
    field: NormalField,
    scan: Locator,
    first: Offsets,
    trust: Float[np.ndarray, " n"],
    reach: float,
    slack: float,
) -> Float[np.ndarray, " n"]:
    """Heights as smooth as the scan's noise calls for, by generalised cross-validation.

    No vertex slides, since each keeps to its normal. Where `trust` is zero the scan is ignored.
    """
    weights = first.seen * trust
    if not weights.any():
        return np.zeros(len(weights))
    rough = field.without_folds(field.smoothed(first.heights, weights, _STIFFNESSES[1]))
    values, seen, _ = field.offsets(scan, rough, reach, slack)
    weights = seen * trust
    probe = np.random.default_rng(0).choice([-1.0, 1.0], len(weights))
    best, lowest = rough, np.inf
    for stiffness in _STIFFNESSES:
        heights = field.smoothed(values, weights, stiffness)
        free = weights @ (1 - probe * field.smoothed(probe, weights, stiffness))
        # Absolute errors, so that a few wrong matches do not decide for the whole surface.
        error = weights @ np.abs(heights - values) / max(free, 1e-9)
        if error > lowest:
            break
        best, lowest = heights, error
    return field.without_folds(best)


def _unit(vectors: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3"]:
    return vectors / np.maximum(np.sqrt(np.einsum("nd,nd->n", vectors, vectors)), 1e-300)[:, None]
