"""Damped Gauss-Newton ascent."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Scalar

from gpjax_mm.inference.terms import Expansion, Params, Posterior


def regularised_cholesky(precision: Float[Array, "n n"], damping: Scalar | float = 0.0) -> Array:
    """The lower factor after raising the diagonal by its own share, so that units do not matter.

    A floor covers float32 rounding, and a parameter that no term reads gets unit precision.
    """
    diagonal = jnp.diag(precision)
    raised = jnp.where(diagonal > 0, (damping + 1e-6) * diagonal, 1)
    return jax.lax.linalg.cholesky(precision + jnp.diag(raised), symmetrize_input=False)


class _Point(NamedTuple):
    flat: Float[Array, " size"]
    prior: Expansion
    data: Expansion

    def at(self, weight: Scalar) -> Expansion:
        return jax.tree.map(lambda prior, data: prior + weight * data, self.prior, self.data)


def gauss_newton(
    posterior: Posterior, start: Params, data_weights: Float[Array, " steps"]
) -> tuple[Params, Expansion]:
    """The best of one trial point for each data weight, and the posterior's expansion there.

    Weights that rise towards one anneal the fit: the prior holds the fine modes back until the
    coarse ones are right. A trial that loses density is taken back and damped more.
    """
    flat, unravel = ravel_pytree(start)
    priors = posterior.where(lambda term: term.is_prior)
    data = posterior.where(lambda term: not term.is_prior)

    def step(carry: tuple[_Point, Array, Scalar], weight: Scalar) -> tuple[tuple, None]:
        best, trial, damping = carry
        point = _Point(trial, priors.expand(unravel(trial)), data.expand(unravel(trial)))
        better = point.at(weight).value >= best.at(weight).value
        best = jax.tree.map(lambda new, old: jnp.where(better, new, old), point, best)
        damping = jnp.where(better, damping / 10, jnp.maximum(damping * 10, 1e-3))
        _, gradient, precision = best.at(weight)
        factor = regularised_cholesky(precision, damping)
        return (
            best,
            best.flat + jax.scipy.linalg.cho_solve((factor, True), gradient),
            damping,
        ), None

    zero = Posterior(()).expand(start)
    nowhere = _Point(flat, zero._replace(value=jnp.full_like(zero.value, -jnp.inf)), zero)
    (best, _, _), _ = jax.lax.scan(step, (nowhere, flat, jnp.zeros(())), data_weights)
    return unravel(best.flat), best.at(jnp.ones(()))
