"""The way to the mode: render, segment, anchor the image terms, and take Gauss-Newton steps."""

from collections.abc import Sequence
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from gpjax_mm.inference.gauss_newton import gauss_newton
from gpjax_mm.inference.terms import Params, Posterior
from gpjax_mm.likelihoods.photo.anchored import AnchoredPixels, anchor_pixels
from gpjax_mm.likelihoods.photo.canvas import Canvas, Map, Picture
from gpjax_mm.likelihoods.photo.colours import ColourNoise
from gpjax_mm.likelihoods.photo.face import Face
from gpjax_mm.likelihoods.photo.light import LightPrior, robust_light
from gpjax_mm.likelihoods.photo.outline import Outline, anchor_outline
from gpjax_mm.likelihoods.photo.segmentation import Labels, face_density, first_labels, segment
from gpjax_mm.likelihoods.photo.views import FreeView
from gpjax_mm.workflows.compilation import compiled

OBSERVATIONS = 30.0  # In a square as wide as the distance between the outer eye corners.
_LINES_PER_ROOT = 0.5
_OUTER_TRUST = 0.3


class Settings(NamedTuple):
    observations: float = OBSERVATIONS
    occlusion: bool = True


class Scene(eqx.Module):
    """What stays the same during a fit. `terms` are all but those of the pixels and the light."""

    face: Face
    view: FreeView
    canvas: Canvas
    terms: Posterior


class Estimate(NamedTuple):
    """`posterior` has the image terms as last anchored, and `image` is that rendering."""

    params: Params
    labels: Labels
    light_prior: LightPrior
    posterior: Posterior | None = None
    precision: Float[Array, "size size"] | None = None
    image: Picture | None = None
    covered: Map | None = None
    inner: Map | None = None
    evidence: Scalar | None = None

    @property
    def is_face(self) -> Float[np.ndarray, "size size"]:
        """The probability that a pixel shows the face."""
        return np.asarray(self.labels)[..., 0] * np.asarray(self.covered)


class _Anchors(NamedTuple):
    """`gain` is the log density of the face's pixels over what the background gives them."""

    terms: tuple[AnchoredPixels, Outline]
    labels: Labels
    image: Picture
    covered: Map
    inner: Map
    gain: Scalar


def begin(face: Face, view: FreeView, canvas: Canvas, params: Params) -> Estimate:
    """The light by robust regression, and what disagrees with it as the first occlusion."""
    rendering = canvas.render(face, view, params)
    traits, covered = face.traits_in(rendering), rendering.mask * canvas.inside
    rendering = rendering._replace(albedo=canvas.transform(rendering.albedo))
    weights = covered * (traits.inner + 0.02) * (canvas.visible * (1 - canvas.hair) + 0.02)
    prior, light, agreement = robust_light(rendering, canvas.image, weights)
    return Estimate(params | {"light": light.ravel()}, first_labels(agreement, covered), prior)


def climb(
    scene: Scene, estimate: Estimate, rounds: Sequence[tuple[float, float]], settings: Settings
) -> Estimate:
    """A round is a share of the observations, and a smoothing in pixels of the canvas.

    It is two programs, so that the larger one serves every kind of `scene.terms`.
    """
    for share, smoothing in rounds:
        params, labels, light_prior, *_ = estimate
        numbers = np.array([share * settings.observations, smoothing, settings.occlusion], "f4")
        seen = compiled(_anchor)(scene.face, scene.view, scene.canvas, params, labels, numbers)
        posterior = scene.terms + Posterior((light_prior, *seen.terms))
        params, precision, evidence = compiled(_ascend)(posterior, scene.terms, params, seen.gain)
        estimate = Estimate(
            params, seen.labels, light_prior, posterior, precision,
            seen.image, seen.covered, seen.inner, evidence,
        )  # fmt: skip
    return estimate


def _anchor(
    face: Face,
    view: FreeView,
    canvas: Canvas,
    params: Params,
    labels: Labels,
    numbers: Float[Array, "3"],
) -> _Anchors:
    """Without `occlusion`, all that the canvas calls visible counts as face."""
    observations, smoothing, occlusion = numbers
    rendering = canvas.render(face, view, params)
    traits, covered = face.traits_in(rendering), rendering.mask * canvas.inside
    everything = jnp.stack([canvas.visible, 1 - canvas.visible, 0 * covered, 0 * covered], axis=-1)
    labels = jnp.where(occlusion, labels, everything)
    residuals = canvas.image - rendering.image
    plain = covered * labels[..., 0] * (traits.inner + 0.02) * (1.01 - traits.busy)
    level = jnp.maximum(jnp.sum(plain * canvas.image.mean(axis=-1)) / (plain.sum() + 1e-6), 0.03)
    noise = ColourNoise.of(residuals, plain, level)
    density = face_density(noise, canvas.image, rendering.image, traits)
    labels, background = segment(canvas, traits, covered, density, labels, level)
    labels = jnp.where(occlusion, labels, everything)

    # A small face has no more to tell than its pixels.
    scale = jnp.exp(params["scale"][0])
    worth = jnp.minimum(observations / scale**2, 0.25) * canvas.step**2
    trust = covered * labels[..., 0] * (_OUTER_TRUST + (1 - _OUTER_TRUST) * traits.inner)
    given = face, view, canvas, params, rendering
    pixels = anchor_pixels(*given, noise, trust, 1 + 0.5 * traits.busy, worth, smoothing)
    outline = anchor_outline(*given, traits, noise, background, _LINES_PER_ROOT * jnp.sqrt(worth))
    gain = jnp.sum(trust * (density - background)) * worth
    return _Anchors(
        (pixels, outline), labels, rendering.image, covered, traits.inner * covered, gain
    )


def _ascend(
    posterior: Posterior, known: Posterior, params: Params, gain: Scalar
) -> tuple[Params, Float[Array, "size size"], Scalar]:
    params, expansion = gauss_newton(posterior, params, jnp.ones(3))
    return params, expansion.precision, known(params) + gain
