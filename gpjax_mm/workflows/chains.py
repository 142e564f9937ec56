"""Running chains on all cores, in short pieces, until they have converged."""

from collections.abc import Callable, Sequence

import jax
import numpy as np

from gpjax_mm.inference.diagnostics import ess, rhat
from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.metropolis import MHState, mh_run
from gpjax_mm.inference.proposals.base import ProposalLike
from gpjax_mm.inference.terms import LogDensity, Params
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.parallel import cores, thread_pool
from gpjax_mm.workflows.results import Draws

CHAINS = 4
# Every length is made of pieces of this size, so that one compiled program serves them all.
_PIECE = 10
_LAPLACE_DRAWS = 200


def chain_layout(samples: int) -> tuple[int, int]:
    """Chains and draws for each: at least two chains, so an odd request gets one draw more."""
    chains = CHAINS if samples % CHAINS == 0 else 2
    return chains, -(-samples // chains)


class _Chain:
    def __init__(self, state: MHState) -> None:
        self.state, self.warmup = state, int(state.warmup_left)
        self.pieces: list[tuple[Params, np.ndarray]] = []

    def extend(
        self, length: int, posterior: LogDensity, proposal: ProposalLike, stepped: Callable
    ) -> tuple[Params, np.ndarray]:
        """The first `length` draws after warm-up, and their log densities."""
        end = self.warmup + length
        while len(self.pieces) * _PIECE < end:
            self.state, *piece = compiled(mh_run)(posterior, proposal, self.state, _PIECE)
            self.pieces.append(jax.device_get(tuple(piece)))
            stepped(_PIECE)
        return jax.tree.map(lambda *parts: np.concatenate(parts)[self.warmup : end], *self.pieces)


def run_chains(
    posterior: LogDensity,
    proposal: ProposalLike,
    states: Sequence[MHState],
    lengths: Sequence[int],
    stepped: Callable[[int], None],
    shown: Callable[[dict], dict] = lambda blocks: blocks,
) -> Draws:
    """Extend the chains to each length in turn, and stop at the first that has converged.

    Threads beat `vmap` on a CPU, and a chain's draws do not depend on how many there are.
    Convergence is judged on the blocks as they will be `shown`.
    """
    chains = [_Chain(state) for state in states]
    with thread_pool(cores()) as pool:

        def draws_at(length: int) -> Draws:
            runs = pool.map(lambda c: c.extend(length, posterior, proposal, stepped), chains)
            blocks, densities = jax.tree.map(lambda *parts: np.stack(parts), *runs)
            counts = jax.device_get([(c.state.accepted, c.state.proposed) for c in chains])
            accepted, proposed = np.sum(counts, axis=(0, 2))
            judged = shown(blocks)
            rhats, sizes = pool.map(lambda measure: jax.tree.map(measure, judged), (rhat, ess))
            return Draws("mcmc", blocks, densities, rhats, sizes, float(accepted / proposed))

        for length in lengths[:-1]:
            if (draws := draws_at(length)).converged:
                return draws
        return draws_at(lengths[-1])


def laplace_draws(approximation: Laplace, seed: int) -> Draws:
    """Drawn with NumPy, since compiling a program for it would take longer than the fit."""
    mean, root = jax.device_get((approximation.mean, approximation.root))
    flat = np.random.default_rng(seed).standard_normal((1, _LAPLACE_DRAWS, len(root)), root.dtype)
    names = sorted(mean)
    offsets = np.split(flat @ root.T, np.cumsum([mean[name].size for name in names])[:-1], axis=2)
    return Draws("laplace", {n: mean[n] + offset for n, offset in zip(names, offsets, strict=True)})
