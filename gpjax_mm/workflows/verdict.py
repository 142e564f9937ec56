"""Reasons to doubt a fit, as sentences for its user."""

import numpy as np
from jaxtyping import Float

from gpjax_mm.geometry.gaps import Gaps
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.workflows.fit import MIRROR_MARGIN
from gpjax_mm.workflows.results import ESS_LIMIT, RHAT_LIMIT, Draws

# Distances are shares of the root of the fit's area, which is about 270 mm for a femur.
_MEAN_DISTANCE_LIMIT = 0.008
_FAR, _FAR_AREA_LIMIT = 0.025, 0.005
_DISTORTION, _DISTORTED_AREA_LIMIT = 3.0, 0.02
_NOISE_OVER_MEAN = 3.0
_PRIOR_SDS, _MODE_SDS = 4.0, 8.0
_LANDMARK_SDS = 5.0
_OTHER_KIND = "the target may be another kind of object, or only a part of one."


def surface_doubts(gaps: Gaps, noise: float) -> list[str]:
    size, mean = np.sqrt(gaps.fit_areas.sum()), gaps.mean
    if mean > _MEAN_DISTANCE_LIMIT * size:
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


def side_doubts(mirrored: bool, mirror_gain: float) -> list[str]:
    if mirrored or mirror_gain < MIRROR_MARGIN:
        return []
    return [
        "The mirrored model fits far better, so the target looks like the other side's: "
        "fit again with --mirror."
    ]


def unit_doubts(scale: float) -> list[str]:
    if scale == 1:
        return []
    return [
        f"The target is about {scale:g} times the model's size, so it was taken to be in other "
        "units. The results are in the target's."
    ]


def landmark_doubts(ids: tuple[str, ...], offsets_in_sds: Float[np.ndarray, " k"]) -> list[str]:
    far = [repr(name) for name, sds in zip(ids, offsets_in_sds, strict=True) if sds > _LANDMARK_SDS]
    if not far:
        return []
    return [f"The fit disagrees with the target's landmarks {', '.join(far)}: check their places."]


def chain_doubts(draws: Draws) -> list[str]:
    if draws.method != "mcmc" or draws.converged:
        return []
    if draws.ess_min == 0:
        return ["A chain is stuck: it never moved, so the uncertainty is not to be trusted."]
    figures = f"R-hat {draws.rhat_max:.3f}, worst ESS {draws.ess_min:.0f}"
    return [
        f"The chains have not converged ({'too few draws' if 'nan' in figures else figures}; "
        f"R-hat under {RHAT_LIMIT} and an ESS of {ESS_LIMIT} are needed): raise --samples."
    ]
