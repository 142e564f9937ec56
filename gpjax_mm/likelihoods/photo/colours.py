"""Densities of a pixel's colour: about the rendered one, and for whatever is not the face."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, ArrayLike, Float, Scalar

from gpjax_mm.likelihoods.photo.canvas import Map, Picture
from gpjax_mm.rotations import rotate

# Orthonormal axes: brightness, red against blue, and green against both.
OPPONENT = np.asarray(
    np.array([[1, 1, 1], [1, 0, -1], [-1, 2, -1]]) / np.sqrt([[3], [2], [6]]), np.float32
)
_BINS = 20
_LOW, _SPAN = np.asarray([0, -0.3, -0.2], np.float32), np.asarray([2.4, 0.8, 0.4], np.float32)
_UNSEEN = 0.02  # The share of a histogram that is spread over all colours.
_DEGREES = 6.0
_LEAST_SDS = np.asarray([0.03, 0.018, 0.01], np.float32)


class ColourNoise(NamedTuple):
    """Student-t noise with its own sd along each opponent axis."""

    sds: Float[Array, "3"]

    @staticmethod
    def of(residuals: Picture, weights: Map, level: Scalar) -> "ColourNoise":
        """From the mean absolute residual, which outliers move less than they do a variance."""
        total = jnp.tensordot(weights, jnp.abs(rotate(OPPONENT, residuals)), 2)
        return ColourNoise(jnp.hypot(1.15 * total / (weights.sum() + 1e-6), _LEAST_SDS * level / 2))

    def whiten(self, residuals: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3"]:
        return rotate(OPPONENT / self.sds[:, None], residuals)

    def log_density(self, residuals: Float[Array, "*batch 3"], spread: ArrayLike = 1.0) -> Array:
        """`spread` widens the noise in brightness, and by its root in the other two."""
        a, b, c = jnp.moveaxis(self.whiten(residuals), -1, 0)
        squared = (a / spread) ** 2 + (b * b + c * c) / spread
        constant = gammaln(_DEGREES / 2 + 1.5) - gammaln(_DEGREES / 2)
        volume = 1.5 * math.log(_DEGREES * math.pi) + jnp.log(self.sds).sum() + 2 * jnp.log(spread)
        return constant - volume - (_DEGREES / 2 + 1.5) * jnp.log1p(squared / _DEGREES)


def constant_background(sd: float = 0.059, sds_away: float = 2.0) -> float:
    """The log density of a colour that lies `sds_away` from the rendered one (thesis eq. 2.40)."""
    return -(sds_away**2) / 2 - 1.5 * math.log(2 * math.pi * sd**2)


def histogram_background(
    image: Picture, weights: Float[Array, "size size *k"], level: ArrayLike = 0.7
) -> Float[Array, "size size *k"]:
    """Each pixel's log density under the smoothed histogram of the pixels that `weights` select.

    `level` is the brightness of the face, to which the bins are scaled.
    """
    places = (rotate(OPPONENT, image) / level - _LOW) / _SPAN
    a, b, c = jnp.moveaxis(jnp.clip(places * _BINS, 0, _BINS - 1).astype(int), -1, 0)
    bins, classes = (a * _BINS + b) * _BINS + c, weights.shape[2:]
    counts = jnp.zeros((_BINS**3, *classes)).at[bins].add(weights)
    counts = counts.reshape(_BINS, _BINS, _BINS, *classes)
    kernel = np.asarray(
        0.6 * np.eye(_BINS) + 0.2 * (np.eye(_BINS, k=1) + np.eye(_BINS, k=-1)), np.float32
    )
    for _ in range(3):
        counts = jnp.moveaxis(jnp.tensordot(kernel, counts, 1), 0, 2)
    # A class of a few pixels has taught little, so it stays nearly flat.
    unseen = _UNSEEN * weights.sum(axis=(0, 1)) + 20
    shares = (counts.reshape(-1, *classes) + unseen / _BINS**3) / (unseen + weights.sum((0, 1)))
    return jnp.log(shares * _BINS**3 / (_SPAN.prod() * level**3))[bins]
