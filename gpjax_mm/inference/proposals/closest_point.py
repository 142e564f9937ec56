"""The closest-point proposal of Madsen et al. (2019), for any posterior of residual terms."""

import jax.numpy as jnp
import jax.random as jr
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Scalar

from gpjax_mm.inference.gauss_newton import regularised_cholesky
from gpjax_mm.inference.proposals.base import AbstractStep, Part, share
from gpjax_mm.inference.terms import LogDensity, Params, Posterior, as_posterior
from gpjax_mm.precision import matmul


class ClosestPointProposal(AbstractStep):
    """A step towards the normal posterior that the current matches would give if they were right.

    The step is Crank-Nicolson's around that normal, so a linear problem accepts it at any size and
    in any dimension. The normal differs at the candidate, and the log ratio pays for that.
    """

    posterior: Posterior
    step: Scalar

    @property
    def part(self) -> Part:
        return Part("closest_point", 0.5)

    def propose(self, key: PRNGKeyArray, params: Params, scale: Scalar) -> tuple[Params, Scalar]:
        step = jnp.minimum(self.step * scale, 1)
        pull = step / (1 + jnp.sqrt(1 - step**2))  # (1 - sqrt(1 - step²)) / step, but stable.
        flat, unravel = ravel_pytree(params)

        factor, to_mean = self._local_normal(params)
        noise = jr.normal(key, flat.shape)
        direction = solve_triangular(factor, pull * to_mean + noise, trans="T", lower=True)
        candidate = unravel(flat + step * direction)

        factor_back, to_mean_back = self._local_normal(candidate)
        noise_back = matmul(direction, factor_back) + pull * to_mean_back
        log_determinants = jnp.log(jnp.diag(factor_back) / jnp.diag(factor))
        return candidate, jnp.sum(log_determinants + 0.5 * (noise**2 - noise_back**2))

    def _local_normal(self, params: Params) -> tuple[Float[Array, "n n"], Float[Array, " n"]]:
        """The factor of its precision, and the whitened way to its mean."""
        _, gradient, precision = self.posterior.expand(params)
        factor = regularised_cholesky(precision)
        return factor, solve_triangular(factor, gradient, lower=True)


def closest_point_proposal(posterior: LogDensity, step: ArrayLike = 0.2) -> ClosestPointProposal:
    """It needs no mode, but factorises two matrices a step. A step of one is a full draw."""
    return ClosestPointProposal(as_posterior(posterior), share("`step`", step))
