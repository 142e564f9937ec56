"""The thesis's image likelihoods, which render the face at every call (section 2.3.6)."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Scalar

from gpjax_mm.inference.noise import Normal
from gpjax_mm.inference.terms import AbstractTerm, Params
from gpjax_mm.likelihoods.photo.canvas import Canvas, Map
from gpjax_mm.likelihoods.photo.colours import constant_background
from gpjax_mm.likelihoods.photo.face import Face
from gpjax_mm.likelihoods.photo.views import View


class IndependentPixels(AbstractTerm):
    """Normal noise on the face, against a `background` log density elsewhere (eq. 2.38 and 5.4).

    The background's share is a constant once it is counted for all pixels, so this is a sum of
    ratios over the face. Where `canvas.visible` is under one, an `occlusion` density competes.
    A `weight` under one stands for pixels that are not independent.
    """

    face: Face
    view: View
    canvas: Canvas
    sd: Float[ArrayLike, ""] = 0.059
    background: Float[ArrayLike, "#size #size"] = constant_background()
    occlusion: Float[ArrayLike, "#size #size"] = constant_background(sds_away=3)
    weight: Float[ArrayLike, ""] = 1.0

    def __call__(self, params: Params) -> Scalar:
        residuals, covered = differences(self.face, self.view, self.canvas, params)
        red, green, blue = jnp.moveaxis(Normal(self.sd).log_density(residuals), -1, 0)
        visible = self.canvas.visible
        either = jnp.logaddexp(
            red + green + blue + jnp.log(visible), self.occlusion + jnp.log1p(-visible)
        )
        return jnp.sum(covered * (either - self.background)) * self.weight


class CollectivePixels(AbstractTerm):
    """One observation: the mean squared distance of colours, normal by the central limit theorem.

    It expects a root mean square of `rms` in each channel, and its square to vary by the share
    `spread`. A face that covers nothing has no density.
    """

    face: Face
    view: View
    canvas: Canvas
    rms: Float[ArrayLike, ""] = 0.05
    spread: Float[ArrayLike, ""] = 0.1

    def __call__(self, params: Params) -> Scalar:
        residuals, covered = differences(self.face, self.view, self.canvas, params)
        weights = covered * self.canvas.visible
        mean = jnp.sum(weights[..., None] * residuals**2) / jnp.maximum(3 * weights.sum(), 1e-6)
        density = Normal(self.spread).log_density(mean / jnp.square(self.rms) - 1)
        return jnp.where(weights.sum() > 0, density, -jnp.inf)


def differences(
    face: Face, view: View, canvas: Canvas, params: Params
) -> tuple[Float[Array, "size size 3"], Map]:
    """The picture less the rendering, and where the face covers the picture."""
    rendering = canvas.render(face, view, params)
    return canvas.image - rendering.image, rendering.mask * canvas.inside
