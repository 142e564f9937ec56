"""Principal modes of a basis under the area-weighted inner product."""

import numpy as np
from jaxtyping import Float

from gpjax_mm.models.memory import require_basis_memory, row_blocks

# Rounding in a float32 basis leaves modes with about the square of its precision.
_ROUNDING_VARIANCE = 1e-12


def weighted_gram(
    basis: Float[np.ndarray, "n dim rank"], weights: Float[np.ndarray, " n"]
) -> Float[np.ndarray, "rank rank"]:
    """Bᵀ W B in float64, without a float64 copy of the whole basis."""
    count, dim, rank = basis.shape
    gram = np.zeros((rank, rank))
    for rows in row_blocks(count, dim * rank):
        block = basis[rows] * np.sqrt(weights[rows])[:, None, None]
        block = block.reshape(len(block) * dim, rank)
        gram += block.T @ block
    return gram


def weighted_products(
    basis: Float[np.ndarray, "n dim rank"],
    weights: Float[np.ndarray, " n"],
    fields: Float[np.ndarray, "*batch n dim"],
) -> Float[np.ndarray, "*batch rank"]:
    """Bᵀ W f in float64 for each field f."""
    count, dim, rank = basis.shape
    products = np.zeros((*fields.shape[:-2], rank))
    for rows in row_blocks(count, dim * rank):
        products += np.tensordot(fields[..., rows, :], basis[rows] * weights[rows, None, None], 2)
    return products


def spectrum(
    basis: Float[np.ndarray, "n dim rank"], weights: Float[np.ndarray, " n"]
) -> tuple[Float[np.ndarray, " modes"], Float[np.ndarray, "rank modes"]]:
    """Variances, largest first, and the rotation of the coefficients that gives their modes.

    Modes without variance are left out.
    """
    variances, rotation = np.linalg.eigh(weighted_gram(basis, weights))
    kept = np.flatnonzero(variances > _ROUNDING_VARIANCE * variances.max(initial=0))[::-1]
    return variances[kept], rotation[:, kept]


def principal_modes(
    basis: Float[np.ndarray, "n dim rank"], weights: Float[np.ndarray, " n"]
) -> tuple[Float[np.ndarray, " modes"], Float[np.ndarray, "rank modes"]]:
    """The `spectrum`, with signs that do not depend on the linear algebra library."""
    variances, rotation = spectrum(basis, weights)
    # A mode's largest entry would tie on a symmetric mesh; its product with fixed noise does not.
    probe = np.random.default_rng(0).standard_normal(basis.shape[:2]) * np.sqrt(weights)[:, None]
    response = np.tensordot(probe.astype(basis.dtype), basis, 2) @ rotation
    return variances, rotation * np.where(response < 0, -1, 1)


def is_principal(gram: Float[np.ndarray, "rank rank"]) -> bool:
    """Whether the modes with this Gram matrix are orthogonal and in order, up to rounding."""
    variances = gram.diagonal()
    slack = 1e-4 * np.sqrt(np.outer(variances, variances))
    ordered = np.all(np.diff(variances) <= slack.diagonal()[1:])
    return bool(ordered and np.all(np.abs(gram - np.diag(variances)) <= slack))


def recombine(
    basis: Float[np.ndarray, "n dim rank"], mixing: Float[np.ndarray, "rank modes"]
) -> Float[np.ndarray, "n dim modes"]:
    """basis @ mixing as one matrix product, in the precision of the basis."""
    return np.tensordot(basis, mixing.astype(basis.dtype), 1)


def repeat_by_axis(
    functions: Float[np.ndarray, "n functions"], dim: int, limit: int | None = None
) -> Float[np.ndarray, "n dim rank"]:
    """The basis whose mode dim·j + a is function j along axis a, up to `limit` modes."""
    rank = min(dim * functions.shape[1], limit or dim * functions.shape[1])
    require_basis_memory(len(functions), dim, rank)
    basis = np.zeros((len(functions), dim, rank), dtype=np.float32)
    for axis in range(dim):
        basis[:, axis, axis::dim] = functions[:, : len(range(axis, rank, dim))]
    return basis


def modes_within(variances: Float[np.ndarray, " modes"], total: float, tolerance: float) -> int:
    """The fewest modes that leave out at most `tolerance` of `total`; one too many if none do."""
    return int(np.searchsorted(np.cumsum(variances), (1 - tolerance) * total)) + 1
