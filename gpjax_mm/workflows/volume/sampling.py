"""Draws of a registration's coefficients: from the Laplace approximation, or by MCMC."""

from collections.abc import Callable

import jax
import jax.random as jr
import numpy as np
from jaxtyping import Array, UInt32

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.inference.diagnostics import ess, rhat
from gpjax_mm.inference.metropolis import MHState, mh_init, mh_step
from gpjax_mm.inference.proposals.hamiltonian import Hamiltonian, hamiltonian
from gpjax_mm.inference.terms import Params
from gpjax_mm.workflows.chains import chain_layout
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.parallel import cores, thread_pool
from gpjax_mm.workflows.results import Draws
from gpjax_mm.workflows.volume.approximation import Approximation
from gpjax_mm.workflows.volume.deform import metric_of
from gpjax_mm.workflows.volume.registration import Registration

_WARMUP = 20
# The finest modes limit the step. With the data's whole weight as mass, smooth ones would crawl.
_MASS = 0.01
_MOST_KEPT = 100  # Whole draws, each of megabytes. The others leave only their leading block.
_LEADING = 5


def laplace_draws(registration: Registration, count: int, seed: int) -> tuple[list, Draws]:
    """Whole draws, in pairs on opposite sides of the mode, and their leading coefficients."""
    approximation = Approximation(registration)
    with thread_pool(cores()) as pool:
        offsets = list(
            pool.map(lambda number: approximation.offset(seed, number), range(count // 2))
        )
    whole = [registration.mode + sign * offset for offset in offsets for sign in (1, -1)]
    return whole, Draws("laplace", {"shape": np.stack([_leading(draw) for draw in whole])[None]})


def chain_draws(
    registration: Registration, count: int, seed: int, progress: Callable[[float], None]
) -> tuple[list, Draws]:
    """At least `count` draws of chains that start from the Laplace approximation."""
    approximation = Approximation(registration)
    metric = metric_of(registration.mode, (1 + _MASS * approximation.information) ** -0.5)
    proposal, (chains, length) = hamiltonian(registration.posterior, metric), chain_layout(count)
    stride = -(-length * chains // _MOST_KEPT)

    def run(chain: int) -> tuple[list, np.ndarray, np.ndarray, int]:
        start = on_device({"shape": registration.mode + approximation.offset(seed, chain)})
        state = compiled(_start)(proposal, start, np.array([seed % 2**32, chain], np.uint32))
        whole, leading, densities = [], [], []
        for step in range(-_WARMUP, length):
            state = compiled(_move)(proposal, state)
            draw = np.asarray(state.params["shape"])
            progress(1 / (chains * (_WARMUP + length)))
            if step >= 0:
                whole += [draw] * ((length - 1 - step) % stride == 0)
                leading.append(_leading(draw))
                densities.append(float(state.log_density))
        return whole, np.stack(leading), np.array(densities), np.asarray(state.accepted).item()

    with thread_pool(cores()) as pool:
        wholes, leading, densities, accepted = zip(*pool.map(run, range(chains)), strict=True)
    blocks = {"shape": np.stack(leading)}
    rhats, sizes = (jax.tree.map(measure, blocks) for measure in (rhat, ess))
    acceptance = sum(accepted) / (chains * length)
    draws = Draws("mcmc", blocks, np.stack(densities), rhats, sizes, acceptance)
    return [draw for whole in wholes for draw in whole], draws


def _start(proposal: Hamiltonian, start: Params, numbers: UInt32[Array, "2"]) -> MHState:
    key = jr.fold_in(jr.key(numbers[0]), numbers[1])
    return mh_init(proposal.posterior, proposal, key, start, _WARMUP)


def _move(proposal: Hamiltonian, state: MHState) -> MHState:
    return mh_step(proposal.posterior, proposal, state)


def _leading(coefficients: np.ndarray) -> np.ndarray:
    """The smoothest of a separable model's coefficients, or all of a dense one's."""
    return coefficients[(slice(None), *[slice(_LEADING)] * (coefficients.ndim - 1))].flatten()
