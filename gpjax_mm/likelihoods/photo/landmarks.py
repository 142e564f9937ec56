"""Landmarks seen in a picture (thesis eq. 2.41). For several cameras, add a term for each."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.residuals import AbstractResidualTerm, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.photo.face import Linear, form_of
from gpjax_mm.likelihoods.photo.views import View

_LEAST_SD = 0.05  # Of the default, so that a singular covariance has an inverse.


class ImageLandmarks(AbstractResidualTerm):
    """Offsets in standard deviations. A landmark that was not observed has weight zero."""

    noise: AbstractNoise
    points: Linear
    view: View
    observed: Float[Array, "k 2"]
    whitening: Float[Array, "k 2 2"]
    weights: Float[Array, " k"]

    def offsets(self, params: Params) -> Float[Array, "k 2"]:
        gaps = self.view(params).project(self.points(form_of(params))) - self.observed
        return jnp.sum(self.whitening * gaps[:, None], axis=2)

    def residuals(self, params: Params) -> Residuals:
        return Residuals(self.offsets(params).ravel(), jnp.repeat(self.weights, 2))


def image_landmarks(
    points: Linear,
    ids: tuple[str, ...],
    observed: Landmarks,
    view: View,
    sd: float,
    noise: AbstractNoise | None = None,
) -> ImageLandmarks:
    """`observed` pixels of the `points` with these `ids`; `sd` serves those that state none."""
    rows = [ids.index(name) for name in observed.ids]
    pixels, whitening, weights = (np.zeros((len(ids), *[2] * axes)) for axes in (1, 2, 0))
    stated = observed.covariances.any(axis=(1, 2), keepdims=True)
    covariances = observed.covariances + np.where(stated, _LEAST_SD * sd, sd) ** 2 * np.eye(2)
    whitening[rows] = np.linalg.inv(np.linalg.cholesky(covariances))
    pixels[rows], weights[rows] = observed.points, 1
    return ImageLandmarks(noise or Normal(), points, view, *on_device((pixels, whitening, weights)))
