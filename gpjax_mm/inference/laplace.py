"""The normal approximation to a posterior at its mode."""

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from gpjax_mm.inference.gauss_newton import regularised_cholesky
from gpjax_mm.inference.terms import LogDensity, Params, as_posterior
from gpjax_mm.precision import matmul

_SMOOTHING_ROUNDS, _SMOOTHING_PAIRS = 2, 6


class Laplace(eqx.Module):
    """N(mean, root @ root.T) over the blocks, flattened in alphabetical order.

    `factor` is the Cholesky factor of the precision, and `root` its inverse transposed.
    """

    mean: Params
    factor: Float[Array, "size size"]
    root: Float[Array, "size size"]

    def __init__(self, mean: Params, precision: Float[Array, "size size"]) -> None:
        self.mean = mean
        self.factor = regularised_cholesky(precision)
        identity = jnp.eye(len(precision), dtype=precision.dtype)
        self.root = jax.scipy.linalg.solve_triangular(self.factor, identity, trans="T", lower=True)

    @property
    def covariance(self) -> Float[Array, "size size"]:
        return matmul(self.root, self.root.T)

    def whiten(self, params: Params) -> Float[Array, " size"]:
        """The coordinates in which this distribution is standard normal."""
        offset = ravel_pytree(params)[0] - ravel_pytree(self.mean)[0]
        return matmul(offset, self.factor)

    def unwhiten(self, white: Float[Array, " size"]) -> Params:
        mean, unravel = ravel_pytree(self.mean)
        return unravel(mean + matmul(self.root, white))

    def sample(self, key: PRNGKeyArray) -> Params:
        return self.unwhiten(jr.normal(key, (len(self.root),), self.root.dtype))

    def log_prob(self, params: Params) -> Scalar:
        white = self.whiten(params)
        return jnp.sum(jax.scipy.stats.norm.logpdf(white) + jnp.log(jnp.diag(self.factor)))


@eqx.filter_jit
def laplace(posterior: LogDensity, mode: Params) -> Laplace:
    """Residual terms give their Gauss-Newton matrix, and other terms their Hessian."""
    return Laplace(mode, as_posterior(posterior).expand(mode).precision)


@eqx.filter_jit
def smoothed_laplace(posterior: LogDensity, around: Laplace | Params) -> Laplace:
    """The approximation with residuals linearised over its own spread, not at one point.

    A scanned surface is bumpy at scales far below the posterior's width. Linearised at the mode,
    the bumps seem to stop the model from sliding, and the approximation comes out too narrow.
    `around` is the plain approximation, or the mode if that is not at hand.
    """

    def refine(current: Laplace, white: Float[Array, "pairs size"]) -> tuple[Laplace, None]:
        draws = jax.vmap(current.unwhiten)(jnp.concatenate([white, -white]))
        return Laplace(current.mean, as_posterior(posterior).precision_over(draws)), None

    flat, _ = ravel_pytree(around.mean if isinstance(around, Laplace) else around)
    # Fixed points make the result a function of the posterior alone.
    shape = (_SMOOTHING_ROUNDS, _SMOOTHING_PAIRS, flat.size)
    white = np.random.default_rng(0).standard_normal(shape).astype(flat.dtype)
    if not isinstance(around, Laplace):
        # A first round without spread gives the plain one, and the terms are compiled only once.
        around = Laplace(around, jnp.eye(flat.size, dtype=flat.dtype))
        white = np.concatenate([0 * white[:1], white])
    return jax.lax.scan(refine, around, jnp.asarray(white))[0]
