"""The affine stage: many starts on a small grid, by mutual information."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Scalar

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.interpolation import resampled
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.volume import Affine, Grid, Volume, transformed
from gpjax_mm.inference.matrix_free import Diagonal
from gpjax_mm.inference.optimise import climb
from gpjax_mm.inference.residuals import StandardNormal
from gpjax_mm.inference.terms import Params, Posterior
from gpjax_mm.likelihoods.volume.intensity import mutual_information
from gpjax_mm.models.volume import affine_model
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.parallel import cores, thread_pool
from gpjax_mm.workflows.volume.agreement import inner_correlations
from gpjax_mm.workflows.volume.deform import metric_of
from gpjax_mm.workflows.volume.scan import Scan
from gpjax_mm.workflows.volume.starts import about, starts

_SIDE, _MOVING_SIDE = 24, 48
_OBSERVATIONS = 1000
_SAME_POSE = 0.15  # The mean gap between two maps of the box's corners, over its size.
_TURNED_MARGIN = 0.98  # A head is nearly symmetric, so the header's orientation wins close calls.
_SHELL, _INSIDE_MARGIN, _CHANCE_AGREEMENT = 1.2, 1.15, 0.25
_SIZE_RATIO = 5.0
_LEAST_INFORMATION = 0.05  # Nats an observation. Two brains share about 0.7.


@dataclass(frozen=True)
class _Candidate:
    affine: Affine
    trust: float = 1.0
    score: float = 0.0


def align(fixed: Scan, moving: Scan, pairs: tuple[Landmarks, Landmarks] | None) -> Affine:
    """The affine map from the fixed image's world to the moving one's."""
    lengths = fixed.grid.extent.max(), moving.grid.extent.max()
    if max(lengths) > _SIZE_RATIO * min(lengths):
        raise InputError(
            "the volumes cannot be brought to overlap: the fixed object is {:.3g} mm long and the "
            "moving one {:.3g} mm; check the voxel sizes and their unit".format(*lengths)
        )
    rough, fine = _Level(fixed, moving, 1.0, 0.03), _Level(fixed, moving, 0.3, 0.1)
    upright, turned = starts(fixed, moving, pairs)
    candidates = [*map(_Candidate, upright), *(_Candidate(a, _TURNED_MARGIN) for a in turned)]
    with thread_pool(cores()) as pool:
        for level, steps, kept in ((rough, 10, 6), (rough, 15, 3), (fine, 15, 3)):
            improved = pool.map(level.improve, candidates, itertools.repeat(steps))
            candidates = _best_distinct(improved, fixed.grid)[:kept]
    best = fine.improve(candidates[0], 30)
    if best.score < _LEAST_INFORMATION * _OBSERVATIONS or np.linalg.det(best.affine) <= 0:
        raise InputError(
            "the volumes cannot be brought to overlap: in no pose does one image tell anything "
            "about the other; check that they show the same part of the body"
        )
    return _by_insides(fixed, moving, fine, best.affine, candidates[1:])


def _best_distinct(candidates: Iterable[_Candidate], box: Grid) -> list[_Candidate]:
    """Best first. Starts that met in one pose must not crowd out the others."""
    distinct: list[_Candidate] = []
    for new in sorted(candidates, key=lambda candidate: -candidate.score):
        gaps = (transformed(new.affine - old.affine, box.corners()) for old in distinct)
        if all(np.linalg.norm(gap, axis=1).mean() > _SAME_POSE * box.size for gap in gaps):
            distinct.append(new)
    return distinct


def _by_insides(
    fixed: Scan, moving: Scan, level: "_Level", outer: Affine, rivals: list[_Candidate]
) -> Affine:
    """`outer`, unless another pose or size matches the insides far better.

    Outlines rule the search. They mislead when they are nearly symmetric, and when one image has a
    shell that the other lacks, as a head has and a stripped brain has not.
    """

    def agreement(affine: Affine) -> float:
        sizes = np.abs(inner_correlations(fixed, moving, affine))
        return float(sizes.mean()) if sizes.size and np.linalg.det(affine) > 0 else 0.0

    centre, scales = fixed.centroid(), (1 / _SHELL, _SHELL)
    resized = [_Candidate(outer @ about(scale * np.eye(3), centre, centre)) for scale in scales]
    for _ in range(2):
        resized = [level.improve(candidate, 15, insides=True) for candidate in resized]
    best = max((candidate.affine for candidate in (*resized, *rivals)), key=agreement)
    needed = _INSIDE_MARGIN * max(agreement(outer), _CHANCE_AGREEMENT)
    if agreement(best) <= needed:
        return outer
    for _ in range(2):  # The insides that both have change with the pose.
        best = level.improve(_Candidate(best), 20, insides=True).affine
    return best


class _Level:
    """Both images, blurred by `blur` voxels of the small grid."""

    def __init__(self, fixed: Scan, moving: Scan, blur: float, strain: float) -> None:
        grid, self.scan = fixed.grid.recut(_SIDE), moving
        self.fixed, self.known = resampled(fixed.image, grid, blur), fixed.knows(grid)
        self.inside = fixed.contains(grid)
        finer = moving.grid.recut(_MOVING_SIDE)
        self.moving = resampled(moving.image, finer, blur * _MOVING_SIDE / _SIDE)
        self.model = affine_model(grid, shift=0.15 * grid.size, turn=0.3, strain=strain)
        self.cell = grid.size * np.cbrt(self.known.mean() / _OBSERVATIONS)
        sd = np.minimum(1, 0.02 * grid.size / np.sqrt(self.model.power))
        self.metric = metric_of(0 * sd, sd)

    def improve(self, start: _Candidate, steps: int, insides: bool = False) -> _Candidate:
        grid = self.fixed.grid
        known = self.known & self.scan.knows(grid, start.affine)
        if insides:
            known &= self.inside & self.scan.contains(grid, start.affine)
        mask = Volume(known, grid.affine)
        term = mutual_information(
            self.model, self.fixed, self.moving, cell=self.cell, affine=start.affine, mask=mask
        )
        posterior = StandardNormal("shape") + term
        mode, score = compiled(_scored_mode)(posterior, self.metric, on_device(steps))
        corners = grid.corners()
        step = _fitted(corners, corners + self.model.at(corners)(np.asarray(mode["shape"])))
        return _Candidate(start.affine @ step, start.trust, start.trust * float(score))


def _scored_mode(posterior: Posterior, metric: Diagonal, steps: Scalar) -> tuple[Params, Scalar]:
    mode = climb(posterior, metric, steps)
    return mode, posterior(mode)


def _fitted(points: np.ndarray, targets: np.ndarray) -> Affine:
    rows = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), targets)[0].T
    return np.vstack([rows, [0, 0, 0, 1]])
