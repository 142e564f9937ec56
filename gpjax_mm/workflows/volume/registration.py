"""Registering one volume to another."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.volume import Affine, Grid, Volume
from gpjax_mm.geometry.warp import Warp, moved
from gpjax_mm.inference.terms import Posterior
from gpjax_mm.kernels import KernelLike
from gpjax_mm.likelihoods.volume.landmarks import matched
from gpjax_mm.models.volume import Field, VolumeGP, dense_model, separable_model
from gpjax_mm.workflows.parallel import single_threaded_blas
from gpjax_mm.workflows.volume import deform
from gpjax_mm.workflows.volume.affine import align
from gpjax_mm.workflows.volume.agreement import comparison_grid, inner_correlations
from gpjax_mm.workflows.volume.problem import MARGIN, Problem, Similarity, default_kernel
from gpjax_mm.workflows.volume.scan import prepare

_DENSE_SIDE = 20
_SAME_CONTRAST = 0.5  # The least mean of the local correlations, over that of their sizes.


@dataclass(frozen=True, eq=False)
class Registration:
    """The most probable map x -> affine(x + u(x)) from the fixed image's world to the moving one's.

    `mode` holds the coefficients of u in `model`, and is the block `shape` of `posterior`.
    """

    fixed: Volume
    problem: Problem
    model: VolumeGP
    mode: np.ndarray
    posterior: Posterior
    level: deform.Level
    seconds: float

    @property
    def affine(self) -> Affine:
        return self.problem.affine

    @cached_property
    def warp(self) -> Warp:
        return self.warp_of(self.mode)

    def warp_of(self, coefficients: np.ndarray) -> Warp:
        """On the fixed image's own grid."""
        shifts = moved(self.linear, self.deformation(coefficients))
        return Warp(self.fixed.grid, shifts + self._affine_shifts)

    def deformation(self, coefficients: np.ndarray) -> np.ndarray:
        grid, field = self._upright
        parts = (Volume(part, grid.affine) for part in field(coefficients))
        return np.stack([part.reordered(self.fixed.affine).values for part in parts])

    @cached_property
    def coarse_deformation(self) -> np.ndarray:
        """The best u on `comparison_grid`."""
        return np.stack(self.model.on(comparison_grid(self.problem.fixed))(self.mode))

    @property
    def bending(self) -> float:
        """How much the anatomies differ: the root mean square of u's components in the object."""
        inside = self.problem.fixed.contains(comparison_grid(self.problem.fixed))
        return float(np.sqrt(np.mean(self.coarse_deformation[:, inside] ** 2)))

    @cached_property
    def _upright(self) -> tuple[Grid, Field]:
        grid = self.fixed.reordered().grid
        return grid, self.model.on(grid)

    @cached_property
    def linear(self) -> Affine:
        return self.affine * [1, 1, 1, 0]

    @cached_property
    def _affine_shifts(self) -> np.ndarray:
        return self.fixed.grid.coordinates(self.affine - np.eye(4))


def register(
    fixed: Volume,
    moving: Volume,
    *,
    similarity: Similarity | None = None,
    quick: bool = False,
    fixed_mask: Volume | None = None,
    moving_mask: Volume | None = None,
    landmarks: tuple[Landmarks, Landmarks] | None = None,
    kernel: KernelLike | None = None,
    rank: int | None = None,
) -> Registration:
    """An affine stage, then a deformation that does not fold.

    `similarity` is by default "correlation" for like contrasts and "information" for others.
    `landmarks` are the fixed and the moving image's, in RAS. `kernel` replaces the default prior,
    and `rank` asks for that many dense modes in place of the separable basis.
    """
    began = time.perf_counter()
    if similarity not in (None, *get_args(Similarity)):
        raise InputError(f"`similarity` is one of {get_args(Similarity)}, not {similarity!r}")
    with single_threaded_blas():
        scans = prepare(fixed, fixed_mask, "fixed"), prepare(moving, moving_mask, "moving")
        pairs, box = landmarks and matched(*landmarks), scans[0].grid
        affine = align(*scans, pairs)
        if similarity is None:
            correlations = inner_correlations(*scans, affine)
            is_alike = correlations.sum() > _SAME_CONTRAST * np.abs(correlations).sum()
            similarity = "correlation" if is_alike else "information"
        problem, levels = Problem(*scans, affine, similarity, pairs), deform.levels_for(box, quick)
        kernel = default_kernel(box.size) if kernel is None else kernel
        if rank is None:
            model = separable_model(box.recut(levels[-1].functions, MARGIN), kernel)
        else:
            model = dense_model(box.recut(_DENSE_SIDE), kernel, rank)
        mode, posterior = deform.most_probable(problem, model, levels)
        mode = deform.without_folds(model, mode, fixed.reordered().grid)
    seconds = time.perf_counter() - began
    return Registration(fixed, problem, model, mode, posterior, levels[-1], seconds)
