"""The Metropolis-Hastings step, as pure functions for `scan` and `vmap`."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, Scalar

from gpjax_mm.inference.proposals.base import AbstractProposal, Move, ProposalLike, as_proposal
from gpjax_mm.inference.skipping import density_where
from gpjax_mm.inference.start import density_at_start
from gpjax_mm.inference.terms import LogDensity, Params, as_params

_LOG_SCALE_LIMIT = 20.0


class _Chain(Protocol):
    @property
    def params(self) -> Params: ...

    @property
    def log_density(self) -> Scalar: ...

    @property
    def rng_key(self) -> PRNGKeyArray: ...


State = TypeVar("State", bound=_Chain)


class MHState(NamedTuple):
    """A chain. `proposed`, `accepted` and `invalid` count each part's steps after warm-up.

    A candidate equal to the current state does not count as accepted.
    """

    params: Params
    log_density: Scalar
    rng_key: PRNGKeyArray
    warmup_left: Int[Array, ""]
    accept_prob: Scalar
    best_params: Params
    best_log_density: Scalar
    log_scales: Float[Array, " parts"]
    adaptations: Int[Array, " parts"]
    proposed: Int[Array, " parts"]
    accepted: Int[Array, " parts"]
    invalid: Int[Array, " parts"]


def mh_init(
    posterior: LogDensity,
    proposal: ProposalLike,
    key: PRNGKeyArray,
    params: Params,
    num_warmup: ArrayLike = 0,
) -> MHState:
    """A chain at `params`, whose proposal adapts for its first `num_warmup` steps."""
    params = as_params(params)
    density = density_at_start(posterior, params)
    size = len(as_proposal(proposal).parts)
    counts = jnp.zeros(size, int)
    return MHState(
        params, density, key, jnp.asarray(num_warmup, int), jnp.zeros(()), params, density,
        jnp.zeros(size), counts, counts, counts, counts,
    )  # fmt: skip


class Trial(NamedTuple):
    """A step before its verdict: the move, the key that decides it, and the chain's next key."""

    move: Move
    accept_key: PRNGKeyArray
    next_key: PRNGKeyArray


def mh_step(posterior: LogDensity, proposal: ProposalLike, state: MHState) -> MHState:
    """Propose, then accept or reject. A NaN anywhere in the proposal rejects it and is counted."""
    proposal = as_proposal(proposal)
    trial = propose(proposal, state)
    return decide(proposal, state, trial, density_of(trial, posterior, proposal))


def propose(proposal: AbstractProposal, state: MHState) -> Trial:
    key, move_key, accept_key = jr.split(state.rng_key, 3)
    return Trial(proposal.move(move_key, state.params, jnp.exp(state.log_scales)), accept_key, key)


def density_of(trial: Trial, density: LogDensity, proposal: AbstractProposal) -> Scalar:
    """The candidate's log density, which is not computed if a filter has rejected it."""
    if proposal.rejects_early:
        return density_where(trial.move.log_ratio > -jnp.inf, density, trial.move.params)
    return jnp.asarray(density(trial.move.params), float)


def decide(proposal: AbstractProposal, state: MHState, trial: Trial, density: Scalar) -> MHState:
    """Accept or reject a candidate of this log density, and tune the steps during warm-up."""
    (candidate, log_ratio, used), accept_key, key = trial
    log_accept = density - state.log_density + log_ratio
    finite = jnp.all(jnp.array([jnp.isfinite(block).all() for block in candidate.values()]))
    invalid = jnp.isnan(log_accept) | jnp.isposinf(density) | ~finite
    accept_prob = jnp.where(invalid, 0, jnp.exp(jnp.minimum(log_accept, 0)))
    accepted = jr.uniform(accept_key) < accept_prob
    params, density = _select(accepted, (candidate, density), (state.params, state.log_density))
    moved = differ(params, state.params)

    warming = state.warmup_left > 0
    targets = np.array([part.acceptance or 0.0 for part in proposal.parts])
    adapting, counted = used & warming & (targets > 0), used & ~warming
    # Robbins-Monro, with a gain that stays large long enough to cross decades of scale.
    gain = (1 + state.adaptations / 4) ** -0.6
    log_scales = state.log_scales + jnp.where(adapting, gain * (accept_prob - targets), 0)
    return move_to(state, params, density)._replace(
        rng_key=key,
        warmup_left=state.warmup_left - warming,
        accept_prob=accept_prob,
        log_scales=jnp.clip(log_scales, -_LOG_SCALE_LIMIT, _LOG_SCALE_LIMIT),
        adaptations=state.adaptations + adapting,
        proposed=state.proposed + counted,
        accepted=state.accepted + (counted & moved),
        invalid=state.invalid + (counted & invalid),
    )


@eqx.filter_jit
def mh_run(
    posterior: LogDensity, proposal: ProposalLike, state: MHState, steps: int
) -> tuple[MHState, Params, Float[Array, " steps"]]:
    """The state after `steps` steps, with the parameters and the log density after each."""
    return record(lambda state: mh_step(posterior, proposal, state), state, steps)


def record(
    step: Callable[[State], State], state: State, steps: int
) -> tuple[State, Params, Float[Array, " steps"]]:
    def advance(state: State, _: None) -> tuple[State, tuple[Params, Scalar]]:
        state = step(state)
        return state, (state.params, state.log_density)

    state, (draws, densities) = jax.lax.scan(advance, state, length=steps)
    return state, draws, densities


def move_to(state: MHState, params: Params, density: Scalar) -> MHState:
    """The chain at `params`, which become its best sample if they beat it."""
    best_params, best_density = _select(
        density > state.best_log_density,
        (params, density),
        (state.best_params, state.best_log_density),
    )
    return state._replace(
        params=params, log_density=density, best_params=best_params, best_log_density=best_density
    )


def rescored(posterior: LogDensity, state: MHState) -> MHState:
    """The chain under another posterior. It keeps its tuning and forgets its best sample."""
    density = density_at_start(posterior, state.params)
    return state._replace(log_density=density, best_params=state.params, best_log_density=density)


def differ(params: Params, other: Params) -> Bool[Array, ""]:
    return jnp.any(jnp.array([jnp.any(params[name] != other[name]) for name in params]))


def _select(condition: Array, chosen: tuple, otherwise: tuple) -> tuple:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)
