"""Reasons to doubt a surface fit, as sentences for its user."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from gpjax_mm.geometry.gaps import Gaps
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.workflows.surface.fit import SYMMETRY_MARGIN
from gpjax_mm.workflows.surface.overlap import Overlap
from gpjax_mm.workflows.surface.solver import SIDE_MARGIN, Solution

# Distances are shares of the root of the fit's area, which is about 270 mm for a femur.
_MEAN_DISTANCE_LIMIT = 0.008
_FAR, _FAR_AREA_LIMIT = 0.025, 0.005
_DISTORTION, _DISTORTED_AREA_LIMIT = 3.0, 0.02
_NOISE_OVER_MEAN = 3.0
_PRIOR_SDS, _MODE_SDS = 4.0, 8.0
_COLLINEAR = 0.01
_LEAST_SHARED, _PARTIAL_NOISE_LIMIT, _UNMATCHED_LIMIT, _WIDE = 0.5, 0.006, 0.01, 0.2
_OTHER_KIND = "the target may be another kind of object, or only a part of one."
TIED_POSES = (
    "The model fits about as well turned another way, as a symmetric object does, and the sd does "
    "not cover that: landmarks on the target would settle it."
)


def lies_close(gaps: Gaps) -> bool:
    return gaps.mean <= _MEAN_DISTANCE_LIMIT * gaps.fit_areas.sum() ** 0.5


def surface_doubts(gaps: Gaps, noise: float) -> list[str]:
    size, mean = np.sqrt(gaps.fit_areas.sum()), gaps.mean
    if not lies_close(gaps):
        return [
            f"The fit lies {mean:.3g} from the target on average, and "
            f"{_MEAN_DISTANCE_LIMIT * size:.3g} is the most to expect: {_OTHER_KIND}"
        ]
    missing, extra = gaps.shares_beyond(_FAR * size)
    doubts = []
    if missing > _FAR_AREA_LIMIT:
        doubts.append(f"{missing:.1%} of the fit lies far from the target, which may lack a part.")
    if extra > _FAR_AREA_LIMIT:
        doubts.append(f"{extra:.1%} of the target lies far from the fit, and may be an extra part.")
    if not doubts and noise > max(_NOISE_OVER_MEAN * mean, _MEAN_DISTANCE_LIMIT * size / 2):
        doubts.append(f"A few points lie up to {gaps.hausdorff:.3g} off and blur the whole fit.")
    return doubts


def shape_doubts(mean: Mesh, shape: Mesh, coefficients: Float[np.ndarray, " rank"]) -> list[str]:
    """Whether the model had to leave its kind of object. `shape` is in the frame of the mean."""
    before, after = mean.area_vectors(), shape.area_vectors()
    areas = np.linalg.norm(before, axis=1)
    # The new area as seen along the old normal, which is negative in a fold.
    ratios = np.einsum("md,md->m", before, after) / np.where(areas > 0, areas, 1) ** 2
    ratios /= np.linalg.norm(after, axis=1).sum() / areas.sum()
    distorted = areas @ ((ratios < 1 / _DISTORTION) | (ratios > _DISTORTION)) / areas.sum()
    excess, largest = (
        np.linalg.norm(coefficients) - len(coefficients) ** 0.5,
        abs(coefficients).max(),
    )
    if distorted > _DISTORTED_AREA_LIMIT:
        return [f"{distorted:.0%} of the fitted surface is folded, crushed or torn: {_OTHER_KIND}"]
    if excess > _PRIOR_SDS or largest > _MODE_SDS:
        return [
            f"The shape is very unlikely under the model (up to {largest:.1f} standard "
            f"deviations in one mode): {_OTHER_KIND}"
        ]
    return []


def overlap_doubts(overlap: Overlap) -> list[str]:
    """A true part lies mostly on the model, and a cluttered scan covers most of it."""
    shared = max(overlap.observed_share, overlap.explained_share)
    if shared > _LEAST_SHARED and overlap.noise < _PARTIAL_NOISE_LIMIT * overlap.size:
        return []
    return [
        f"The fit explains {overlap.explained_share:.0%} of the target, with a noise of "
        f"{overlap.noise:.3g}: the target may be another kind of object."
    ]


def part_doubts(overlap: Overlap, *, whole_failed: bool) -> list[str]:
    """For a target that was not said to be partial."""
    observed, explained = overlap.observed_share, overlap.explained_share
    if min(observed, explained) > 1 - _UNMATCHED_LIMIT and not whole_failed:
        return []
    return [
        f"The target shows {observed:.1%} of the model, and {1 - explained:.1%} of it is something "
        "else, so it was fitted as with --partial."
    ]


def placement_doubts(
    solution: Solution, sd: Float[np.ndarray, " n"], overlap: Overlap
) -> list[str]:
    if solution.motions and solution.unplaced:
        numbers = ", ".join(str(index + 1) for index in solution.unplaced)
        return [
            f"Alone, piece {numbers} fits in several places; the fit and its sd assume the best."
        ]
    if len(solution.modes) > 1:
        return [
            f"The piece is too small or too plain to place: it fits in at least "
            f"{len(solution.modes)} places, and the draws and the sd cover them all."
        ]
    if np.median(sd) > _WIDE * overlap.size:
        return [f"The piece is too small to place well: the median sd is {np.median(sd):.3g}."]
    return []


def lesion_doubts(lesions: Sequence[Mapping[str, Any]]) -> list[str]:
    return [
        f"A {'bump' if each['height'] > 0 else 'dent'} of {abs(each['height']):.3g} at "
        f"({', '.join(f'{x:.4g}' for x in each['centre'])}) is {each['sds']:.1f} standard "
        "deviations from a healthy shape; the fit leaves it out."
        for each in lesions
    ]


def side_doubts(solution: Solution, may_mirror: bool) -> list[str]:
    gain = float(solution.mode.mirror_gain)
    if may_mirror and solution.is_partial and abs(gain) < SIDE_MARGIN:
        return ["The piece fits the mirrored model about as well, so its side is not known."]
    if solution.mirrored or gain < (SIDE_MARGIN if solution.is_partial else SYMMETRY_MARGIN):
        return []
    return [
        "The mirrored model fits far better, so the target looks like the other side's: "
        "fit again with --mirror."
    ]


def pose_doubts(solution: Solution) -> list[str]:
    return [TIED_POSES] if solution.mode.pose_lead < SYMMETRY_MARGIN else []


def line_doubts(observed: Landmarks) -> list[str]:
    if len(observed.ids) < 3:
        return []
    longest, next_longest, _ = np.linalg.svdvals(observed.points - observed.points.mean(axis=0))
    if next_longest > _COLLINEAR * longest:
        return []
    return [
        f"The target's landmarks {', '.join(map(repr, observed.ids))} are collinear, so they do "
        "not fix the turn about their line: only the surface does."
    ]


def unit_doubts(scale: float) -> list[str]:
    if scale == 1:
        return []
    return [
        f"The target is about {scale:g} times the model's size, so it was taken to be in other "
        "units. The results are in the target's."
    ]
