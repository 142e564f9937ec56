"""Which pixels show the face, and what covers the others (thesis chapter 5).

Each class has a density of colours: the face's is about the rendering, and the others are
histograms, learned from the pixels that they hold. The prior comes from the place on the face, the
canvas's masks and the neighbours' classes (a Potts field, solved by mean field).
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from gpjax_mm.likelihoods.photo.canvas import Canvas, Map, Picture, blur, blur_within
from gpjax_mm.likelihoods.photo.colours import ColourNoise, histogram_background
from gpjax_mm.likelihoods.photo.face import Traits

CLASSES = ("face", "occluder", "beard", "hair")
Labels = Float[Array, "size size 4"]

_MISTAKES = 0.05  # How often a given mask is wrong (eq. 5.7).
_FEATURE_GUARD = 0.8  # How much of a hair map is disbelieved on eyes, brows and lips (eq. 5.6).
_SURE, _COUPLING, _REACH, _SWEEPS = 3.0, 5.0, 0.018, 5


def class_prior(canvas: Canvas, traits: Traits) -> Labels:
    hair = canvas.hair * (1 - _FEATURE_GUARD * traits.busy)
    visible = _MISTAKES + (1 - _MISTAKES) * canvas.visible * (1 - hair)
    odds = [
        visible * (1 + traits.inner + 2 * traits.busy),
        0.3 + 2 * (1 - canvas.visible),
        0.002 + 0.4 * traits.beard * (1 - traits.busy),
        0.002 + traits.hair + 4 * hair,
    ]
    stacked = jnp.stack(odds, axis=-1)
    return stacked / stacked.sum(axis=-1, keepdims=True)


def segment(
    canvas: Canvas,
    traits: Traits,
    covered: Map,
    face_density: Map,
    labels: Labels,
    level: Scalar,
) -> tuple[Labels, Map]:
    """One update of the classes' probabilities, and each pixel's log density as background."""
    outside = (canvas.inside - covered)[..., None]
    members = jnp.concatenate([outside, labels[..., 1:] * covered[..., None]], axis=-1)
    densities = histogram_background(canvas.image, members, level)
    background, occluder = densities[..., 0], densities[..., 1]
    # What covers a face often reaches beyond it.
    occluder = jnp.logaddexp(occluder + jnp.log(0.8), background + jnp.log(0.2))
    rivals = jnp.concatenate([occluder[..., None], densities[..., 2:]], axis=-1)
    evidence = jnp.concatenate([face_density[..., None], rivals], axis=-1)
    # Neighbours share their errors, so no single pixel may be sure.
    evidence = jnp.maximum(evidence - evidence.max(axis=-1, keepdims=True), -2 * _SURE)
    own = evidence + jnp.log(class_prior(canvas, traits))
    own = _SURE * jnp.tanh((own - own[..., :1]) / _SURE) + 0.1 * (own - own[..., :1])

    def sweep(_: int, current: Labels) -> Labels:
        around = blur(current * covered[..., None], _REACH * len(covered))
        return jax.nn.softmax(own + _COUPLING * around, axis=-1)

    return jax.lax.fori_loop(0, _SWEEPS, sweep, jax.nn.softmax(own, axis=-1)), background


def first_labels(agreement: Map, covered: Map) -> Labels:
    """From the agreement with a robust light."""
    near = blur_within(agreement[..., None], covered, _REACH * len(covered) / 2)
    face = jnp.clip(near / 0.2, 0, 1) ** 2
    return jnp.concatenate([face, *[(1 - face) / 3] * 3], axis=-1)


def face_density(noise: ColourNoise, residuals: Picture, traits: Traits) -> Map:
    return noise.log_density(residuals, 1 + 2 * traits.busy + 0.7 * (1 - traits.inner))
