"""Running chains on all cores, in short pieces, until they have converged."""

from collections.abc import Callable, Sequence

import jax
import jax.random as jr
import numpy as np
from jaxtyping import Array, PRNGKeyArray, UInt32

from gpjax_mm.inference.diagnostics import ess, rhat
from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.metropolis import MHState, mh_init, mh_run
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.inference.terms import Params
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


def start_chain(proposal: ICP, approximation: Laplace, key: PRNGKeyArray, warmup: int) -> MHState:
    """Each chain starts at its own draw from the approximation, so that R-hat has power."""
    start_key, chain_key = jr.split(key)
    return mh_init(proposal.posterior, proposal, chain_key, approximation.sample(start_key), warmup)


def _start(proposal: ICP, approximation: Laplace, bits: UInt32[Array, "2"], warmup: int) -> MHState:
    return start_chain(proposal, approximation, jr.wrap_key_data(bits, impl="threefry2x32"), warmup)


def _piece(proposal: ICP, state: MHState) -> tuple[MHState, Params, Array]:
    return mh_run(proposal.posterior, proposal, state, _PIECE)


class _Chain:
    def __init__(self, proposal: ICP, state: MHState) -> None:
        self.proposal, self.state, self.warmup = proposal, state, int(state.warmup_left)
        self.pieces: list[tuple[Params, np.ndarray]] = []

    def extend(self, length: int, stepped: Callable[[], None]) -> tuple[Params, np.ndarray]:
        """The first `length` draws after warm-up, and their log densities."""
        end = self.warmup + length
        while len(self.pieces) * _PIECE < end:
            self.state, *piece = compiled(_piece)(self.proposal, self.state)
            self.pieces.append(jax.device_get(tuple(piece)))
            stepped()
        return jax.tree.map(lambda *parts: np.concatenate(parts)[self.warmup : end], *self.pieces)


def run_chains(
    proposal: ICP,
    approximation: Laplace,
    *,
    warmup: int,
    lengths: Sequence[int],
    samples: int | None,
    seed: int,
    progress: Callable[[float], None],
    shown: Callable[[dict], dict] = lambda blocks: blocks,
) -> Draws:
    """Draw `samples` in all, or else extend each chain to the first of `lengths` that converges.

    Threads beat `vmap` on a CPU, and a chain's draws do not depend on how many there are.
    Convergence is judged on the blocks as they will be `shown`.
    """
    count, length = chain_layout(samples or 0)
    lengths = [length] if samples else lengths
    seeds = np.random.SeedSequence(seed).generate_state(2 * count).reshape(count, 2)
    starts = (compiled(_start)(proposal, approximation, bits, warmup) for bits in seeds)
    chains = [_Chain(proposal, state) for state in starts]
    share = _PIECE / (count * (warmup + lengths[0]))
    with thread_pool(cores()) as pool:

        def draws_at(length: int) -> Draws:
            runs = pool.map(lambda c: c.extend(length, lambda: progress(share)), chains)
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
