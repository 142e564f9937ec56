"""What the face and the background say of the outline between them.

Moving the outline hands pixels from one to the other, which no gradient of a rendering shows. So
the image likelihood is summed along lines across the outline, and each line's mean and spread
become a residual.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from gpjax_mm.inference.noise import AbstractNoise, StudentT
from gpjax_mm.inference.residuals import AbstractResidualTerm, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.photo.anchored import fragments_at, points_under
from gpjax_mm.likelihoods.photo.canvas import Canvas, Map, blur, pick, slopes
from gpjax_mm.likelihoods.photo.colours import ColourNoise
from gpjax_mm.likelihoods.photo.face import Face, Linear, Traits, form_of
from gpjax_mm.likelihoods.photo.views import View
from gpjax_mm.rendering.render import Rendering

_LINES, _REACH = 128, 9
_SURE = 1.5  # The most that one pixel adds to a line's log likelihood.
_LEAST_SD = 0.015  # Of the eye distance: the model cannot follow an outline more closely.


class Outline(AbstractResidualTerm):
    """How far points of the outline lie beyond their lines' means, in standard deviations."""

    noise: AbstractNoise
    view: View
    points: Linear
    across: Float[Array, "k 2"]
    expected: Float[Array, " k"]
    weights: Float[Array, " k"]

    def residuals(self, params: Params) -> Residuals:
        pixels = self.view(params).project(self.points(form_of(params)))
        return Residuals(jnp.sum(pixels * self.across, axis=1) - self.expected, self.weights)


def anchor_outline(
    face: Face,
    view: View,
    canvas: Canvas,
    params: Params,
    rendering: Rendering,
    traits: Traits,
    noise: ColourNoise,
    background: Map,
    worth: Scalar,
) -> Outline:
    """`worth` is the number of observations in one pixel's length of the outline."""
    covered = rendering.mask.astype(float)
    edged = jnp.pad(rendering.mask, 1, constant_values=True)
    enclosed = edged[2:, 1:-1] & edged[:-2, 1:-1] & edged[1:-1, 2:] & edged[1:-1, :-2]
    trust = covered * ~enclosed * (1 - traits.rim) * (1 - 0.8 * traits.hair) * canvas.inside
    trust *= canvas.visible * (1 - canvas.hair)
    at, stands_for = pick(trust, _LINES)
    outward = -slopes(blur(covered[..., None], 1.5))[at][:, 0]
    outward /= jnp.sqrt(jnp.sum(outward**2, axis=1, keepdims=True) + 1e-12)

    def along(values: Array, steps: np.ndarray) -> Array:
        column, row = (at[1 - k][:, None] + outward[:, k, None] * steps for k in range(2))
        row, column = (
            jnp.clip(jnp.round(x), 0, len(values) - 1).astype(int) for x in (row, column)
        )
        return values[row, column]

    steps = np.arange(-_REACH, _REACH + 1, dtype=np.float32)
    skin = along(rendering.image, np.minimum(steps, -1))
    ratios = noise.log_density(along(canvas.image, steps) - skin, 2.5) - along(background, steps)
    ratios = _SURE * jnp.tanh(ratios / (2 * _SURE)) * along(canvas.inside, steps)
    # The chance that the face ends just after each step.
    chances = jax.nn.softmax(jnp.cumsum(ratios, axis=1), axis=1)
    shift = chances @ steps
    variance = chances @ steps**2 - shift**2
    # A line whose edge lies at one of its ends has found none.
    found = jnp.clip(1 - 2 * (chances[:, :2].sum(axis=1) + chances[:, -2:].sum(axis=1)), 0, 1)
    least = _LEAST_SD * jnp.exp(params["scale"][0]) / canvas.step
    sd = canvas.step * jnp.sqrt(variance + least**2)
    points = points_under(face, fragments_at(rendering, at))
    now = jnp.sum(view(params).project(points(form_of(params))) * outward, axis=1)
    expected, weights = (now + canvas.step * shift) / sd, worth * trust[at] * stands_for * found
    return Outline(StudentT(1.0, 3.0), view, points, outward / sd[:, None], expected, weights)
