"""A test of whether a proposal's log ratio is right, and a measure of how well it mixes."""

from collections.abc import Mapping

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from gpjax_mm.inference.drift import Run, drift_of, flattened, mixing_of
from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.metropolis import MHState, mh_init, mh_step
from gpjax_mm.inference.proposal_check import ProposalCheck
from gpjax_mm.inference.proposals.base import AbstractProposal, Move, ProposalLike, as_proposal
from gpjax_mm.inference.proposals.combinators import AbstractGroup
from gpjax_mm.inference.proposals.data_driven import Distribution
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.inference.proposals.langevin import langevin
from gpjax_mm.inference.proposals.random_walk import random_walk
from gpjax_mm.inference.summary import summarise
from gpjax_mm.inference.terms import Params, as_params, entries_of


class _OneOf(AbstractGroup):
    """The member at `index`, so that all of them share one compiled chain."""

    members: tuple[AbstractProposal, ...]
    index: Int[ArrayLike, ""]

    def move(self, key: PRNGKeyArray, params: Params, scales: Float[Array, " parts"]) -> Move:
        return self._move_one(jnp.asarray(self.index), key, params, scales)


def check_proposal(
    proposal: ProposalLike,
    density: Distribution | Mapping[str, ArrayLike],
    *,
    chains: int = 4096,
    steps: int = 32,
    false_alarm: float = 1e-3,
    compare: bool = True,
    seed: int = 0,
) -> ProposalCheck:
    """Run many short chains from exact draws of `density`, and see whether they drift off it.

    `density` has `sample` and `log_prob` over parameters, as a `Laplace` has. Given example
    parameters instead, the check takes a correlated normal of about unit width near them.
    A right proposal is called biased with a probability of at most `false_alarm`. `compare` also
    runs the built-in proposals, which needs a gradient of `log_prob`.
    """
    if chains < 100 or steps < 1 or not 0 < false_alarm < 1:
        raise ValueError("The check needs chains >= 100, steps >= 1 and 0 < false_alarm < 1.")
    known = _normal_near(as_params(density)) if isinstance(density, Mapping) else density
    (pilot_keys, pilot), (keys, starts) = (
        _starts(known, np.array(seed), np.array(stream), chains) for stream in range(2)
    )
    pilot = jax.device_get(pilot)

    def run(proposal: ProposalLike) -> Run:
        untuned = np.zeros(len(as_proposal(proposal).parts), np.float32)
        # Tuning on other draws keeps the kernel independent of the chains that test it.
        tuned = run_from(known, proposal, pilot_keys, pilot, steps, np.array(steps), untuned).end
        scales = np.median(np.asarray(tuned.log_scales), axis=0).astype(np.float32)
        return jax.device_get(run_from(known, proposal, keys, starts, steps, np.array(0), scales))

    result = run(proposal)
    statistic, score, threshold, has_travelled = drift_of(result, pilot, false_alarm)
    example = {name: block[0] for name, block in pilot.items()}
    moved = np.asarray(result.jumps).sum(axis=0) > 0
    name = " + ".join(part.name for part in as_proposal(proposal).parts)
    mixing = {name: mixing_of(result, pilot, moved)}
    if compare and moved.any():
        others = _built_in(known, pilot, example)
        for index, label in enumerate(others):
            other = _OneOf(tuple(others.values()), np.array(index))
            mixing[f"built-in {label}"] = mixing_of(run(other), pilot, moved)
    return ProposalCheck(
        name,
        "biased" if score > threshold else "invariant" if has_travelled else "inconclusive",
        statistic,
        score,
        threshold,
        tuple(block for block in example if not moved[entries_of(example, [block])].any()),
        summarise(result.end, proposal),
        mixing,
    )


def _normal_near(example: Params) -> Laplace:
    """Off centre, uneven and correlated, so that no wrong proposal keeps it by symmetry."""
    flat = np.concatenate([np.ravel(np.asarray(block)) for _, block in sorted(example.items())])
    rng, index = np.random.default_rng(0), np.arange(flat.size)
    sds = rng.uniform(0.7, 1.2, flat.size)
    covariance = np.outer(sds, sds) * 0.4 ** np.abs(index[:, None] - index)
    return _normal(example, flat + rng.uniform(0.5, 1.0, flat.size), np.linalg.inv(covariance))


@jax.jit
def _normal(like: Params, mean: Float[Array, " n"], precision: Float[Array, "n n"]) -> Laplace:
    return Laplace(ravel_pytree(like)[1](mean), precision)


def _built_in(known: Distribution, draws: Params, example: Params) -> dict[str, AbstractProposal]:
    flat = flattened(draws)
    precision = np.linalg.pinv(np.atleast_2d(np.cov(flat.T)), hermitian=True)
    metric = _normal(example, flat.mean(axis=0), precision)
    density = jax.tree_util.Partial(_log_prob, known)
    return {
        "random_walk": random_walk({name: block.std(axis=0) for name, block in draws.items()}),
        "langevin": langevin(density, metric),
        "icp": ICP(density, metric),
    }


def _log_prob(known: Distribution, params: Params) -> Array:
    return jnp.asarray(known.log_prob(params))


@eqx.filter_jit
def _starts(
    known: Distribution, seed: ArrayLike, stream: ArrayLike, chains: int
) -> tuple[PRNGKeyArray, Params]:
    """A key and an exact draw for each chain."""
    keys, draw_keys = jr.split(jr.key(seed), (2, 2, chains))[stream]
    return keys, jax.vmap(lambda key: as_params(known.sample(key)))(draw_keys)


@eqx.filter_jit
def run_from(
    known: Distribution,
    proposal: ProposalLike,
    keys: PRNGKeyArray,
    starts: Params,
    steps: int,
    num_warmup: ArrayLike,
    log_scales: Float[ArrayLike, " parts"],
) -> Run:
    """A chain on the density `known` for each key and start."""
    density = jax.tree_util.Partial(_log_prob, known)
    flatten = jax.vmap(lambda params: ravel_pytree(params)[0])
    origin = flatten(starts)

    def begin(key: PRNGKeyArray, params: Params) -> MHState:
        state = mh_init(density, proposal, key, params, num_warmup)
        return state._replace(log_scales=jnp.asarray(log_scales, float))

    def advance(states: MHState, _: None) -> tuple[MHState, Array]:
        states = jax.vmap(lambda state: mh_step(density, proposal, state))(states)
        return states, jnp.mean((flatten(states.params) - origin) ** 2, axis=0)

    start = jax.vmap(begin)(keys, starts)
    return Run(start, *jax.lax.scan(advance, start, length=steps))
