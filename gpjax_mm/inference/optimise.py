"""The mode of a posterior."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.inference.gauss_newton import gauss_newton
from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.start import density_at_start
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
        density_at_start(posterior, start)
    weights = np.ones(steps + 1)  # The first one judges the start itself.
    weights[: steps // 2] = np.geomspace(anneal_from, 1, steps // 2, endpoint=False)
    return _maximize(posterior, start, jnp.asarray(weights), lbfgs_steps)


@eqx.filter_jit
def _maximize(
    posterior: Posterior, start: Params, weights: Float[Array, " steps"], lbfgs_steps: int
) -> Params:
    with_residuals = posterior.where(lambda term: term.has_residuals)
    mode, expansion = gauss_newton(with_residuals, start, weights)
    if posterior.has_residuals:
        return mode

    from gpjax_mm.inference.lbfgs import lbfgs  # Only this case pays for importing optax.

    # The terms left out so far may forbid the others' mode.
    better = posterior(mode) > posterior(start)
    centre = jax.tree.map(lambda new, old: jnp.where(better, new, old), mode, start)
    metric = Laplace(centre, expansion.precision)
    origin = jnp.zeros_like(expansion.gradient)
    white = lbfgs(lambda white: -posterior(metric.unwhiten(white)), origin, lbfgs_steps)
    return metric.unwhiten(white)
