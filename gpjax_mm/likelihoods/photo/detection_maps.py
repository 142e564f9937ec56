"""A detector's whole output as a likelihood (thesis 2.3.6).

Each landmark is explained by the best mix of a detection and its distance from it, or else by the
detector having missed it. Candidates are alternatives, so their likelihoods add up.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float, Scalar

from gpjax_mm.inference.terms import AbstractTerm, Expansion, Params
from gpjax_mm.likelihoods.photo.face import Linear, form_of
from gpjax_mm.likelihoods.photo.max_convolution import max_convolve
from gpjax_mm.likelihoods.photo.views import View
from gpjax_mm.precision import matmul

FAINTEST = 1e-5  # A response below this counts as this.


class Rates(NamedTuple):
    """How often a detector is silent at the landmark, and how often it is sure without cause."""

    false_negative: Float[ArrayLike, ""] = np.float32(0.01)
    false_positive: Float[ArrayLike, ""] = np.float32(0.05)

    def log_likelihood(self, log_response: Array) -> Array:
        """Against that of a missed landmark, so it is never negative."""
        odds = (1 - self.false_negative - self.false_positive) / self.false_negative
        return jnp.log1p(odds * jnp.exp(log_response))

    def most(self, count: int) -> Scalar:
        """The log likelihood of so many landmarks that each lie on a certain detection."""
        return count * self.log_likelihood(jnp.zeros(()))

    def belief(self, log_response: Array) -> Array:
        """The probability that the detection, and not a miss, explains the landmark."""
        return -jnp.expm1(-self.log_likelihood(log_response))


class Tables(NamedTuple):
    """Of each candidate: its convolved log maps, and the way from pixels to their cells.

    cell = (pixel - corner) @ to_cells. `stiffness` is the curvature at each map's peak.
    """

    log_maps: Float[Array, "c k size size"]
    stiffness: Float[Array, "c k"]
    corner: Float[Array, "c 2"]
    to_cells: Float[Array, "c 2 2"]
    log_weight: Float[Array, " c"]


def tables_of(
    maps: Float[np.ndarray, "c k size size"],
    corners: Float[np.ndarray, "c 4 2"],
    probabilities: Float[np.ndarray, " c"],
    sd: float,
) -> Tables:
    """`corners` run clockwise from each map's first cell. The noise `sd` is a share of its side."""
    size = maps.shape[-1]
    log_maps = max_convolve(np.log(np.maximum(maps, FAINTEST)), sd * size)
    # A Gaussian bump of height one has a volume of 2 pi over its curvature.
    volumes = np.exp(log_maps - log_maps.max(axis=(2, 3), keepdims=True)).sum(axis=(2, 3))
    stiffness = np.maximum(2 * np.pi / volumes, 0.2 / (sd * size) ** 2)
    to_cells = size * np.linalg.inv(corners[:, [1, 3]] - corners[:, :1])
    fields = log_maps, stiffness, corners[:, 0], to_cells, np.log(np.maximum(probabilities, 1e-30))
    return Tables(*(field.astype(np.float32) for field in fields))  # pyright: ignore


def _smoothly(table: Float[Array, "size size"], cell: Float[Array, "2"]) -> Scalar:
    """A quadratic spline, which keeps a parabola's peak between cells. Beyond the map it falls."""
    inside = jnp.clip(cell, 1.0, len(table) - 1.001)
    column, row = index = jnp.floor(inside).astype(int)
    part = inside - index
    across, down = jnp.stack([(1 - part) ** 2 / 2, 0.5 + part * (1 - part), part**2 / 2], axis=1)
    patch = jax.lax.dynamic_slice(table, (row - 1, column - 1), (3, 3))
    return jnp.sum(patch * down[:, None] * across) - 0.1 * jnp.sum((cell - inside) ** 2)


class DetectionMaps(AbstractTerm):
    """The log likelihood, against that of a picture in which every landmark was missed.

    `trust` is the share of an observation that each landmark's map counts for.
    """

    points: Linear
    view: View
    tables: Tables
    rates: Rates
    trust: Float[Array, " k"]

    def _pixels(self, params: Params) -> Float[Array, "k 2"]:
        return self.view(params).project(self.points(form_of(params)))

    def _responses(self, pixels: Float[Array, "k 2"]) -> Float[Array, "c k"]:
        offsets = pixels - self.tables.corner[:, None]
        cells = jnp.sum(offsets[..., None] * self.tables.to_cells[:, None], axis=2)
        return jax.vmap(jax.vmap(_smoothly))(self.tables.log_maps, cells)

    def _scores(self, pixels: Float[Array, "k 2"]) -> Float[Array, " c"]:
        each = self.rates.log_likelihood(self._responses(pixels))
        return self.tables.log_weight + jnp.sum(self.trust * each, axis=1)

    def __call__(self, params: Params) -> Scalar:
        return jax.nn.logsumexp(self._scores(self._pixels(params)))

    def shares(self, params: Params) -> Float[Array, " c"]:
        """The probability that each candidate is the one that the model explains."""
        return jax.nn.softmax(self._scores(self._pixels(params)))

    def beliefs(self, params: Params) -> Float[Array, "c k"]:
        """For each candidate, the probability that each landmark's detection is true."""
        return self.rates.belief(self._responses(self._pixels(params)))

    @property
    def has_residuals(self) -> bool:
        return True

    def expand(self, params: Params) -> Expansion:
        """Each landmark is held by a spring as stiff as its detection is sharp and believed."""
        flat, unravel = ravel_pytree(params)
        pixels = self._pixels(params)
        jacobian = jax.jacfwd(lambda x: self._pixels(unravel(x)).ravel())(flat)
        value, pull = jax.value_and_grad(lambda x: jax.nn.logsumexp(self._scores(x)))(pixels)
        shares = self.shares(params) * jnp.sum(self.tables.to_cells**2, axis=(1, 2)) / 2
        springs = jnp.sum(shares[:, None] * self.beliefs(params) * self.tables.stiffness, axis=0)
        precision = matmul(jacobian.T * jnp.repeat(self.trust * springs, 2), jacobian)
        return Expansion(value, jnp.sum(pull.reshape(-1, 1) * jacobian, axis=0), precision)
