"""Kernels estimated from examples."""

import equinox as eqx
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError
from gpjax_mm.kernels.algebra import Kernel
from gpjax_mm.kernels.fields import Field, VertexField, as_field
from gpjax_mm.kernels.pairs import Covariances, Pairs, Parameter
from gpjax_mm.kernels.stationary import Wendland


class BasisKernel(Kernel):
    """φ(x) φ(y)ᵀ, for a basis φ that gives (rank,) or (dim, rank) at a point."""

    basis: Field = eqx.field(converter=as_field)

    def evaluate(self, pairs: Pairs) -> Covariances:
        return pairs.inner(self.basis.at(pairs.x), self.basis.at(pairs.y))


class SampleCovariance(Kernel):
    """The unbiased covariance of aligned examples given at these vertices (thesis eq. 2.17)."""

    deviations: BasisKernel

    def __init__(self, vertices: ArrayLike, examples: Float[np.ndarray, "count n dim"]) -> None:
        examples = np.asarray(examples, dtype=np.float64)
        if examples.ndim != 3 or len(examples) < 2:
            raise InputError(
                "a sample covariance needs two or more examples as (count, vertices, dim), "
                f"got shape {examples.shape}"
            )
        deviations = (examples - examples.mean(axis=0)) / np.sqrt(len(examples) - 1)
        basis = np.ascontiguousarray(deviations.transpose(1, 2, 0))
        self.deviations = BasisKernel(VertexField(vertices, basis))

    def evaluate(self, pairs: Pairs) -> Covariances:
        return self.deviations.evaluate(pairs)


def localised(kernel: Kernel, radius: Parameter) -> Kernel:
    """The kernel with its variances kept and no correlation beyond `radius` (thesis eq. 3.6)."""
    return kernel * Wendland(1.0, radius)
