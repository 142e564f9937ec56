"""Small meshes, and the dense mathematics that models are checked against."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.models.low_rank import LowRankGP

ROTATION = Rotation.from_rotvec([0.4, -1.1, 2.0]).as_matrix()


def blob(subdivisions=2):
    """A closed surface with no symmetry and unevenly spaced vertices."""
    sphere = trimesh.creation.icosphere(subdivisions)
    points = sphere.vertices + np.array([0.5, 0.2, 0.1])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return Mesh(points * [60, 35, 25] + 8 * np.sin(2 * points[:, [1, 2, 0]] + 1), sphere.faces)


def skewed_model(rank=7, **fields):
    """A model whose basis is neither orthogonal nor in order."""
    rng, mesh = np.random.default_rng(1), blob()
    basis = rng.normal(size=(len(mesh.vertices), 3, rank)) @ rng.normal(size=(rank, rank))
    mean = mesh.vertices + rng.normal(size=mesh.vertices.shape)
    return LowRankGP(mesh, mean, basis.astype(np.float32), **fields)


def covariance(model):
    basis = model.basis.reshape(model.mean.size, model.rank).astype(np.float64)
    return basis @ basis.T


def dense(kernel, points):
    gram = kernel.gram(points)
    if gram.ndim == 2:
        return np.kron(gram, np.eye(3))
    return gram.transpose(0, 2, 1, 3).reshape(points.size, points.size)


def weighted_eigenvalues(matrix, mesh):
    roots = np.sqrt(mesh.vertex_weights()).repeat(len(matrix) // len(mesh.vertices))
    return np.linalg.eigvalsh(matrix * np.outer(roots, roots))[::-1]
