"""From a kernel to a low-rank model: the truncated Karhunen-Loève expansion on a mesh.

The modes are found on a sample of the vertices and extended to all of them. There they are made
orthogonal again and their error is measured, so the tolerance holds on the whole mesh.
"""

import math
from typing import Literal, TypeAlias

import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.kernels import KernelLike
from gpjax_mm.models.factorisation import Factor, nystrom, pivoted_cholesky, spread_sample
from gpjax_mm.models.kernel_matrix import KernelMatrix
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.models.memory import require_basis_memory, require_memory, row_blocks
from gpjax_mm.models.modes import modes_within, principal_modes, recombine, repeat_by_axis, spectrum

Method: TypeAlias = Literal["cholesky", "nystrom"]

_FACTORISATIONS = {"cholesky": pivoted_cholesky, "nystrom": nystrom}
# A tolerance that takes more modes than this is more likely a slip of units than a wish.
_UNASKED_RANK_LIMIT = 3000
_SMALLEST_TOLERANCE = 1e-6  # A float32 basis resolves no less.
_SMALLEST_SAMPLE = 2500
_SAMPLES_PER_PIVOT = 6
# Pivots and modes beyond those kept bring the kept ones close to the optimal ones.
_PIVOTS_PER_MODE = 2.25
_SPARE_PIVOTS = 32
_SPARE_MODES = 1.15
_FACTOR_SHARE_OF_TOLERANCE = 0.3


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
    points, weights = reference.vertices, reference.vertex_weights()
    matrix = KernelMatrix(kernel, points[0])
    if not matrix.is_scalar and matrix.components != dim:
        raise InputError(f"a kernel with {matrix.components} components for values with {dim}")
    copies = dim // matrix.components
    if rank is not None:
        limit, tolerance = math.ceil(rank / copies), 0.0
    else:
        # Whole sets of axes, so that the prior has no preferred direction.
        limit = max(1, (max_rank or _UNASKED_RANK_LIMIT) // copies)
    limit = min(limit, len(points) * matrix.components)
    if rank is not None:
        require_basis_memory(len(points), dim, limit * copies)
    traces = matrix.traces(points)
    total = float(weights @ traces)
    if total == 0:
        raise InputError("the kernel has no variance anywhere on the mesh")

    most_pivots = math.ceil(_PIVOTS_PER_MODE * limit) + _SPARE_PIVOTS * matrix.components
    size = _SMALLEST_SAMPLE
    if rank is not None:
        size = max(size, _SAMPLES_PER_PIVOT * most_pivots // matrix.components)
    slack = _FACTOR_SHARE_OF_TOLERANCE
    while True:
        # Drawn where the variance is, which may be one small region.
        indices, shares = spread_sample(weights * traces, size)
        shares = shares / traces[indices]
        is_whole = len(indices) == np.count_nonzero(weights * traces)
        affordable = most_pivots
        if not is_whole:
            affordable = min(most_pivots, matrix.components * (size // _SAMPLES_PER_PIVOT + 1))
        require_memory(
            16 * affordable * (len(indices) * matrix.components + 2 * affordable),
            f"factorising the kernel for rank {limit * copies:,}",
            "ask for a lower rank",
        )
        factor = Factor(matrix, points[indices], shares)
        sample_total = factor.unexplained()
        _FACTORISATIONS[method](factor, slack * tolerance * sample_total, affordable)
        size *= 2
        if affordable <= factor.rank < most_pivots:
            continue

        variances, rotation = spectrum(factor.columns.transpose(1, 2, 0), shares)
        needed = modes_within(variances, sample_total, tolerance * (1 + slack) / 2)
        count = min(needed + 2, math.ceil(_SPARE_MODES * limit), len(variances))
        require_basis_memory(len(points), dim, min(count, limit) * copies)
        modes = _extend(factor, rotation[:, :count], points)
        variances, rotation = principal_modes(modes, weights)
        needed = modes_within(variances, total, max(tolerance, _SMALLEST_TOLERANCE))
        if needed <= len(variances) or len(variances) >= limit or (is_whole and rank is not None):
            break
        if is_whole and factor.unexplained() == 0 and count >= factor.rank:
            break
        slack /= 2

    if rank is None and max_rank is None and limit < needed and limit < weights.size * dim / copies:
        raise InputError(
            f"a tolerance of {tolerance:g} takes more than {_UNASKED_RANK_LIMIT} modes, which "
            f"leave out {1 - variances[:limit].sum() / total:.1%}: check the kernel's lengths "
            f"against the mesh's radius of {reference.radius():.3g}, or give `max_rank`"
        )
    return recombine(modes, rotation[:, : limit if rank is not None else min(needed, limit)])


def _extend(
    factor: Factor, rotation: Float[np.ndarray, "rank modes"], points: Float[np.ndarray, "n space"]
) -> Float[np.ndarray, "n components modes"]:
    """The rotated factor at any points, a block at a time so that only the result is held."""
    size, pivots = factor.matrix.components, factor.points[factor.pivots]
    extension = factor.extension @ rotation
    modes = np.zeros((len(points), size, rotation.shape[1]), dtype=np.float32)
    if modes.size:
        for rows in row_blocks(len(points), size * len(extension)):
            values = factor.matrix.between(points[rows], pivots) @ extension
            modes[rows] = values.reshape(-1, *modes.shape[1:])
    return modes


def _check_request(
    reference: Mesh, tolerance: float, rank: int | None, max_rank: int | None, method: Method
) -> None:
    if not _SMALLEST_TOLERANCE <= tolerance < 1:
        raise InputError(
            f"`tolerance` is a share of the variance, from {_SMALLEST_TOLERANCE:g} to below 1; "
            f"got {tolerance}"
        )
    for name, value in {"rank": rank, "max_rank": max_rank}.items():
        if value is not None and value < 1:
            raise InputError(f"`{name}` must be at least 1, got {value}")
    if method not in _FACTORISATIONS:
        raise InputError(f"`method` is {' or '.join(map(repr, _FACTORISATIONS))}, not {method!r}")
    if not (len(reference.vertices) and np.isfinite(reference.vertices).all()):
        raise InputError("the reference has no vertices, or some that are not finite")
