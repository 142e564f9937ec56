"""The climb to the most probable deformation, coarse to fine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.volume import Grid
from gpjax_mm.geometry.warp import Warp
from gpjax_mm.inference.matrix_free import Diagonal
from gpjax_mm.inference.optimise import climb
from gpjax_mm.inference.residuals import StandardNormal
from gpjax_mm.inference.terms import Posterior
from gpjax_mm.likelihoods.volume.folding import unfolded
from gpjax_mm.models.volume import VolumeGP
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.volume.problem import Problem

# About a tenth of what the data say of a uniform shift, in sizes of the object. A preconditioner
# this weak lets the smooth modes move first.
_PRECISION = 1.7e7
_LEAST_JACOBIAN = 0.02


class Level(NamedTuple):
    """Voxels and functions along each axis. All images share them, and so the programs.

    `tempering` divides the number of observations. Early levels trust the data less, which keeps
    the climb out of poor local modes.
    """

    side: int
    functions: int
    folding_side: int
    steps: int
    tempering: float = 1.0


_LEVELS = (
    Level(32, 20, 32, 25, tempering=64.0),
    Level(32, 20, 32, 25, tempering=11.0),
    Level(48, 32, 56, 35, tempering=3.4),
    Level(80, 64, 88, 45),
    Level(128, 64, 128, 15),
)
_FEWEST_LEVELS, _QUICK_LEVELS = 2, 3


def levels_for(grid: Grid, quick: bool) -> list[Level]:
    """Those that the voxels of the fixed object can fill."""
    count = sum(level.side < 1.2 * np.cbrt(np.prod(grid.shape)) for level in _LEVELS)
    *early, last = _LEVELS[: np.clip(count, _FEWEST_LEVELS, _QUICK_LEVELS if quick else None)]
    return [*early, last._replace(tempering=1.0)]


def posterior_at(problem: Problem, model: VolumeGP, level: Level) -> Posterior:
    prior = (StandardNormal("shape"), unfolded(model, model.box.recut(level.folding_side)))
    data = (
        problem.intensity_term(model, level.side, level.tempering),
        *problem.landmark_terms(model),
    )
    return Posterior((*prior, *data))


def most_probable(
    problem: Problem, model: VolumeGP, levels: Sequence[Level]
) -> tuple[np.ndarray, Posterior]:
    """The coefficients, and the posterior of the last level."""
    mode, posterior = np.zeros((1,) * model.power.ndim, np.float32), Posterior(())
    for level in levels:
        coarse = model.coarsened(level.functions)
        posterior = posterior_at(problem, coarse, level)
        precision = _PRECISION / level.tempering / problem.fixed.grid.size**2
        sd = (1 + coarse.power * precision) ** -0.5
        metric = metric_of(grown(mode, sd.shape), sd)
        mode = np.asarray(compiled(climb)(posterior, metric, on_device(level.steps))["shape"])
    return mode, posterior


def metric_of(mean: np.ndarray, sd: np.ndarray) -> Diagonal:
    return Diagonal(*on_device(({"shape": mean}, {"shape": sd})))


def grown(coefficients: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The same displacement in a finer model."""
    return np.pad(
        coefficients, [(0, n - had) for n, had in zip(shape, coefficients.shape, strict=True)]
    )


def without_folds(model: VolumeGP, mode: np.ndarray, grid: Grid) -> np.ndarray:
    """The prior only discourages folds. Any that remain on `grid` go with the finest detail."""
    field, power = model.on(grid), model.power
    floor = 5e-10 * power.sum()
    damped = mode
    while Warp(grid, np.stack(field(damped))).jacobian().min() < _LEAST_JACOBIAN:
        damped, floor = mode * (power / (power + floor)), 2 * floor
    return damped
