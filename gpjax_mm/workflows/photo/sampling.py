"""Draws from the posterior of a photograph, with the image terms anchored at its mode."""

from collections.abc import Callable

import jax.random as jr
import numpy as np
from jaxtyping import Array, Float, UInt32

from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.metropolis import MHState, mh_init
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.inference.terms import Params
from gpjax_mm.workflows.chains import chain_layout, laplace_draws, run_chains
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.climb import Estimate
from gpjax_mm.workflows.results import Draws

# Draws for each chain at which convergence is checked.
_LENGTHS = (100, 120, 150, 200, 300, 400, 600, 1000)
# The posterior is nearly normal, so chains start in it, and a quarter turn gives a fresh draw.
_WARMUP, _STEP, _TURN, _ACCEPTANCE = 20, 0.5, 1.6, 0.75


def draw(
    estimate: Estimate,
    samples: int | None,
    seed: int,
    progress: Callable[[float], None],
    *,
    extend: bool,
) -> Draws:
    """By default the chains run until they converge; without `extend`, for the shortest length."""
    approximation = compiled(_approximation)(estimate.params, estimate.precision)
    if samples == 0 or estimate.posterior is None:
        return laplace_draws(approximation, seed)
    chains, length = chain_layout(samples or 0)
    lengths = [length] if samples else _LENGTHS[: None if extend else 1]
    proposal = ICP(estimate.posterior, approximation, _STEP, _TURN, acceptance=_ACCEPTANCE)
    numbers = np.array([[seed, chain] for chain in range(chains)], np.uint32)
    states = [compiled(_start_chain)(proposal, pair) for pair in numbers]
    steps = chains * (_WARMUP + lengths[0])
    return run_chains(estimate.posterior, proposal, states, lengths, lambda n: progress(n / steps))


def _approximation(mode: Params, precision: Float[Array, "size size"]) -> Laplace:
    return Laplace(mode, precision)


def _start_chain(proposal: ICP, numbers: UInt32[Array, "2"]) -> MHState:
    start_key, chain_key = jr.split(jr.fold_in(jr.key(numbers[0]), numbers[1]))
    start = proposal.metric.sample(start_key)
    return mh_init(proposal.posterior, proposal, chain_key, start, _WARMUP)
