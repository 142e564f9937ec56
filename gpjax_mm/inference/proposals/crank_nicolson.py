"""Moves that keep a normal distribution, so that only what differs from it can reject them."""

import equinox as eqx
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, PRNGKeyArray, Scalar

from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.proposals.base import AbstractStep, Part, share
from gpjax_mm.inference.proposals.whitening import Whitening
from gpjax_mm.inference.terms import Params


class CrankNicolson(AbstractStep):
    around: Whitening
    step: Scalar

    @property
    def part(self) -> Part:
        return Part(f"crank_nicolson({self.around.name})", 0.3)

    def propose(self, key: PRNGKeyArray, params: Params, scale: Scalar) -> tuple[Params, Scalar]:
        step, old = jnp.minimum(self.step * scale, 1), self.around.whiten(params)
        new = jnp.sqrt(1 - step**2) * old + step * jr.normal(key, old.shape)
        return self.around.unwhiten(new, params), _inverse_normal_ratio(old, new)


class PriorDraw(AbstractStep):
    fraction: Scalar
    block: str = eqx.field(static=True)

    @property
    def part(self) -> Part:
        return Part(f"prior_draw({self.block})")

    def propose(self, key: PRNGKeyArray, params: Params, scale: Scalar) -> tuple[Params, Scalar]:
        choice_key, draw_key = jr.split(key)
        old = params[self.block]
        chosen = jr.bernoulli(choice_key, self.fraction, old.shape)
        new = jnp.where(chosen, jr.normal(draw_key, old.shape), old)
        return params | {self.block: new}, _inverse_normal_ratio(old, new)


def crank_nicolson(around: str | Laplace = "shape", step: ArrayLike = 0.2) -> CrankNicolson:
    """Shrink and add noise, around a block's N(0, I) prior or around a Laplace approximation.

    A step of one is an independent draw.
    """
    return CrankNicolson(Whitening.of(around), share("`step`", step))


def prior_draw(block: str = "shape", fraction: ArrayLike = 1.0) -> PriorDraw:
    """Draw each entry of a block afresh from N(0, 1), with probability `fraction`."""
    return PriorDraw(share("`fraction`", fraction), block)


def _inverse_normal_ratio(old: Array, new: Array) -> Scalar:
    return 0.5 * jnp.sum((new - old) * (new + old))
