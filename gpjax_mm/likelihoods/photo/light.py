"""The light: its prior, and its regression on the pixels, plain and robust."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.residuals import AbstractResidualTerm, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.photo.canvas import Map, Picture, pick
from gpjax_mm.likelihoods.photo.colours import OPPONENT, ColourNoise
from gpjax_mm.likelihoods.photo.face import light_of
from gpjax_mm.precision import full_precision
from gpjax_mm.rendering.light import harmonics, irradiance
from gpjax_mm.rendering.render import Rendering

# Light comes mostly from the front and above, and has nearly one colour from all sides.
_MEAN = np.asarray([0.8, 0.08, 0.3, 0, 0, 0, 0, 0, 0], np.float32)
_SDS = np.asarray([0.3, 0.25, 0.25, 0.3, 0.2, 0.2, 0.2, 0.25, 0.2], np.float32)
_TINTS = np.asarray([[3**0.5, 0.5, 0.3]] + [[3**0.5, 0.2, 0.1]] * 8, np.float32)
_WHITENING = OPPONENT / (_SDS[:, None] * _TINTS)[..., None]
_TRIALS, _POOL, _PATCH = 48, 512, 0.35
_TOLERANCES = np.asarray([0.2, 0.05, 0.03], np.float32)


class LightPrior(AbstractResidualTerm):
    """`exposure` is the colour of the face in the photograph over the model's."""

    exposure: Float[Array, "3"]
    noise: AbstractNoise = Normal()
    is_prior: ClassVar[bool] = True

    @property
    def mean(self) -> Float[Array, "9 3"]:
        return self.exposure * _MEAN[:, None]

    def residuals(self, params: Params) -> Residuals:
        offsets = (light_of(params) - self.mean) / self.exposure
        return Residuals(jnp.sum(_WHITENING * offsets[:, None], axis=2).ravel())


def regress_light(
    normals: Float[Array, "p 3"],
    albedo: Float[Array, "p 3"],
    colours: Float[Array, "p 3"],
    precisions: Float[ArrayLike, " p"],
    prior: LightPrior,
) -> Laplace:
    """The normal posterior of the block `light`, if `colours` are the lit albedo plus noise."""
    design = harmonics(normals)[None] * albedo.T[..., None]
    weighted = design * jnp.asarray(precisions)[:, None]
    with jax.default_matmul_precision(full_precision()):
        blocks = jnp.einsum("cpi,cpj->icj", weighted, design)
        slope = jnp.einsum(
            "cpi,pc->ic", weighted, colours - albedo * irradiance(normals, prior.mean)
        )
    start = {"light": prior.mean.ravel()}
    precision = (blocks[..., None] * np.eye(3)[:, None]).reshape(27, 27)
    precision += prior.expand(start).precision
    light = start["light"] + jax.scipy.linalg.solve(precision, slope.ravel(), assume_a="pos")
    return Laplace({"light": light}, precision)


def robust_light(
    rendering: Rendering, image: Picture, weights: Map
) -> tuple[LightPrior, Float[Array, "9 3"], Map]:
    """The prior for this exposure, the light that most pixels agree with, and their agreement.

    Each trial takes the colour of one patch of the face for the skin's, and regresses on the
    pixels that resemble it. An occluder spoils only the trials that start on it.
    """
    at, stands_for = pick(weights, _POOL)
    normals, albedo, colours = rendering.normals[at], rendering.albedo[at], image[at]
    rows, columns = (jnp.asarray(index) / len(image) for index in at)

    def agreement(predicted: Array, observed: Array, exposure: Array) -> Array:
        noise = ColourNoise(jnp.mean(exposure * albedo) * _TOLERANCES)
        return jnp.exp(-0.5 * jnp.sum(noise.whiten(observed - predicted) ** 2, axis=-1))

    def exposure_of(chosen: Array) -> Array:
        return (chosen @ colours + 1e-3) / (chosen @ jnp.maximum(albedo, 0.02) + 1e-3) + 0.01

    def trial(seed: Array) -> tuple[Array, Array, Array]:
        gaps = (rows - rows[seed]) ** 2 + (columns - columns[seed]) ** 2
        exposure = exposure_of(jnp.exp(-gaps / (0.1 * _PATCH) ** 2))

        def refine(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
            light, exposure = state
            agreed = agreement(albedo * irradiance(normals, light), colours, exposure)
            prior = LightPrior(exposure=exposure_of(agreed))
            precisions = 10 * agreed * (stands_for > 0) / jnp.mean(exposure * albedo) ** 2
            return light_of(
                regress_light(normals, albedo, colours, precisions, prior).mean
            ), prior.exposure

        light, exposure = jax.lax.fori_loop(
            0, 3, refine, (LightPrior(exposure=exposure).mean, exposure)
        )
        score = agreement(albedo * irradiance(normals, light), colours, exposure).sum()
        # Skin is warmer than grey under nearly any light, which settles a close vote.
        tint = jnp.log(exposure) - jnp.log(exposure).mean()
        return jnp.log(score + 1e-6) - jnp.minimum(8 * jnp.sum(tint**2), 0.7), light, exposure

    seeds = (np.arange(_TRIALS) * _POOL + _POOL // 2) // _TRIALS
    scores, lights, exposures = jax.lax.map(trial, seeds)
    light, exposure = lights[scores.argmax()], exposures[scores.argmax()]
    predicted = rendering.albedo * irradiance(rendering.normals, light)
    return (
        LightPrior(exposure=exposure),
        light,
        agreement(predicted, image, exposure) * rendering.mask,
    )
