"""The prior that a plain reference mesh gets."""

import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.kernels import Kernel, Linear, MultiScale
from gpjax_mm.models.approximation import scalar_basis
from gpjax_mm.models.low_rank import LowRankGP

# Lengths are shares of the root of the area, so that any surface takes about the same rank.
_LENGTHS = np.geomspace(0.9, 0.07, 4)
_AMPLITUDES = 0.037 * _LENGTHS**0.7
_STRAIN_SD, _GROWTH_SD = 0.05, 0.1
_TOLERANCE, MAX_RANK = 0.002, 300


def generic_kernel(reference: Mesh) -> Kernel:
    """Smooth deformations at four lengths, and stretching and shearing of the whole."""
    size = np.sqrt(reference.vertex_areas().sum())
    return MultiScale(size * _AMPLITUDES, size * _LENGTHS) + Linear(_STRAIN_SD, reference.centre())


def generic_model(
    reference: Mesh, landmarks: Landmarks | None = None, *, rank: int | None = None
) -> LowRankGP:
    """`generic_kernel` plus uniform growth, less the rigid motions, which the pose explains.

    Without `rank` it leaves out 0.2% of the variance, or has 300 modes if that is fewer.
    A shape mode that imitates a rotation would tie itself to the pose along a curve, and such
    a ridge slows every sampler.
    """
    if not reference.area_vectors().any():
        raise InputError("a reference needs triangles with an area, and this has none")
    kernel, weights = generic_kernel(reference), reference.vertex_weights()
    most = rank or MAX_RANK
    # Six modes are lost with the rigid motions.
    size = {"rank": most + 6} if rank else {"max_rank": most + 6}
    modes = scalar_basis(reference, kernel, tolerance=_TOLERANCE, **size)
    positions = (reference.vertices - reference.centre()) / reference.radius()
    # Every field here is `functions @ matrix`, so the algebra is done on the small matrices.
    functions = np.column_stack([np.ones(len(weights)), positions, modes])
    gram = np.kron(functions.T @ (weights[:, None] * functions), np.eye(3))

    growth = np.zeros((len(gram), 1))
    growth[3:12, 0] = _GROWTH_SD * reference.radius() * np.eye(3).ravel()
    fields = np.column_stack([growth, np.eye(len(gram))[:, 12:]])
    rigid = _rigid_motions(len(gram))
    fields -= rigid @ np.linalg.lstsq(rigid.T @ gram @ rigid, rigid.T @ gram @ fields)[0]

    variances, rotation = np.linalg.eigh(fields.T @ gram @ fields)
    rank = min(most, int(np.count_nonzero(variances > 1e-9 * variances[-1])))
    fields = fields @ rotation[:, ::-1][:, :rank]
    basis = np.float32(functions) @ np.float32(fields).reshape(functions.shape[1], -1)
    return LowRankGP(reference, reference.vertices, basis.reshape(-1, 3, rank), landmarks)


def _rigid_motions(size: int) -> Float[np.ndarray, "size 6"]:
    motions = np.zeros((size, 6))
    motions[:3, :3] = np.eye(3)
    motions[3:12, 3:] = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9).T
    return motions
