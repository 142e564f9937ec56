"""The thesis's proposals for a photograph (sections 2.3.3 and 2.3.4), for a `FreeView`."""

import jax.numpy as jnp
from jaxtyping import ArrayLike, Float, PRNGKeyArray, Scalar

from gpjax_mm.inference.proposals.base import AbstractProposal, AbstractStep, Part
from gpjax_mm.inference.proposals.combinators import mixture
from gpjax_mm.inference.proposals.data_driven import data_driven
from gpjax_mm.inference.proposals.filtering import filtered
from gpjax_mm.inference.proposals.norm_scaling import norm_scaling
from gpjax_mm.inference.proposals.random_walk import random_walk
from gpjax_mm.inference.proposals.rotation import rotation_walk
from gpjax_mm.inference.terms import LogDensity, Params
from gpjax_mm.likelihoods.photo.light import LightPrior, regress_light
from gpjax_mm.likelihoods.photo.pixels import IndependentPixels

# `distance` keeps the face's size by changing the focal length with it; `scale` zooms.
_SDS = {"scale": 0.005, "distance": 0.05, "light": 0.005}
_COEFFICIENT_SD, _POSITION_SD, _ROTATION_SD = 0.05, 0.005, 0.01


class LightRegression(AbstractStep):
    """A draw of the light from its regression on the pixels, given all other blocks.

    That distribution does not depend on the present light, so the ratio is that of its densities.
    """

    pixels: IndependentPixels
    prior: LightPrior
    widening: Float[ArrayLike, ""] = 1.0

    @property
    def part(self) -> Part:
        return Part("light_regression")

    def propose(self, key: PRNGKeyArray, params: Params, scale: Scalar) -> tuple[Params, Scalar]:
        term, canvas = self.pixels, self.pixels.canvas
        rendering = canvas.render(term.face, term.view, params)
        precision = term.weight / jnp.square(term.sd * self.widening)
        precisions = precision * rendering.mask * canvas.inside * canvas.visible
        columns = rendering.normals, canvas.transform(rendering.albedo), canvas.image
        normals, albedo, colours = (each.reshape(-1, 3) for each in columns)
        regression = regress_light(normals, albedo, colours, precisions.ravel(), self.prior)
        return data_driven(regression).propose(key, params, scale)


def block_walk(start: Params, light: LightRegression, *filters: LogDensity) -> AbstractProposal:
    """One block at a time, at mixed scales. `filters` are cheap terms that spare renderings."""
    coefficients = [name for name in ("shape", "expression", "colour") if name in start]
    sds = _SDS | dict.fromkeys(coefficients, _COEFFICIENT_SD)
    sds |= {"position": _POSITION_SD * jnp.exp(start["scale"][0])}
    walk = mixture(
        (0.75, random_walk(sds, weights={"shape": 3.0, "colour": 2.0})),
        (0.15, rotation_walk(_ROTATION_SD)),
        *[(0.03, norm_scaling(0.05, block)) for block in ("shape", "colour")],
    )
    return mixture((0.97, filtered(walk, *filters) if filters else walk), (0.03, light))
