"""The square of a photograph that the terms look at, and filters on it."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Scalar

from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.photo.face import Face
from gpjax_mm.likelihoods.photo.views import View
from gpjax_mm.rendering.camera import Camera
from gpjax_mm.rendering.light import ColourTransform
from gpjax_mm.rendering.raster import Size
from gpjax_mm.rendering.render import Rendering

Map = Float[Array, "size size"]
Picture = Float[Array, "size size 3"]


class Canvas(NamedTuple):
    """It starts at the photograph's pixel `origin`, and each of its pixels is `step` of those wide.

    `inside` is 0 beyond the photograph. `visible` and `hair` are probabilities from outside the
    model: that nothing covers the face at a pixel, and that hair does.
    """

    image: Picture
    inside: Map
    visible: Map
    hair: Map
    origin: Float[Array, "2"]
    step: Scalar
    transform: ColourTransform

    @property
    def size(self) -> Size:
        return self.image.shape[0], self.image.shape[1]

    def camera(self, view: View, params: Params, pixels: int) -> Camera:
        """The one that shows this square, so many pixels wide."""
        return view(params).cropped(self.origin, self.step * (self.size[0] / pixels))

    def render(self, face: Face, view: View, params: Params, pixels: int = 0) -> Rendering:
        """By default at the canvas's own resolution."""
        side = pixels or self.size[0]
        return face.render(params, self.camera(view, params, side), (side, side), self.transform)


def blur(maps: Float[Array, "size size *channels"], sd: ArrayLike) -> Float[Array, "..."]:
    """A Gaussian filter, as two matrix products so that `sd` may be traced. Beyond is zero."""
    index = jnp.arange(len(maps))
    kernel = jnp.exp(-0.5 * jnp.minimum(((index[:, None] - index) / sd) ** 2, 60))
    kernel = jnp.where(kernel > 1e-6, kernel, 0) / kernel[len(maps) // 2].sum()
    for _ in range(2):
        maps = jnp.tensordot(kernel, maps, 1).swapaxes(0, 1)
    return maps


def blur_within(maps: Float[Array, "size size k"], mask: Map, sd: ArrayLike) -> Array:
    """The local mean over the mask alone. It reaches a little beyond the mask."""
    both = blur(jnp.concatenate([maps * mask[..., None], mask[..., None]], axis=-1), sd)
    return both[..., :-1] / jnp.maximum(both[..., -1:], 1e-6)


def slopes(picture: Picture) -> Float[Array, "size size 3 2"]:
    """Central differences along x and y."""
    edged = jnp.pad(picture, ((1, 1), (1, 1), (0, 0)), mode="edge")
    along = edged[1:-1, 2:] - edged[1:-1, :-2], edged[2:, 1:-1] - edged[:-2, 1:-1]
    return jnp.stack(along, axis=-1) / 2


def pick(importance: Map, count: int) -> tuple[tuple[Int[Array, " count"], ...], Array]:
    """Rows and columns of pixels spread evenly by importance, and how many each stands for."""
    totals = jnp.cumsum(importance.ravel())
    # A regular comb would line up with the rows.
    teeth = (jnp.arange(count) + 0.05 + 0.9 * (0.618034 * jnp.arange(count) % 1)) / count
    flat = jnp.minimum(jnp.searchsorted(totals, teeth * totals[-1]), len(totals) - 1)
    own = importance.ravel()[flat]
    stands_for = jnp.where(own > 1e-6, totals[-1] / count / jnp.maximum(own, 1e-6), 0)
    return jnp.divmod(flat, importance.shape[1]), stands_for
