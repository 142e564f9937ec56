"""A move towards or away from the mean shape."""

import equinox as eqx
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import ArrayLike, PRNGKeyArray, Scalar

from gpjax_mm.inference.proposals.base import AbstractStep, Part, positive
from gpjax_mm.inference.terms import Params


class NormScaling(AbstractStep):
    sd: Scalar
    block: str = eqx.field(static=True)

    @property
    def part(self) -> Part:
        return Part(f"norm_scaling({self.block})", 0.44)

    def propose(self, key: PRNGKeyArray, params: Params, scale: Scalar) -> tuple[Params, Scalar]:
        # At zero every factor is accepted, and warm-up would raise the sd until it overflows.
        log_factor = jnp.minimum(self.sd * scale, 3) * jr.normal(key)
        block = params[self.block]
        return params | {self.block: jnp.exp(log_factor) * block}, block.size * log_factor


def norm_scaling(sd: ArrayLike = 0.1, block: str = "shape") -> NormScaling:
    """Multiply a block by a log-normal factor. It keeps the direction, so mix it with others."""
    return NormScaling(positive("`sd`", sd), block)
