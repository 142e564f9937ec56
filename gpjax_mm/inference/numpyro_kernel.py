"""Our chains as kernels for `numpyro.infer.MCMC`."""

# The types inferred for NumPyro's defaults are narrower than its contract.
# pyright: reportIncompatibleMethodOverride=false

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any, Generic

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float, PRNGKeyArray
from numpyro.infer.mcmc import MCMCKernel
from numpyro.util import is_prng_key

from gpjax_mm.inference.metropolis import MHState, State, mh_init, mh_step, rescored
from gpjax_mm.inference.proposals.base import ProposalLike
from gpjax_mm.inference.start import density_at_start
from gpjax_mm.inference.summary import ChainSummary, summarise
from gpjax_mm.inference.tempering import Ladder, TemperingState
from gpjax_mm.inference.terms import LogDensity, Params, as_params, is_concrete


class _AbstractKernel(MCMCKernel, Generic[State]):
    """What NumPyro asks of a kernel, given how to begin and advance a single chain."""

    model = None  # ArviZ reads it.
    _sample_fn = True  # Unless this is set, NumPyro calls `init` without a start when it resumes.

    def __init__(self, posterior: LogDensity, start: Params | None) -> None:
        self.posterior, self.start = posterior, start

    @abc.abstractmethod
    def _begin(self, key: PRNGKeyArray, params: Params, num_warmup: int) -> State: ...

    @abc.abstractmethod
    def _advance(self, state: State) -> State: ...

    @abc.abstractmethod
    def summary(self, state: State) -> ChainSummary:
        """Acceptance by proposal, NaN counts, stuck chains and the best sample."""

    @property
    def sample_field(self) -> str:
        return "params"

    @property
    def default_fields(self) -> tuple[str, ...]:
        return ("params", "log_density", "accept_prob")

    def init(
        self,
        rng_key: PRNGKeyArray,
        num_warmup: int,
        init_params: Any,
        model_args: tuple = (),
        model_kwargs: dict | None = None,
    ) -> State:
        if model_args or model_kwargs:
            raise TypeError("The terms hold the data, so call `run(key, init_params=start)`.")
        params = self._first_params(rng_key, init_params)
        begin = functools.partial(self._begin, num_warmup=num_warmup)
        try:
            state = _over_chains(begin, rng_key)(rng_key, params)
        except (TypeError, ValueError, IndexError) as error:
            if init_params is not None:
                error.add_note(
                    "With several chains, each block of `init_params` needs a leading axis of "
                    "chains. To share one start, give the kernel `start=` instead."
                )
            raise
        if is_concrete(state) and not is_prng_key(rng_key):  # `vmap` hid these from the check.
            for chain in np.flatnonzero(~np.isfinite(state.log_density)):
                density_at_start(self.posterior, {name: x[chain] for name, x in params.items()})
        return state

    def sample(self, state: State, model_args: tuple, model_kwargs: dict | None) -> State:
        return _over_chains(self._advance, state.rng_key)(state)

    def refresh(
        self, state: State, model_args: tuple = (), model_kwargs: dict | None = None
    ) -> State:
        """`state` with its densities recomputed, to resume it under a changed posterior."""
        return _over_chains(self._rescore, state.rng_key)(state)

    @abc.abstractmethod
    def _rescore(self, state: State) -> State: ...

    def _first_params(self, key: PRNGKeyArray, init_params: Params | None) -> Params:
        given = self.start if init_params is None else init_params
        if given is None:
            raise ValueError(
                "The chain needs a start: call `run(key, init_params=start)`, "
                "or give the kernel `start=`."
            )
        params = as_params(given)
        if is_prng_key(key):
            return params
        batched = all(value.shape[:1] == (len(key),) for value in params.values())
        if batched and init_params is not None:
            return params
        return {name: jnp.broadcast_to(x, (len(key), *x.shape)) for name, x in params.items()}


class MetropolisHastings(_AbstractKernel[MHState]):
    """The Metropolis-Hastings step. Every chain begins at `start`, unless `run` gets its own."""

    def __init__(
        self, posterior: LogDensity, proposal: ProposalLike, *, start: Params | None = None
    ) -> None:
        super().__init__(posterior, start)
        self.proposal = proposal

    def _begin(self, key: PRNGKeyArray, params: Params, num_warmup: int) -> MHState:
        return mh_init(self.posterior, self.proposal, key, params, num_warmup)

    def _advance(self, state: MHState) -> MHState:
        return mh_step(self.posterior, self.proposal, state)

    def _rescore(self, state: MHState) -> MHState:
        return rescored(self.posterior, state)

    def summary(self, state: MHState) -> ChainSummary:
        return summarise(state, self.proposal)

    def get_diagnostics_str(self, state: MHState) -> str:
        proposed, accepted = (np.asarray(x).sum() for x in (state.proposed, state.accepted))
        if not proposed:
            return ""
        return f"acceptance {accepted / proposed:.2f}" if accepted else "stuck"


class ParallelTempering(_AbstractKernel[TemperingState]):
    """A `Ladder` of tempered chains, of which NumPyro keeps the first."""

    def __init__(
        self,
        posterior: LogDensity,
        proposal: ProposalLike | Sequence[ProposalLike],
        data_weights: Float[ArrayLike, " rungs"] | Sequence[float],
        *,
        start: Params | None = None,
    ) -> None:
        super().__init__(posterior, start)
        self.ladder = Ladder(posterior, proposal, data_weights)

    def _begin(self, key: PRNGKeyArray, params: Params, num_warmup: int) -> TemperingState:
        return self.ladder.init(key, params, num_warmup)

    def _advance(self, state: TemperingState) -> TemperingState:
        return self.ladder.step(state)

    def _rescore(self, state: TemperingState) -> TemperingState:
        return self.ladder.rescored(state)

    def summary(self, state: TemperingState) -> ChainSummary:
        return summarise(state.cold, self.ladder.shared_proposal)

    def get_diagnostics_str(self, state: TemperingState) -> str:
        proposed, accepted = np.asarray(state.swaps_proposed), np.asarray(state.swaps_accepted)
        return f"least swap rate {np.min(accepted / proposed):.2f}" if proposed.all() else ""


def _over_chains(function: Callable[..., State], key: PRNGKeyArray) -> Callable[..., State]:
    """NumPyro hands vectorized chains over as one batch, and all others one at a time."""
    return function if is_prng_key(key) else jax.vmap(function)
