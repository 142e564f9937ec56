"""A kernel as a matrix with a row for each point and component, evaluated in float64."""

import jax
import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.kernels import KernelLike, as_kernel
from gpjax_mm.models.memory import row_blocks

# A kernel is a chain of array operations, which is several times faster within the CPU's cache.
_CACHED_ENTRIES = 2**15
_FEWEST_ROWS = 64


class KernelMatrix:
    """A scalar kernel has one component, so it poses the n × n problem and not the 3n × 3n one."""

    def __init__(self, kernel: KernelLike, point: Float[np.ndarray, " space"]) -> None:
        self.kernel = jax.tree.map(
            lambda leaf: np.asarray(leaf, np.float64) if isinstance(leaf, jax.Array) else leaf,
            as_kernel(kernel),
        )
        block = np.shape(self.kernel(point, point))
        self.is_scalar = not block
        self.components = block[0] if block else 1

    def between(
        self, x: Float[np.ndarray, "n space"], y: Float[np.ndarray, "m space"]
    ) -> Float[np.ndarray, "n*components m*components"]:
        size = self.components
        matrix = np.empty((len(x), size, len(y), size))
        y = np.asfortranarray(y)  # Kernels read one coordinate at a time.
        for rows in row_blocks(len(x), len(y), max(_CACHED_ENTRIES, _FEWEST_ROWS * len(y))):
            blocks = self.kernel.gram(x[rows], y).reshape(-1, len(y), size, size)
            matrix[rows] = blocks.transpose(0, 2, 1, 3)
        if not np.isfinite(matrix.sum()):
            raise InputError("the kernel is not finite for some pairs of points on the mesh")
        return matrix.reshape(len(x) * size, len(y) * size)

    def traces(self, x: Float[np.ndarray, "n space"]) -> Float[np.ndarray, " n"]:
        """The variance at each point, summed over the components."""
        blocks = np.concatenate([self.kernel.diagonal(x[rows]) for rows in row_blocks(len(x), 256)])
        traces = blocks if self.is_scalar else np.trace(blocks, axis1=1, axis2=2)
        if not np.all(np.isfinite(traces) & (traces >= -1e-9 * traces.max())):
            raise InputError("the kernel's variance k(x, x) is negative or not finite on the mesh")
        return np.maximum(traces, 0)
