"""Parallel tempering with alternating even and odd swaps (Syed et al. 2022)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, Scalar

from gpjax_mm.inference.metropolis import (
    MHState,
    decide,
    density_of,
    differ,
    mh_init,
    move_to,
    propose,
    record,
    rescored,
)
from gpjax_mm.inference.proposals.base import AbstractProposal, ProposalLike, as_proposal, positive
from gpjax_mm.inference.start import density_at_start, shares_at_start
from gpjax_mm.inference.terms import (
    LogDensity,
    Params,
    Posterior,
    as_params,
    as_posterior,
    is_concrete,
)


class TemperingState(NamedTuple):
    """A chain on each rung. The swap counts, between neighbours, begin after warm-up."""

    rungs: MHState
    data_densities: Float[Array, " rungs"]
    rng_key: PRNGKeyArray
    steps_done: Int[Array, ""]
    swaps_proposed: Int[Array, " rungs-1"]
    swaps_accepted: Int[Array, " rungs-1"]

    @property
    def cold(self) -> MHState:
        """The first rung's chain, which samples the posterior itself."""
        first = (slice(None),) * self.steps_done.ndim + (0,)
        return jax.tree.map(lambda field: field[first], self.rungs)

    @property
    def params(self) -> Params:
        return self.cold.params

    @property
    def log_density(self) -> Scalar:
        return self.cold.log_density

    @property
    def accept_prob(self) -> Scalar:
        return self.cold.accept_prob

    @property
    def swap_rates(self) -> Float[Array, " rungs-1"]:
        """A rate near zero is a gap in the ladder that no mode can cross."""
        return self.swaps_accepted / self.swaps_proposed


class Ladder(eqx.Module):
    """Rung k samples the priors plus `data_weights[k]` times the data terms.

    `proposal` serves all rungs, each of which tunes it for itself; or it is a list with one
    proposal of the same kind for each rung.
    """

    posterior: Posterior
    data_weights: Float[Array, " rungs"]
    shared_proposal: AbstractProposal
    rung_proposals: Any

    def __init__(
        self,
        posterior: LogDensity,
        proposal: ProposalLike | Sequence[ProposalLike],
        data_weights: Float[ArrayLike, " rungs"] | Sequence[float],
    ) -> None:
        self.posterior = as_posterior(posterior)
        self.data_weights = positive("`data_weights`", data_weights)
        if self.data_weights.size < 2 or (is_concrete(data_weights) and not _falls(data_weights)):
            raise ValueError(
                f"`data_weights` fall from 1, as in [1, 0.3, 0.1]; got {data_weights}."
            )
        count = len(self.data_weights)
        proposals = proposal if isinstance(proposal, Sequence) else [proposal] * count
        if len(proposals) != count:
            raise ValueError(f"There are {count} rungs but {len(proposals)} proposals.")
        self.shared_proposal, self.rung_proposals = _stacked([*map(as_proposal, proposals)])

    def init(self, key: PRNGKeyArray, params: Params, num_warmup: ArrayLike = 0) -> TemperingState:
        """Every rung at `params`; proposals adapt for the first `num_warmup` steps."""
        params = as_params(params)
        shares = shares_at_start(self.posterior, params).values()
        data = [x for x, t in zip(shares, self.posterior.terms, strict=True) if not t.is_prior]
        return self._begin(key, params, jnp.asarray(num_warmup, int), data)

    @eqx.filter_jit
    def _begin(
        self, key: PRNGKeyArray, params: Params, num_warmup: Array, data_shares: list[Scalar]
    ) -> TemperingState:
        weights, data = self.data_weights, sum(data_shares, jnp.zeros(()))

        def begin(weight: Scalar) -> MHState:
            tempered = self._priors + (lambda _: weight * data)
            return mh_init(tempered, self.shared_proposal, _typed(key), params, num_warmup)

        rungs, counts = jax.vmap(begin)(weights), jnp.zeros(len(weights) - 1, int)
        return TemperingState(
            rungs, jnp.full_like(weights, data), key, jnp.zeros((), int), counts, counts
        )

    def step(self, state: TemperingState) -> TemperingState:
        """One Metropolis-Hastings step on every rung, then swaps between neighbours."""
        key, move_key, swap_key = jr.split(state.rng_key, 3)

        def advance(weight: Scalar, own: Any, old: MHState, data: Scalar) -> tuple[MHState, Scalar]:
            proposal = eqx.combine(own, self.shared_proposal)
            trial = propose(proposal, old)
            prior, found = (density_of(trial, d, proposal) for d in (self._priors, self._data))
            new = decide(proposal, old, trial, prior + weight * found)
            return new, jnp.where(differ(new.params, old.params), found, data)

        weights = self.data_weights
        rungs = state.rungs._replace(rng_key=jr.split(_typed(move_key), len(weights)))
        rungs, data = jax.vmap(advance)(weights, self.rung_proposals, rungs, state.data_densities)

        # Alternating the pairs carries a state along the ladder, where random pairs diffuse it.
        tried = jnp.arange(len(weights) - 1) % 2 == state.steps_done % 2
        log_accept = -jnp.diff(weights) * jnp.diff(data)
        swapped = tried & (jnp.log(jr.uniform(swap_key, tried.shape)) < log_accept)
        source = jnp.arange(len(weights)) + jnp.pad(swapped, (0, 1)) - jnp.pad(swapped, (1, 0))
        params = {name: block[source] for name, block in rungs.params.items()}
        priors = jax.vmap(self._priors)(params)
        counted = state.rungs.warmup_left[0] == 0
        return TemperingState(
            jax.vmap(move_to)(rungs, params, priors + weights * data[source]),
            data[source],
            key,
            state.steps_done + 1,
            state.swaps_proposed + (counted & tried),
            state.swaps_accepted + (counted & swapped),
        )

    @eqx.filter_jit
    def run(
        self, state: TemperingState, steps: int
    ) -> tuple[TemperingState, Params, Float[Array, " steps"]]:
        """As `mh_run`, with the draws of the first rung."""
        return record(self.step, state, steps)

    @eqx.filter_jit
    def rescored(self, state: TemperingState) -> TemperingState:
        """A state that another ladder made, with this one's densities."""
        data = jax.vmap(lambda params: density_at_start(self._data, params))(state.rungs.params)

        def rescore(weighted: Scalar, chain: MHState) -> MHState:
            return rescored(self._priors + (lambda _: weighted), chain)

        rungs = jax.vmap(rescore)(self.data_weights * data, state.rungs)
        return state._replace(rungs=rungs, data_densities=data)

    @property
    def _priors(self) -> Posterior:
        return self.posterior.where(lambda term: term.is_prior)

    @property
    def _data(self) -> Posterior:
        return self.posterior.where(lambda term: not term.is_prior)


def _typed(key: PRNGKeyArray) -> PRNGKeyArray:
    """NumPyro resumes with any kind of key, and the rungs' keys must keep their type."""
    return jr.wrap_key_data(jr.key_data(key), impl=jr.key_impl(key))


def _falls(weights: ArrayLike | Sequence[float]) -> bool:
    values = np.asarray(weights)
    return bool(values.ndim == 1 and values[0] == 1 and np.all(np.diff(values) < 0))


def _stacked(proposals: list[AbstractProposal]) -> tuple[AbstractProposal, Any]:
    """What the proposals share, such as a large target, and the stack of what they do not."""
    try:
        same = jax.tree.map(lambda first, *rest: all(x is first for x in rest), *proposals)
        own = (eqx.filter(proposal, same, inverse=True) for proposal in proposals)
        return eqx.filter(proposals[0], same), jax.tree.map(lambda *xs: jnp.array(xs), *own)
    except (TypeError, ValueError) as error:
        raise ValueError("The rungs' proposals may differ in their numbers only.") from error
