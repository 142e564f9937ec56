"""The low-rank Gaussian process that serves shape, expression and colour."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh


class LowRankGP(eqx.Module):
    """value = mean + basis @ coefficients, with standard normal coefficients.

    For a shape the values are absolute positions. The basis carries the standard deviations and
    need not be orthogonal. `landmarks` are points on the reference.
    """

    reference: Mesh
    mean: Float[np.ndarray, "n dim"]
    basis: Float[np.ndarray, "n dim rank"]
    landmarks: Landmarks | None = None
    noise_variance: float = 0.0

    @property
    def rank(self) -> int:
        return self.basis.shape[-1]

    @property
    def dim(self) -> int:
        return self.basis.shape[-2]

    def instance(self, coefficients: Float[Array, " rank"]) -> Float[Array, "n dim"]:
        return self.mean + jnp.matmul(self.basis, coefficients, precision="highest")

    def vertex_variances(self) -> Float[np.ndarray, " n"]:
        """The expected squared distance of each vertex from its mean, without the noise."""
        return np.einsum("ndr,ndr->n", self.basis, self.basis, dtype=np.float64)

    def total_variance(self) -> float:
        """`vertex_variances` averaged over the surface."""
        return float(self.reference.vertex_weights() @ self.vertex_variances())
