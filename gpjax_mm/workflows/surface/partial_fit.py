"""The modes of a partial target's posterior, with the evidence for each."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Scalar

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.patch import Patch, prepare_patch
from gpjax_mm.geometry.point_cloud import as_scan
from gpjax_mm.geometry.topology import is_open
from gpjax_mm.inference.gauss_newton import regularised_cholesky
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.landmarks import LandmarkTerm
from gpjax_mm.likelihoods.surface import REACH, SAMPLES
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.parallel import thread_pool
from gpjax_mm.workflows.surface.mode import Mode, Stage, climb, start_at
from gpjax_mm.workflows.surface.partial_align import PartialAligner, distinct, probe_places
from gpjax_mm.workflows.surface.template import Template, as_template

_FINALISTS, START_NOISE = 6, 0.008
# A candidate is given up when its log evidence is this far below the best, after each stage.
_STAGES = (
    (Stage(0.8, 0.5, 1.0), 40.0),
    (Stage(0.8, 1.0, 1.0), 25.0),
    (Stage(0.8, 1.0, 1.0), 15.0),
    (Stage(0.95, 1.0, 0.0), 15.0),
    (Stage(0.95, 1.0, 0.0), np.inf),
)


class PartialMode(NamedTuple):
    """A mode, the target as it faces, the samples of it that the fit used, and its log evidence."""

    mode: Mode
    whole: Patch
    used: Patch
    evidence: Scalar
    places: Float[Array, "probes 3"]


def partial_modes(
    template: Template,
    aligner: PartialAligner,
    patch: Patch,
    landmarks: LandmarkTerm | None,
    *,
    two_sided: bool,
) -> list[PartialMode]:
    """The distinct modes of the model and of its mirror image, best first.

    The best of each side is always among them.
    """
    size = float(template.size)

    def modes_of(side: float) -> list[PartialMode]:
        found = aligner(patch, landmarks, side, two_sided=two_sided)
        rows = np.flatnonzero(found.score >= found.score[0] - _STAGES[0][1])[:_FINALISTS]
        return [
            PartialMode(
                start_at(start.params, START_NOISE * size, side),
                faced := dataclasses.replace(
                    patch, normals=start.facing * np.asarray(patch.normals)
                ),
                faced,
                start.score,
                start.places,
            )
            for start in map(found.take, rows if len(rows) else [0])
        ]

    with thread_pool(2) as pool:
        starts = [start for side in pool.map(modes_of, (1.0, -1.0)) for start in side]
    return settle(template, starts, landmarks)


def align_part(model: LowRankGP | Template, target: Mesh, *, mirrored: bool = False) -> Params:
    """A start for a partial surface term: the best place for a fragment or a cluttered scan."""
    template, scan = as_template(model), as_scan(target)
    origin, side = scan.centre(), 1.0 - 2.0 * mirrored
    patch = prepare_patch([scan.with_vertices(scan.vertices - origin)])
    modes = partial_modes(template, PartialAligner(template), patch, None, two_sided=is_open(scan))
    params = next(each.mode.params for each in modes if each.mode.handedness == side)
    return params | {"translation": params["translation"] + (origin - template.centre)}


def settle(
    template: Template,
    starts: Sequence[PartialMode],
    landmarks: LandmarkTerm | None,
    trusted: Bool[np.ndarray, " samples"] | None = None,
) -> list[PartialMode]:
    """Climb from each start, using only the `trusted` samples."""
    found = list(starts)
    trusted = np.ones(len(found[0].whole.points), bool) if trusted is None else trusted
    with thread_pool(2) as pool:
        for stage, margin in _STAGES:

            def advance(start: PartialMode, stage: Stage = stage) -> PartialMode:
                arguments = (
                    start.whole,
                    trusted,
                    landmarks,
                    start.mode,
                    jax.tree.map(np.float32, stage),
                )
                return jax.block_until_ready(compiled(_advance)(template, *arguments))

            found = _contenders(list(pool.map(advance, found)), margin, float(template.size))
    return found


def _contenders(found: list[PartialMode], margin: float, size: float) -> list[PartialMode]:
    scores = np.nan_to_num([each.evidence for each in found], nan=-np.inf)
    sides = np.array([each.mode.handedness for each in found])
    rows = distinct(np.array([each.places for each in found]), sides, scores, size, len(found))
    return [found[row] for row in rows if scores[row] >= scores[sides == sides[row]].max() - margin]


def _advance(
    template: Template,
    whole: Patch,
    trusted: Bool[Array, " samples"],
    landmarks: LandmarkTerm | None,
    mode: Mode,
    stage: Stage,
) -> PartialMode:
    everywhere = template.full.partial_surface(whole, mode.noise, mode.handedness)
    used = everywhere.near(mode.params, REACH * template.size, SAMPLES, trusted).target
    mode = climb(template, used, landmarks, mode, stage)
    *others, _ = mode.posterior(template, used, landmarks).terms
    term = template.full.partial_surface(used, mode.noise, mode.handedness)
    peak = term.gain(mode.params) + sum(other(mode.params) for other in others)
    widths = jnp.diag(regularised_cholesky(mode.precision))
    volume = -jnp.log(widths).sum() - jnp.log(mode.prior_sds(template)).sum()
    return PartialMode(mode, whole, used, peak + volume, probe_places(everywhere, mode.params))
