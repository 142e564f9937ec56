"""From a kernel to a low-rank model: the truncated Karhunen-Loève expansion on a mesh."""

import math
from typing import Literal, TypeAlias

import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.kernels import KernelLike
from gpjax_mm.models.factorisation import nystrom, pivoted_cholesky
from gpjax_mm.models.karhunen_loeve import SMALLEST_TOLERANCE, KarhunenLoeve
from gpjax_mm.models.kernel_matrix import KernelMatrix
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.models.memory import require_basis_memory
from gpjax_mm.models.modes import repeat_by_axis

Method: TypeAlias = Literal["cholesky", "nystrom"]

_FACTORISATIONS = {"cholesky": pivoted_cholesky, "nystrom": nystrom}
# A tolerance that takes more modes than this is more likely a slip of units than a wish.
_UNASKED_RANK_LIMIT = 3000


def low_rank_model(
    reference: Mesh,
    kernel: KernelLike,
    *,
    tolerance: float = 0.01,
    rank: int | None = None,
    max_rank: int | None = None,
    landmarks: Landmarks | None = None,
    mean: Float[np.ndarray, "n dim"] | None = None,
    method: Method = "cholesky",
) -> LowRankGP:
    """The leading modes of a Gaussian process on the reference, orthogonal under area weights.

    `tolerance` is the share of the area-weighted variance that may be left out. `max_rank` caps
    the rank that this takes, and `rank` replaces both; `approximation_error` says what was
    reached. A kernel with fewer modes than `rank` gives all that it has. `mean` is the reference's
    shape unless given, as it is for colours.
    """
    mean = reference.vertices if mean is None else np.asarray(mean, dtype=np.float64)
    if mean.ndim != 2 or len(mean) != len(reference.vertices):
        raise InputError(f"a mean of shape {mean.shape} for {len(reference.vertices)} vertices")
    dim = mean.shape[1]
    modes = _leading_modes(reference, kernel, dim, tolerance, rank, max_rank, method)
    if modes.shape[1] != dim:
        modes = repeat_by_axis(modes[:, 0], dim, rank or max_rank)
    return LowRankGP(reference, mean, modes, landmarks)


def scalar_basis(
    reference: Mesh,
    kernel: KernelLike,
    *,
    tolerance: float = 0.01,
    rank: int | None = None,
    max_rank: int | None = None,
) -> Float[np.ndarray, "n functions"]:
    """The shape basis of `low_rank_model` for a scalar kernel, in a ninth of the memory.

    Function j along axis a is mode 3j + a of the model. The ranks count the model's modes.
    """
    modes = _leading_modes(reference, kernel, 3, tolerance, rank, max_rank, "cholesky")
    if modes.shape[1] != 1:
        raise InputError("a matrix-valued kernel has no scalar basis: use `low_rank_model`")
    return modes[:, 0]


def total_variance(reference: Mesh, kernel: KernelLike, dim: int = 3) -> float:
    """The expected squared displacement, averaged over the surface (thesis eq. 3.5)."""
    matrix = KernelMatrix(kernel, reference.vertices[0])
    average = float(reference.vertex_weights() @ matrix.traces(reference.vertices))
    return average * (dim if matrix.is_scalar else 1)


def approximation_error(model: LowRankGP, kernel: KernelLike) -> float:
    """The share of the kernel's area-weighted variance that a model built from it leaves out.

    What is left out is positive semi-definite, so this is the relative error of the whole
    covariance in the trace norm.
    """
    return max(0.0, 1 - model.total_variance() / total_variance(model.reference, kernel, model.dim))


def _leading_modes(
    reference: Mesh,
    kernel: KernelLike,
    dim: int,
    tolerance: float,
    rank: int | None,
    max_rank: int | None,
    method: Method,
) -> Float[np.ndarray, "n components modes"]:
    _check_request(reference, tolerance, rank, max_rank, method)
    points = reference.vertices
    matrix = KernelMatrix(kernel, points[0])
    if not matrix.is_scalar and matrix.components != dim:
        raise InputError(f"a kernel with {matrix.components} components for values with {dim}")
    expansion = KarhunenLoeve(matrix, points, reference.vertex_weights())
    factorise = _FACTORISATIONS[method]
    copies, available = dim // matrix.components, len(points) * matrix.components
    if rank is not None:
        limit = min(math.ceil(rank / copies), available)
        require_basis_memory(len(points), dim, limit * copies)
        return expansion.modes(0.0, limit, factorise)[0]
    # Whole sets of axes, so that the prior has no preferred direction.
    limit = min(max(1, (max_rank or _UNASKED_RANK_LIMIT) // copies), available)
    if max_rank is not None or limit == available:
        return expansion.modes(tolerance, limit, factorise)[0]
    if expansion.fewest_modes(tolerance) < 2 * limit:
        modes, error = expansion.modes(tolerance, limit, factorise)
        if error <= tolerance:
            return modes
    raise InputError(
        f"a tolerance of {tolerance:g} takes more than {_UNASKED_RANK_LIMIT} modes: check the "
        f"kernel's lengths against the mesh's radius of {reference.radius():.3g}, or give "
        "`max_rank`"
    )


def _check_request(
    reference: Mesh, tolerance: float, rank: int | None, max_rank: int | None, method: Method
) -> None:
    if not SMALLEST_TOLERANCE <= tolerance < 1:
        raise InputError(
            f"`tolerance` is a share of the variance, from {SMALLEST_TOLERANCE:g} to below 1; "
            f"got {tolerance}"
        )
    for name, value in {"rank": rank, "max_rank": max_rank}.items():
        if value is not None and value < 1:
            raise InputError(f"`{name}` must be at least 1, got {value}")
    if method not in _FACTORISATIONS:
        raise InputError(f"`method` is {' or '.join(map(repr, _FACTORISATIONS))}, not {method!r}")
    if not (len(reference.vertices) and np.isfinite(reference.vertices).all()):
        raise InputError("the reference has no vertices, or some that are not finite")
