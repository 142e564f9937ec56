"""The leading eigenfunctions of a kernel on weighted points.

They are found on a sample of the points and extended to all of them. There they are made
orthogonal again and their error is measured, so a tolerance holds on all the points.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from jaxtyping import Float, Int

from gpjax_mm.errors import InputError
from gpjax_mm.models.factorisation import Factor, spread_sample
from gpjax_mm.models.kernel_matrix import KernelMatrix
from gpjax_mm.models.memory import require_basis_memory, require_memory, row_blocks
from gpjax_mm.models.modes import modes_within, principal_modes, recombine, spectrum

Factorisation: TypeAlias = Callable[[Factor, float, int], None]

SMALLEST_TOLERANCE = 1e-6  # A float32 basis resolves no less.
_SMALLEST_SAMPLE = 2500
_SAMPLES_PER_PIVOT = 6
# Pivots and modes beyond those kept bring the kept ones close to the optimal ones.
_PIVOTS_PER_MODE = 2.25
_SPARE_PIVOTS = 32
_SPARE_MODES = 1.15
_FACTOR_SHARE_OF_TOLERANCE = 0.3
_PROBES = 300


class KarhunenLoeve:
    def __init__(
        self,
        matrix: KernelMatrix,
        points: Float[np.ndarray, "n space"],
        weights: Float[np.ndarray, " n"],
    ) -> None:
        self.matrix, self.points, self.weights = matrix, points, weights
        self.traces = matrix.traces(points)
        self.total = float(weights @ self.traces)
        if self.total == 0:
            raise InputError("the kernel has no variance anywhere on the mesh")

    def fewest_modes(self, tolerance: float) -> float:
        """A quick estimate of a lower bound: r modes hold at most √r of the Frobenius norm."""
        # Samples of different sizes are independent, which makes the estimate unbiased.
        (x, x_weights), (y, y_weights) = self._sample(_PROBES), self._sample(_PROBES + 1)
        squares = self.matrix.between(self.points[x], self.points[y]) ** 2
        size = self.matrix.components
        squared_norm = float(x_weights.repeat(size) @ squares @ y_weights.repeat(size))
        return ((1 - tolerance) * self.total) ** 2 / squared_norm if squared_norm else math.inf

    def modes(
        self, tolerance: float, limit: int, factorise: Factorisation
    ) -> tuple[Float[np.ndarray, "n components modes"], float]:
        """The fewest modes that meet the tolerance, `limit` at most, and the share left out."""
        components = self.matrix.components
        most_columns = math.ceil(_PIVOTS_PER_MODE * limit) + _SPARE_PIVOTS * components
        size, slack = _SMALLEST_SAMPLE, _FACTOR_SHARE_OF_TOLERANCE
        if tolerance == 0:
            size = max(size, _SAMPLES_PER_PIVOT * most_columns // components)
        while True:
            indices, weights = self._sample(size)
            is_whole = len(indices) == np.count_nonzero(self.weights * self.traces)
            # A factor with too many pivots for its sample fits the sample and not the mesh.
            supported = most_columns if is_whole else components * (size // _SAMPLES_PER_PIVOT + 1)
            columns = min(most_columns, supported)
            require_memory(
                16 * columns * (len(indices) * components + 2 * columns),
                f"factorising the kernel for {limit:,} eigenfunctions",
                "ask for fewer modes",
            )
            factor = Factor(self.matrix, self.points[indices], weights)
            sample_total = factor.unexplained()
            factorise(factor, slack * tolerance * sample_total, columns)
            size *= 2
            if columns <= factor.rank < most_columns:
                continue

            variances, rotation = spectrum(factor.columns.transpose(1, 2, 0), weights)
            needed = modes_within(variances, sample_total, tolerance * (1 + slack) / 2)
            count = min(needed + 2, math.ceil(_SPARE_MODES * limit))
            modes = self._extend(factor, rotation[:, :count])
            variances, rotation = principal_modes(modes, self.weights)
            needed = modes_within(variances, self.total, max(tolerance, SMALLEST_TOLERANCE))
            if is_whole or min(needed, limit) <= len(variances):
                kept = min(needed, limit) if tolerance else limit
                return recombine(modes, rotation[:, :kept]), 1 - variances[:kept].sum() / self.total
            slack /= 2

    def _sample(self, size: int) -> tuple[Int[np.ndarray, " s"], Float[np.ndarray, " s"]]:
        """Drawn where the variance is, which may be one small region."""
        indices, shares = spread_sample(self.weights * self.traces, size)
        return indices, shares / self.traces[indices]

    def _extend(
        self, factor: Factor, rotation: Float[np.ndarray, "rank modes"]
    ) -> Float[np.ndarray, "n components modes"]:
        """The rotated factor at every point, a block at a time so that only the result is held."""
        shape = len(self.points), self.matrix.components, rotation.shape[1]
        require_basis_memory(*shape)
        pivots, extension = factor.points[factor.pivots], factor.extension @ rotation
        modes = np.empty(shape, dtype=np.float32)
        for rows in row_blocks(len(modes), self.matrix.components * len(extension)):
            values = self.matrix.between(self.points[rows], pivots) @ extension
            modes[rows] = values.reshape(-1, *shape[1:])
        return modes
