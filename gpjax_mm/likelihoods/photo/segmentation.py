"""Which pixels show the face, and what covers the others (thesis chapter 5).

Each class has a density of colours: the face's is about the rendering, and the others are
histograms, learned from the pixels that they hold. The prior comes from the place on the face, the
canvas's masks and the neighbours' classes (a Potts field, solved by mean field).
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from gpjax_mm.likelihoods.photo.canvas import Canvas, Map, Picture, blur, blur_within
from gpjax_mm.likelihoods.photo.colours import OPPONENT, ColourNoise, histogram_background
from gpjax_mm.likelihoods.photo.face import Traits
from gpjax_mm.rotations import rotate

CLASSES = ("face", "occluder", "beard", "hair")
Labels = Float[Array, "size size 4"]

_MISTAKES = 0.05  # How often a hair map is wrong (eq. 5.7).
_FEATURE_GUARD = 0.8  # How much of a hair map is disbelieved on eyes, brows and lips (eq. 5.6).
_RELIT, _GAINS = 0.3, (0.7, 1.6)
_SURE, _COUPLING, _REACH, _SWEEPS = 3.0, 5.0, 0.018, 5


def class_prior(canvas: Canvas, traits: Traits, level: Scalar) -> Labels:
    bright, red, green = jnp.moveaxis(rotate(OPPONENT, canvas.image) / level, -1, 0)
    # Hair that nobody has dyed is grey to reddish brown, and mostly darker than the skin.
    hue = jnp.exp(-(green**2 + jnp.minimum(red, 0) ** 2) / (0.02 + 0.04 * bright) ** 2)
    natural = hue * (0.1 + jax.nn.sigmoid((1.2 - bright) / 0.15))
    odds = [
        1 + traits.inner + 2 * traits.busy,
        jnp.full_like(natural, 0.3),
        0.002 + natural * traits.beard * (1 - traits.busy),
        0.002 + (0.05 + 2 * natural) * (0.02 + traits.hair),
    ]
    stacked = jnp.stack(odds, axis=-1)
    return stacked / stacked.sum(axis=-1, keepdims=True)


def mask_prior(canvas: Canvas, traits: Traits) -> Labels:
    """Factors from outside the model. A hair map may be mistaken, but `visible` is believed."""
    hair = (1 - _MISTAKES) * canvas.hair * (1 - _FEATURE_GUARD * traits.busy)
    other = jnp.ones_like(hair)
    return jnp.stack([(canvas.visible + 1e-6) * (1 - hair), other, other, 1 + hair / _MISTAKES], -1)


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
    own = evidence + jnp.log(class_prior(canvas, traits, level))
    own = _SURE * jnp.tanh((own - own[..., :1]) / _SURE) + 0.1 * (own - own[..., :1])
    own += jnp.log(mask_prior(canvas, traits))

    def sweep(_: int, current: Labels) -> Labels:
        around = blur(current * covered[..., None], _REACH * len(covered))
        return jax.nn.softmax(own + _COUPLING * around, axis=-1)

    return jax.lax.fori_loop(0, _SWEEPS, sweep, jax.nn.softmax(own, axis=-1)), background


def first_labels(agreement: Map, covered: Map) -> Labels:
    """From the agreement with a robust light."""
    near = blur_within(agreement[..., None], covered, _REACH * len(covered) / 2)
    face = jnp.clip(near / 0.2, 0, 1) ** 2
    return jnp.concatenate([face, *[(1 - face) / 3] * 3], axis=-1)


def face_density(noise: ColourNoise, seen: Picture, rendered: Picture, traits: Traits) -> Map:
    """Gloss and cast shadows, which the light cannot make, keep the rendered hue."""
    spread = 1 + 2 * traits.busy + 0.7 * (1 - traits.inner)
    brightness = jnp.maximum(rendered.mean(axis=-1), 0.01)
    gain = jnp.clip(seen.mean(axis=-1) / brightness, *_GAINS)[..., None]
    reach = 1 + (_GAINS[1] - _GAINS[0]) * brightness / (1.5 * noise.sds[0] * spread)
    plain, relit = (
        noise.log_density(seen - x.clip(0, 1), spread) for x in (rendered, gain * rendered)
    )
    return jnp.logaddexp(plain + jnp.log(1 - _RELIT), relit + jnp.log(_RELIT / reach))
