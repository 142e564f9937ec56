"""Draws of a registration's coefficients: from the Laplace approximation, or by MCMC."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Float, Int

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.interpolation import along_axes, linear_weights
from gpjax_mm.inference.diagnostics import ess, rhat
from gpjax_mm.inference.matrix_free import laplace_offset
from gpjax_mm.inference.metropolis import mh_init, mh_run
from gpjax_mm.inference.proposals.hamiltonian import hamiltonian
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.volume.intensity import IntensityTerm
from gpjax_mm.likelihoods.volume.landmarks import LandmarkPairs
from gpjax_mm.models.volume import Field, Matrices
from gpjax_mm.workflows.chains import chain_layout
from gpjax_mm.workflows.parallel import cores, thread_pool
from gpjax_mm.workflows.results import Draws
from gpjax_mm.workflows.volume.deform import metric_of
from gpjax_mm.workflows.volume.registration import Registration

_SOLVED_SHARE = 0.75  # Of the functions of each axis. The data say little about the finer ones.
_SOLVER_STEPS = 20
_WARMUP = 20
_MOST_KEPT = 100  # Whole draws, each of megabytes. The others leave only their leading block.
_LEADING = 5


class Approximation:
    """The normal distribution at the mode whose precision is the Gauss-Newton matrix."""

    def __init__(self, registration: Registration) -> None:
        problem, model, level = registration.problem, registration.model, registration.level
        side = round(_SOLVED_SHARE * level.functions)
        coarse, grid = model.coarsened(side), problem.fixed.grid.recut(side)
        (term,) = (t for t in registration.posterior.terms if isinstance(t, IntensityTerm))
        places = problem.fixed.grid.recut(level.side).along(grid)
        pooling = tuple(linear_weights(at, side).T for at in places)
        self.mode = registration.mode
        roots, precision = _pooled_roots(term, on_device({"shape": self.mode}), pooling)
        self.sd = (1 + model.power * float(precision)) ** -0.5
        self._solved = tuple(map(slice, coarse.power.shape))
        rows = _Rows(coarse.on(grid), roots, tuple(problem.landmark_terms(coarse)))
        self._system = on_device((rows, {"shape": self.sd[self._solved]}))

    def offset(self, seed: int, number: int) -> np.ndarray:
        """A draw less the mode."""
        rng = np.random.default_rng([seed, number])
        offset = self.sd * rng.standard_normal(self.sd.shape, np.float32)
        solved = _offset(on_device(rng.integers(2**31)), *self._system)
        offset[self._solved] = solved["shape"]
        return offset


class _Rows(eqx.Module):
    """The Jacobian of the data's residuals. `roots` is a lower triangle at each voxel."""

    field: Field
    roots: tuple[Array, ...]
    landmarks: tuple[LandmarkPairs, ...]

    def __call__(self, step: Params) -> list[Array]:
        (x, y, z), (xx, yx, zx, yy, zy, zz) = self.field(step["shape"]), self.roots
        image = [xx * x + yx * y + zx * z, yy * y + zy * z, zz * z]
        return image + [term.change(step) for term in self.landmarks]


@eqx.filter_jit
def _pooled_roots(
    term: IntensityTerm, mode: Params, pooling: Matrices
) -> tuple[tuple[Array, ...], Float[Array, ""]]:
    """Cholesky factors of the displacement's precisions on a coarser grid, and their mean total."""
    rows = term.rows(mode)
    xx, yx, zx, yy, zy, zz = (
        along_axes(pooling, rows[a] * rows[b]) for a, b in zip(*np.triu_indices(3), strict=True)
    )
    trace = xx + yy + zz
    floor = 1e-4 * trace + 1e-9 * trace.max() + 1e-20
    first = jnp.sqrt(xx + floor)
    yx, zx = yx / first, zx / first
    second = jnp.sqrt(yy + floor - yx**2)
    zy = (zy - zx * yx) / second
    return (first, yx, zx, second, zy, jnp.sqrt(zz + floor - zx**2 - zy**2)), trace.sum() / 3


@eqx.filter_jit
def _offset(seed: Int[Array, ""], rows: _Rows, sd: Params) -> Params:
    return laplace_offset(jr.key(seed), rows, sd, _SOLVER_STEPS)


def laplace_draws(registration: Registration, count: int, seed: int) -> tuple[list, Draws]:
    """Whole draws, in pairs on opposite sides of the mode, and their leading coefficients."""
    approximation = Approximation(registration)
    offsets = [approximation.offset(seed, number) for number in range(count // 2)]
    whole = [registration.mode + sign * offset for offset in offsets for sign in (1, -1)]
    return whole, Draws("laplace", {"shape": np.stack([_leading(draw) for draw in whole])[None]})


def chain_draws(
    registration: Registration, count: int, seed: int, progress: Callable[[float], None]
) -> tuple[list, Draws]:
    """At least `count` draws of chains that start from the Laplace approximation."""
    approximation, posterior = Approximation(registration), registration.posterior
    metric = metric_of(registration.mode, approximation.sd)
    proposal, (chains, length) = hamiltonian(posterior, metric), chain_layout(count)
    stride = -(-length * chains // _MOST_KEPT)

    def run(chain: int) -> tuple[list, np.ndarray, np.ndarray, int]:
        start = on_device({"shape": registration.mode + approximation.offset(seed, chain)})
        state = mh_init(posterior, proposal, jr.fold_in(jr.key(seed), chain), start, _WARMUP)
        whole, leading, densities = [], [], []
        for step in range(-_WARMUP, length):
            state = mh_run(posterior, proposal, state, 1)[0]
            draw = np.asarray(state.params["shape"])
            progress(1 / (chains * (_WARMUP + length)))
            if step >= 0:
                whole += [draw] * ((length - 1 - step) % stride == 0)
                leading.append(_leading(draw))
                densities.append(float(state.log_density))
        return whole, np.stack(leading), np.array(densities), int(np.sum(state.accepted))

    with thread_pool(cores()) as pool:
        wholes, leading, densities, accepted = zip(*pool.map(run, range(chains)), strict=True)
    blocks = {"shape": np.stack(leading)}
    rhats, sizes = (jax.tree.map(measure, blocks) for measure in (rhat, ess))
    acceptance = sum(accepted) / (chains * length)
    draws = Draws("mcmc", blocks, np.stack(densities), rhats, sizes, acceptance)
    return [draw for whole in wholes for draw in whole], draws


def _leading(coefficients: np.ndarray) -> np.ndarray:
    """The smoothest of a separable model's coefficients, or all of a dense one's."""
    return coefficients[(slice(None), *[slice(_LEADING)] * (coefficients.ndim - 1))].flatten()
