"""The Laplace approximation of a registration, which stores no matrix."""

import equinox as eqx
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Float, Int

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.interpolation import along_axes, linear_weights
from gpjax_mm.inference.matrix_free import laplace_offset
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.volume.intensity import IntensityTerm
from gpjax_mm.likelihoods.volume.landmarks import LandmarkPairs
from gpjax_mm.models.volume import Field, Matrices
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.volume.registration import Registration

_SOLVED_SHARE = 0.75  # Of the functions of each axis. The data say little about the finer ones.
_SOLVER_STEPS = 20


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
        roots, precision = compiled(_pooled_roots)(term, on_device({"shape": self.mode}), pooling)
        self.information = model.power * float(precision)  # What the data say of each coefficient.
        self.sd = (1 + self.information) ** -0.5
        self._solved = tuple(map(slice, coarse.power.shape))
        rows = _Rows(coarse.on(grid), roots, tuple(problem.landmark_terms(coarse)))
        self._system = on_device((rows, {"shape": self.sd[self._solved]}))

    def offset(self, seed: int, number: int) -> np.ndarray:
        """A draw less the mode."""
        rng = np.random.default_rng([seed, number])
        offset = self.sd * rng.standard_normal(self.sd.shape, np.float32)
        solved = compiled(_offset)(on_device(rng.integers(2**31)), *self._system)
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


def _offset(seed: Int[Array, ""], rows: _Rows, sd: Params) -> Params:
    return laplace_offset(jr.key(seed), rows, sd, _SOLVER_STEPS)
