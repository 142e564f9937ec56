"""The mode of a posterior."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gpjax_mm.inference.composition import shares
from gpjax_mm.inference.gauss_newton import gauss_newton
from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.lbfgs import lbfgs
from gpjax_mm.inference.matrix_free import Diagonal
from gpjax_mm.inference.start import shares_at_start
from gpjax_mm.inference.terms import (
    LogDensity,
    Params,
    Posterior,
    as_params,
    as_posterior,
    is_concrete,
)


def maximize(
    posterior: LogDensity,
    start: Params,
    *,
    steps: int = 30,
    anneal_from: float = 0.01,
    lbfgs_steps: int = 200,
) -> Params:
    """The mode near `start`.

    Terms with residuals take `steps` Gauss-Newton steps. Over the first half, the weight of the
    data rises from `anneal_from` to one; give 1 to polish a start that is already good. If other
    terms remain, up to `lbfgs_steps` L-BFGS steps on the whole posterior follow.
    """
    if steps < 1 or not 0 < anneal_from <= 1:
        raise ValueError(f"Need steps >= 1 and 0 < anneal_from <= 1, got {steps}, {anneal_from}.")
    posterior, start = as_posterior(posterior), as_params(start)
    if is_concrete((posterior, start)):
        # Tracing names a missing block. The check of values costs a compilation, so it comes last.
        eqx.filter_eval_shape(shares, posterior, start)
    weights = np.ones(steps + 1)  # The first one judges the start itself.
    weights[: steps // 2] = np.geomspace(anneal_from, 1, steps // 2, endpoint=False)
    mode, is_sound = _maximize(posterior, start, jnp.asarray(weights), lbfgs_steps)
    if is_concrete(is_sound) and not is_sound:
        shares_at_start(posterior, start)
    return mode


@eqx.filter_jit
def _maximize(
    posterior: Posterior, start: Params, weights: Float[Array, " steps"], lbfgs_steps: int
) -> tuple[Params, Bool[Array, ""]]:
    """The mode, and whether the start shows no sign of a value that is not finite."""
    with_residuals = posterior.where(lambda term: term.has_residuals)
    mode, expansion = gauss_newton(with_residuals, start, weights)
    is_sound = jnp.isfinite(expansion.value + jnp.sum(ravel_pytree(start)[0]))
    if posterior.has_residuals:
        return mode, is_sound

    # The terms left out so far may forbid the others' mode.
    at_start, at_mode = jax.lax.map(posterior, jax.tree.map(lambda *xs: jnp.array(xs), start, mode))
    centre = jax.tree.map(lambda new, old: jnp.where(at_mode > at_start, new, old), mode, start)
    metric = Laplace(centre, expansion.precision)
    return climb(posterior, metric, lbfgs_steps), is_sound & jnp.isfinite(at_start)


def climb(posterior: LogDensity, metric: Laplace | Diagonal, steps: Int[ArrayLike, ""]) -> Params:
    """Up to `steps` L-BFGS steps from the metric's mean, in its whitened coordinates.

    With a diagonal metric, time and memory are linear in the number of parameters.
    """
    origin = jnp.zeros_like(ravel_pytree(metric.mean)[0])
    return metric.unwhiten(lbfgs(lambda white: -posterior(metric.unwhiten(white)), origin, steps))
