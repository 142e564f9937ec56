"""The block random walk with mixed scales (thesis, section 2.3.3)."""

from collections.abc import Mapping, Sequence

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from gpjax_mm.inference.naming import missing_block
from gpjax_mm.inference.proposals.base import AbstractProposal, Move, Part, positive
from gpjax_mm.inference.terms import Params


class RandomWalk(AbstractProposal):
    """Each block is one part, so warm-up moves a block's scales together and they stay mixed."""

    sds: dict[str, Array]
    multiples: Float[Array, " scales"]
    weights: Float[Array, " blocks"]

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(Part(f"random_walk({block})", 0.3) for block in sorted(self.sds))

    def move(self, key: PRNGKeyArray, params: Params, scales: Float[Array, " parts"]) -> Move:
        block_key, scale_key, noise_key = jr.split(key, 3)
        count = len(self.sds)
        used = jnp.arange(count) == jr.choice(block_key, count, p=self.weights / self.weights.sum())
        sizes = jr.choice(scale_key, self.multiples) * scales * used
        candidate = dict(params)
        for index, (block, sd) in enumerate(sorted(self.sds.items())):
            if block not in params:
                raise missing_block("Proposal 'random_walk'", KeyError(block), params)
            shape = jnp.shape(params[block])
            if sd.shape not in ((), shape):
                raise ValueError(
                    f"Proposal 'random_walk' has an sd of shape {sd.shape} for the block "
                    f"{block!r} of shape {shape}."
                )
            candidate[block] += sizes[index] * sd * jr.normal(noise_key, shape)
        return Move(candidate, jnp.zeros(()), used)


def random_walk(
    sds: Mapping[str, ArrayLike],
    *,
    scales: Sequence[float] = (0.4, 1.0, 2.0),
    weights: Mapping[str, float] | None = None,
) -> RandomWalk:
    """A normal step in one block, whose sd is the block's times one of `scales`.

    An sd is a number or has its block's shape. `weights` say how often each block is chosen;
    a block they leave out has weight one.
    """
    weights = weights or {}
    if not sds:
        raise ValueError("A random walk needs a block and its sd, as in {'shape': 0.1}.")
    if unknown := sorted(weights.keys() - sds.keys()):
        raise ValueError(f"The block {unknown[0]!r} has a weight but no sd.")
    return RandomWalk(
        {block: positive(f"The sd of {block!r}", sd) for block, sd in sds.items()},
        positive("`scales`", scales),
        positive("`weights`", [weights.get(block, 1.0) for block in sorted(sds)]),
    )
