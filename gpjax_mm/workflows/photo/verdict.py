"""Reasons to doubt the fit of a photograph, as sentences for its user."""

import jax
import numpy as np
from jaxtyping import Float
from scipy import ndimage

from gpjax_mm.inference.terms import Params
from gpjax_mm.workflows.photo.climb import Estimate, Scene
from gpjax_mm.workflows.photo.result import portrait_of
from gpjax_mm.workflows.photo.start import FROM_BEHIND, frontness

_LEAST_LIKENESS, _LEAST_VISIBLE = 0.27, 0.4
_LEAST_BELIEVED, _MOST_TURN = 0.5, 50
_PRIOR_SDS, _MODE_SDS = 4.0, 6.0
_FEWEST_PIXELS = 16  # Between the outer eye corners.
_DETAIL = (0.02, 0.07)  # The band of lengths in which eyes, nose and mouth stand out, in the same.


def image_figures(scene: Scene, estimate: Estimate) -> dict[str, float]:
    """How much of the face is seen, how far the rendering is off, and whether it has its features.

    `likeness` correlates their detail over the inner face. It takes the model's mean colours,
    because the fitted ones would imitate a part of any picture.
    """
    seen, rendered = np.asarray(scene.canvas.image), np.asarray(estimate.image)
    is_face, inner = estimate.is_face, np.asarray(estimate.inner)
    params, weights = jax.device_get(estimate.params), is_face * inner
    plain = portrait_of(scene, params | {"colour": 0 * params["colour"]})[1::3, 1::3, :3]
    sds = np.hypot(np.exp(params["scale"]) * _DETAIL, 1) / float(scene.canvas.step)

    def detail(image: np.ndarray) -> np.ndarray:
        fine, coarse = (
            ndimage.gaussian_filter(image.mean(axis=2) * is_face, sd)
            / (ndimage.gaussian_filter(is_face, sd) + 1e-3)
            for sd in sds
        )
        usual = np.sum(np.abs(fine - coarse) * weights) / (weights.sum() + 1e-6)
        # One strong edge must not pass for a face.
        return np.tanh((fine - coarse) / (usual + 1e-4)) * np.sqrt(weights)

    a, b = detail(seen), detail(plain)
    unseen = 0.01 * inner.sum() + 1e-3  # A few pixels can be like anything.
    squares = np.mean((seen - rendered) ** 2, axis=2)
    return {
        "visible": float(weights.sum() / (inner.sum() + 1e-6)),
        "image_error": float(np.sqrt(np.sum(is_face * squares) / (is_face.sum() + 1e-6))),
        "likeness": float(np.sum(a * b) / (np.sqrt(np.sum(a * a) * np.sum(b * b)) + unseen)),
    }


def image_doubts(figures: dict[str, float], params: dict[str, np.ndarray]) -> list[str]:
    if frontness(params["rotation"]) < FROM_BEHIND:
        return ["The fit shows the head from behind: the landmarks may be mirrored, or y flipped."]
    # The less is seen, the higher a correlation comes by chance.
    least = _LEAST_LIKENESS / max(figures["visible"], _LEAST_VISIBLE) ** 0.5
    if not figures["likeness"] >= least:
        return [
            f"No face was found: the picture's likeness to the fit is {figures['likeness']:.2f}, "
            f"and a face reaches {least:.2f}. Check that the landmarks are this picture's."
        ]
    doubts, shape = [], params["shape"]
    if figures["visible"] < _LEAST_VISIBLE:
        doubts.append(f"Only {figures['visible']:.0%} of the face is seen, or there is no face.")
    if (pixels := np.exp(params["scale"][0])) < _FEWEST_PIXELS:
        doubts.append(f"The face is only {pixels:.0f} pixels across the eyes, too few to judge.")
    largest = np.abs(shape).max(initial=0)
    if np.linalg.norm(shape) > len(shape) ** 0.5 + _PRIOR_SDS or largest > _MODE_SDS:
        doubts.append(
            f"The shape is very unlikely under the model (up to {largest:.1f} standard deviations "
            "in one mode)."
        )
    return doubts


def detection_doubts(beliefs: Float[np.ndarray, " k"], params: Params) -> list[str]:
    if (turn := np.degrees(np.arccos(min(frontness(params["rotation"]), 1)))) > _MOST_TURN:
        return [
            f"The face is turned by {turn:.0f}°, and past {_MOST_TURN}° detected landmarks are "
            "often far off: give --target-landmarks."
        ]
    if (believed := np.mean(beliefs > 0.5)) < _LEAST_BELIEVED:
        return [f"The fit agrees with only {believed:.0%} of the detected landmarks."]
    return []
