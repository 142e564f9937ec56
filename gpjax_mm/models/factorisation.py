"""Nyström and pivoted Cholesky factors of a kernel matrix.

Both give K ≈ L Lᵀ with L = k(·, pivots) @ extension, and leave a positive semi-definite residual.
They differ only in their choice of pivots.
"""

import numpy as np
from jaxtyping import Float, Int

from gpjax_mm.errors import InputError
from gpjax_mm.models.kernel_matrix import KernelMatrix

# A variance below this share of the kernel's is rounding error.
_NEGLIGIBLE = 1e-11
_CANDIDATES_PER_ROUND = 160
_PIVOTS_PER_ROUND = 48
# A round ends before its pivots become redundant: fresh candidates then do better.
_SMALLEST_PIVOT_SHARE = 0.2


def spread_sample(
    weights: Float[np.ndarray, " n"], size: int
) -> tuple[Int[np.ndarray, " s"], Float[np.ndarray, " s"]]:
    """At most `size` indices with weights that stand in for all the weighted points.

    One draw from each of `size` equal slices of the total weight. It reads no coordinates, so it
    is the same in any pose and unit.
    """
    if np.count_nonzero(weights) <= size:
        indices = np.flatnonzero(weights)
        return indices, weights[indices]
    cumulative = np.cumsum(weights)
    quantiles = (np.arange(size) + np.random.default_rng(size).random(size)) / size
    draws = np.searchsorted(cumulative, quantiles * cumulative[-1])
    indices, counts = np.unique(draws, return_counts=True)
    return indices, counts * cumulative[-1] / size


class Factor:
    """A factor of the kernel matrix on weighted points that grows by blocks of pivots."""

    def __init__(
        self,
        matrix: KernelMatrix,
        points: Float[np.ndarray, "s space"],
        weights: Float[np.ndarray, " s"],
    ) -> None:
        self.matrix, self.points, self.weights = matrix, points, weights
        self.residuals = matrix.traces(points)
        self.largest = self.residuals.max()
        self.pivots = np.empty(0, dtype=int)
        # Lᵀ, so that a new block is a few contiguous rows.
        self.columns = np.empty((0, len(points), matrix.components))
        self.extension = np.empty((0, 0))

    @property
    def rank(self) -> int:
        return len(self.columns)

    def unexplained(self) -> float:
        return float(self.weights @ self.residuals)

    def columns_at(self, indices: Int[np.ndarray, " b"]) -> Float[np.ndarray, "rank b*components"]:
        return self.columns[:, indices].reshape(self.rank, len(indices) * self.matrix.components)

    def residual_among(
        self, indices: Int[np.ndarray, " b"]
    ) -> Float[np.ndarray, "b*components b*components"]:
        known, points = self.columns_at(indices), self.points[indices]
        return self.matrix.between(points, points) - known.T @ known

    def add(self, pivots: Int[np.ndarray, " b"]) -> None:
        """One step of block Cholesky. An eigendecomposition copes with a singular block."""
        residual = self.residual_among(pivots)
        variances, directions = np.linalg.eigh(residual)
        kept = variances > _NEGLIGIBLE * max(self.largest, variances[-1])
        whitening = directions[:, kept] / np.sqrt(variances[kept])
        overlap = self.columns_at(pivots) @ whitening
        fresh = self.matrix.between(self.points, self.points[pivots]) @ whitening
        block = fresh.T - overlap.T @ self.columns.reshape(self.rank, len(fresh))
        block = block.reshape(len(block), *self.columns.shape[1:])

        self.extension = np.block(
            [
                [self.extension, -self.extension @ overlap],
                [np.zeros((len(whitening), self.rank)), whitening],
            ]
        )
        self.columns = np.concatenate([self.columns, block])
        self.pivots = np.concatenate([self.pivots, pivots])
        self.residuals = self.residuals - np.einsum("rsc,rsc->s", block, block)
        violation = max(-variances[0], -self.residuals.min(), np.abs(residual - residual.T).max())
        if violation > 1e-4 * self.largest:
            raise InputError("the kernel is not symmetric positive semi-definite on this mesh")
        self.residuals[pivots] = 0
        self.residuals[self.residuals < _NEGLIGIBLE * self.largest] = 0


def pivoted_cholesky(factor: Factor, unexplained: float, rank: int) -> None:
    """Add pivots where most variance is left, until that or the rank reaches its bound."""
    size = factor.matrix.components
    while factor.unexplained() > unexplained and factor.rank < rank:
        candidates, _ = spread_sample(factor.weights * factor.residuals, _CANDIDATES_PER_ROUND)
        blocks = factor.residual_among(candidates).reshape(len(candidates), size, -1, size)
        count = min(_PIVOTS_PER_ROUND, -((factor.rank - rank) // size))
        factor.add(candidates[_greedy_pivots(np.trace(blocks, axis1=1, axis2=3), count)])


def nystrom(factor: Factor, unexplained: float, rank: int) -> None:
    """Add pivots drawn by area, whatever the kernel, until either bound is reached."""
    while factor.unexplained() > unexplained and factor.rank < rank:
        count = min(
            max(_PIVOTS_PER_ROUND, len(factor.pivots) // 2),
            -((factor.rank - rank) // factor.matrix.components),
        )
        factor.add(spread_sample(factor.weights * (factor.residuals > 0), count)[0])


def _greedy_pivots(gram: Float[np.ndarray, "c c"], count: int) -> list[int]:
    # A stationary kernel ties everywhere; rounding, which varies with the pose, must not decide.
    preference = np.linspace(1.01, 1.0, len(gram))
    residuals = gram.diagonal().copy()
    smallest = max(0.0, _SMALLEST_PIVOT_SHARE * residuals.max())
    columns = np.zeros((count, len(gram)))
    pivots = [int(np.argmax(residuals * preference))]
    while len(pivots) < count and residuals[last := pivots[-1]] > smallest:
        column = (gram[last] - columns[:, last] @ columns) / np.sqrt(residuals[last])
        columns[len(pivots) - 1] = column
        residuals -= column**2
        if residuals[best := int(np.argmax(residuals * preference))] <= smallest:
            break
        pivots.append(best)
    return pivots
