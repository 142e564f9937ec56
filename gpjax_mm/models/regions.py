"""Parts of a mesh, given as a mask or as vertex indices."""

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.kernels import VertexField
from gpjax_mm.kernels.algebra import require_positive


def region_indices(region: ArrayLike, count: int) -> Int[np.ndarray, " k"]:
    """The vertices of a region, out of `count`. Indices keep their order."""
    indices = np.asarray(region)
    if indices.dtype == bool and indices.shape == (count,):
        indices = np.flatnonzero(indices)
    if indices.size == 0:
        raise InputError("the region holds no vertex")
    if not (
        indices.ndim == 1
        and np.issubdtype(indices.dtype, np.integer)
        and 0 <= indices.min() <= indices.max() < count
        and len(np.unique(indices)) == len(indices)
    ):
        raise InputError(f"a region is {count} booleans, or distinct indices from 0 to {count - 1}")
    return indices


def region_weights(region: ArrayLike, count: int) -> Float[np.ndarray, " n"]:
    """Weights as they are; for a mask or indices, one in the region and zero elsewhere."""
    given = np.asarray(region)
    if given.size and np.issubdtype(given.dtype, np.floating):
        return given
    return np.bincount(region_indices(given, count), minlength=count).astype(np.float64)


def submesh(mesh: Mesh, indices: Int[np.ndarray, " k"]) -> Mesh:
    """These vertices in this order, and the triangles that use no others."""
    renumbered = np.full(len(mesh.vertices), -1)
    renumbered[indices] = np.arange(len(indices))
    triangles = renumbered[mesh.triangles]
    return Mesh(mesh.vertices[indices], triangles[np.all(triangles >= 0, axis=1)], mesh.space)


def fading_weights(mesh: Mesh, region: ArrayLike, width: float) -> Float[np.ndarray, " n"]:
    """One in the region and exp(-d² / width²) at a distance d from it, so that no step shows."""
    require_positive("width", width)
    inside = mesh.vertices[region_indices(region, len(mesh.vertices))]
    offsets = mesh.vertices - VertexField(inside, inside).at(mesh.vertices)
    return np.exp(-np.sum(np.asarray(offsets) ** 2, axis=1) / width**2)
