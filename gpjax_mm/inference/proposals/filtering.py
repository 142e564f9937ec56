"""The thesis's filter chain (section 2.3.4), which is delayed acceptance."""

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, PRNGKeyArray

from gpjax_mm.inference.proposals.base import (
    AbstractProposal,
    Move,
    Part,
    ProposalLike,
    as_proposal,
)
from gpjax_mm.inference.skipping import density_where
from gpjax_mm.inference.terms import LogDensity, Params, Posterior, as_posterior


class Filtered(AbstractProposal):
    """What passes a stage is reversible for the product of the stages so far.

    Its log ratio is therefore that product's, inverted, whatever the posterior is.
    """

    proposal: AbstractProposal
    stages: tuple[Posterior, ...]

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.proposal.parts

    @property
    def rejects_early(self) -> bool:
        return True

    def move(self, key: PRNGKeyArray, params: Params, scales: Float[Array, " parts"]) -> Move:
        key, *stage_keys = jr.split(key, 1 + len(self.stages))
        candidate, log_ratio, used = self.proposal.move(key, params, scales)
        for index, (stage, stage_key) in enumerate(zip(self.stages, stage_keys, strict=True)):

            def gain_at(candidate: Params, stage: Posterior = stage) -> Array:
                return stage(candidate) - stage(params)

            if index or self.proposal.rejects_early:
                gain = density_where(log_ratio > -jnp.inf, gain_at, candidate)
            else:
                gain = gain_at(candidate)
            # Only the first stage has the proposal's own asymmetry to correct.
            log_accept, earlier = (gain, log_ratio) if index else (gain + log_ratio, 0)
            passed = jnp.log(jr.uniform(stage_key)) < log_accept
            broken = jnp.isnan(log_ratio + gain)
            log_ratio = jnp.select([broken, passed], [jnp.nan, earlier - gain], -jnp.inf)
        return Move(candidate, log_ratio, used)


def filtered(proposal: ProposalLike, *stages: LogDensity) -> Filtered:
    """`proposal`, screened by cheap terms in turn. A rejection skips all that follows.

    The chain is exact for any stages that are finite wherever the posterior is. It is quickest
    when they are the posterior's own cheap terms, the cheapest first.
    """
    if not stages:
        raise TypeError("Give at least one cheap term, as in filtered(proposal, prior).")
    return Filtered(as_proposal(proposal), tuple(map(as_posterior, stages)))
