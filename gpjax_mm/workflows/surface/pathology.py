"""Finding the regions of a scan that a healthy model cannot explain, and fitting without them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.linalg import solve_triangular

from gpjax_mm.geometry.patch import Patch
from gpjax_mm.inference.residuals import Jacobian, Residuals
from gpjax_mm.likelihoods.surface import REACH
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.surface.frame import Frame
from gpjax_mm.workflows.surface.mode import Mode
from gpjax_mm.workflows.surface.overlap import Overlap
from gpjax_mm.workflows.surface.partial_fit import settle
from gpjax_mm.workflows.surface.solver import Solution
from gpjax_mm.workflows.surface.template import Template

_RADII = (0.025, 0.04, 0.065, 0.1)  # Shares of the root of the model's area.
_SAMPLES, _STRIDE = 2048, 2
_EDGE, _RAISED = 0.05, 0.25  # Of a swelling's height: what the fit ignores, and what is reported.
_SUSPECT, _ALARM = 3.0, 4.7  # In standard deviations.
_NEIGHBOURHOOD, _EVEN_SHARE = 0.05, 0.3
_MOST = 8


class Swelling(NamedTuple):
    """A bell-shaped bump or dent on one side of the surface, in the frame of the fit."""

    centre: Float[np.ndarray, "3"]
    normal: Float[np.ndarray, "3"]
    radius: float
    sds: float = 0.0

    def covers(
        self, points: Float[np.ndarray, "n 3"], normals: Float[np.ndarray, "n 3"]
    ) -> Bool[np.ndarray, " n"]:
        bells = _bells(self.centre[None], self.normal[None], self.radius, points, normals)
        return bells[0] > _EDGE


def without_lesions(template: Template, solution: Solution) -> tuple[Solution, list[Swelling]]:
    """The fit to all but the swellings that are too high to be healthy, and those.

    A lesion hides itself by raising the estimates of the noise and of the model's error, so each
    suspect is judged by a fit that leaves it out.
    """
    whole = solution.modes[0].whole.moved(solution.mode.params.get("pieces"))
    points, normals = np.asarray(whole.points) + np.asarray(whole.centre), np.asarray(whole.normals)
    found: list[Swelling] = []
    while len(found) < _MOST:
        suspect = _strongest(template, solution, found)
        if suspect.sds < _SUSPECT:
            break
        trusted = ~np.any([each.covers(points, normals) for each in (*found, suspect)], axis=0)
        trial = solution.at(settle(template, solution.modes[:1], solution.landmarks, trusted))
        lesion = _strongest(template, trial, found)
        if lesion.sds < _ALARM:
            break
        found.append(lesion)
        trusted = ~np.any([each.covers(points, normals) for each in found], axis=0)
        solution = trial.at(settle(template, trial.modes, solution.landmarks, trusted))
    return solution, found


def describe_lesions(
    swellings: Sequence[Swelling], overlap: Overlap, frame: Frame
) -> tuple[list[dict[str, Any]], Int[np.ndarray, " n"], Bool[np.ndarray, " n"]]:
    """A record for each, their numbers at the healthy fit's vertices, and where it saw no scan."""
    field, heights = overlap.field, overlap.deviation
    on_scan = frame.enter(field.moved(heights).vertices)
    records, labels, ignored = [], np.zeros(len(heights), int), np.zeros(len(heights), bool)
    for number, swelling in enumerate(swellings, 1):
        inside = swelling.covers(on_scan, field.normals)
        peak = heights[np.argmax(np.abs(heights) * inside)]
        raised = inside & (heights * peak > _RAISED * peak**2)
        labels[raised], ignored[inside] = number, True
        area = float(overlap.gaps.fit_areas[raised].sum())
        centre = frame.leave(swelling.centre).tolist()
        records.append({"centre": centre, "height": float(peak), "area": area, "sds": swelling.sds})
    return records, labels, ignored


def _strongest(template: Template, solution: Solution, known: list[Swelling]) -> Swelling:
    """The score test of the linearised fit against one more bell, at every place and radius."""
    mode, size = solution.mode, float(template.size)
    linearised = compiled(_linearised)(template, solution.modes[0].whole, mode)
    patch, (gaps, weights), blocks = jax.device_get(linearised)
    points, normals = patch.points + patch.centre, patch.normals
    for each in known:
        weights = weights * ~each.covers(points, normals)
    root, sds = (
        np.sqrt(np.float64(weights)) / float(mode.noise),
        np.asarray(mode.prior_sds(template)),
    )
    heights = root * (blocks["shape"] @ np.asarray(mode.params["shape"]) - gaps)
    rigid = [
        100 * size * block / np.abs(block).max() for n, block in blocks.items() if n != "shape"
    ]
    modes, rigid = root[:, None] * blocks["shape"] * sds, root[:, None] * np.column_stack(rigid)
    explained = _explainer(np.column_stack([modes, rigid]))
    unexplained = heights - explained.T @ (explained @ heights)

    centres, is_error = slice(None, None, _STRIDE), np.asarray(template.is_error)
    leeway = 1.0
    if is_error.any():  # Where the examples have much fine detail, healthy shapes differ more.
        smooth, own = _explainer(np.column_stack([modes[:, is_error], rigid])), modes[:, ~is_error]
        roughness = np.sum((own - smooth.T @ (smooth @ own)) ** 2, axis=1)
        around = _bells(points[centres], normals[centres], _NEIGHBOURHOOD * size, points, normals)
        local = around @ roughness / around.sum(axis=1)
        leeway = _EVEN_SHARE + (1 - _EVEN_SHARE) * local / local.mean()

    best = Swelling(points[0], normals[0], size)
    for radius in size * np.array(_RADII):
        bells = root * _bells(points[centres], normals[centres], radius, points, normals)
        variances = np.sum(bells**2, axis=1) - np.sum((bells @ explained.T) ** 2, axis=1)
        # The largest part is left out, since a single sample may just be matched wrongly.
        parts = bells * unexplained.astype(bells.dtype)
        parts *= np.sign(parts.sum(axis=1, keepdims=True))
        scores = (parts.sum(axis=1) - parts.max(axis=1)) * (weights[centres] > 0)
        scores /= np.sqrt(np.maximum(leeway * variances, 1e-12))
        if scores.max() > best.sds:
            row = _STRIDE * scores.argmax()
            best = Swelling(points[row], normals[row], radius, float(scores.max()))
    return best


def _explainer(rows: Float[np.ndarray, "n k"]) -> Float[np.ndarray, "k n"]:
    """E, for which EᵀE y is the posterior mean of y = rows @ standard normal + standard normal."""
    factor = np.linalg.cholesky(rows.T @ rows + np.eye(rows.shape[1]))
    return solve_triangular(factor, rows.T, lower=True)


def _linearised(template: Template, whole: Patch, mode: Mode) -> tuple[Patch, Residuals, Jacobian]:
    detour = REACH * template.size  # A deep dent may lie nearer to the opposite wall.
    term = template.full.partial_surface(whole, mode.noise, mode.handedness, detour=detour)
    term = term.near(mode.params, REACH * template.size, _SAMPLES)
    return term.target.moved(mode.params.get("pieces")), *term.linearise(mode.params)


def _bells(
    centres: Float[np.ndarray, "c 3"],
    outwards: Float[np.ndarray, "c 3"],
    radius: float,
    points: Float[np.ndarray, "n 3"],
    normals: Float[np.ndarray, "n 3"],
) -> Float[np.ndarray, "c n"]:
    squared = (
        np.sum(centres**2, axis=1)[:, None] + np.sum(points**2, axis=1) - 2 * centres @ points.T
    )
    return np.exp(-squared / np.float32(radius**2)) * (outwards @ normals.T > -0.5)
