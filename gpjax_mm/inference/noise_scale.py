"""The scale of a term's noise as one more block."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Scalar

from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.proposals.base import positive
from gpjax_mm.inference.residuals import AbstractResidualTerm, Residuals
from gpjax_mm.inference.terms import (
    AbstractTerm,
    AbstractWrapper,
    Expansion,
    LogDensity,
    Params,
    Posterior,
    as_posterior,
    entries_of,
    mean_of,
)


class InferredNoise(AbstractWrapper):
    """A residual term whose noise scale is multiplied by exp(params[block])."""

    term: AbstractResidualTerm  # pyright: ignore[reportIncompatibleVariableOverride]
    block: str = eqx.field(static=True)

    def __call__(self, params: Params) -> Scalar:
        return self._rescaled(params[self.block])(params)

    def expand(self, params: Params) -> Expansion:
        value, gradient, precision = self._rescaled(params[self.block]).expand(params)
        slope, curvature = self._along_scale(params)
        at = entries_of(params, [self.block])
        return Expansion(value, gradient.at[at].add(slope), precision.at[at, at].add(curvature))

    def precision_over(self, draws: Params) -> Float[Array, "size size"]:
        centre = mean_of(draws)
        at = entries_of(centre, [self.block])
        precision = self._rescaled(centre[self.block]).precision_over(draws)
        return precision.at[at, at].add(self._along_scale(centre)[1])

    def _rescaled(self, log_factor: Scalar) -> AbstractResidualTerm:
        if jnp.size(log_factor) != 1:
            raise ValueError(f"The block {self.block!r} is one number; start it at 0.0.")
        factor = jnp.exp(jnp.reshape(log_factor, ()))
        return eqx.tree_at(lambda t: t.noise.scale, self.term, replace_fn=lambda s: s * factor)

    def _along_scale(self, params: Params) -> tuple[Array, Scalar]:
        """The slope and the curvature in the log scale, which is orthogonal to the other blocks."""
        values, weights = self.term.residuals(params)

        def density(log_factor: Scalar) -> Scalar:
            return jnp.sum(weights * self._rescaled(log_factor).noise.log_density(values))

        precisions = self._rescaled(params[self.block]).noise.precision(values)
        # For normal noise these are half the observed and half the expected curvature. They agree
        # at the mode, and the larger one keeps a step from overshooting on either side of it.
        observed = jnp.sum(weights * precisions * values**2)
        expected = jnp.sum(jnp.broadcast_to(weights, values.shape))
        return jax.grad(density)(params[self.block]), 2 * jnp.maximum(observed, expected)


class NoisePrior(AbstractResidualTerm):
    noise: AbstractNoise
    block: str = eqx.field(static=True)
    is_prior = True

    def residuals(self, params: Params) -> Residuals:
        return Residuals(jnp.ravel(params[self.block]))


def infer_noise(
    density: LogDensity, block: str = "log_noise", *, sd: Float[ArrayLike, ""] = 1.0
) -> Posterior:
    """`density` with its noise scale multiplied by exp(`block`), and the prior N(0, sd²) on that.

    Of a sum, the residual terms of the data share the one factor, and the priors keep their scale.
    """
    posterior = as_posterior(density)

    def change(term: AbstractTerm) -> AbstractTerm:
        if isinstance(term, InferredNoise):
            raise ValueError(f"The noise of {term.name!r} is already the block {term.block!r}.")
        if isinstance(term, AbstractWrapper):
            return eqx.tree_at(lambda wrapper: wrapper.term, term, change(term.term))
        if isinstance(term, AbstractResidualTerm) and hasattr(term.noise, "scale"):
            return InferredNoise(term, block)
        return term

    alone = len(posterior.terms) == 1
    changed = posterior.map(lambda term: change(term) if alone or not term.is_prior else term)
    if jax.tree.structure(changed) == jax.tree.structure(posterior):
        names = ", ".join(term.name for term in posterior.terms)
        raise ValueError(f"Inferring noise needs residuals with a noise scale; {names} has none.")
    return changed + NoisePrior(Normal(positive("`sd`", sd)), block)
