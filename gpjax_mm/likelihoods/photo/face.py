"""A face model as the arrays that the terms read."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from gpjax_mm.inference.terms import Params
from gpjax_mm.precision import matmul
from gpjax_mm.rendering.camera import Camera
from gpjax_mm.rendering.light import ColourTransform
from gpjax_mm.rendering.raster import Size
from gpjax_mm.rendering.render import Rendering, render


class Traits(NamedTuple):
    """What is known of each place on the face before a photograph is seen, from 0 to 1.

    `inner` is the part that is seldom covered, `busy` where the colours are far from smooth, and
    `rim` the border at which the model ends but the head goes on.
    """

    inner: Array
    beard: Array
    hair: Array
    busy: Array
    rim: Array


class Linear(NamedTuple):
    """Three numbers at each of some points: mean + basis @ coefficients."""

    mean: Float[Array, "n 3"]
    basis: Float[Array, "n 3 rank"]

    def __call__(self, coefficients: Float[Array, " rank"]) -> Float[Array, "n 3"]:
        rows = self.basis.reshape(self.mean.size, len(coefficients))
        return self.mean + matmul(rows, coefficients).reshape(-1, 3)


def form_of(params: Params) -> Float[Array, " rank"]:
    """The coefficients of shape and expression, which move the vertices together."""
    return jnp.concatenate([params[name] for name in ("shape", "expression") if name in params])


def light_of(params: Params) -> Float[Array, "9 3"]:
    return params["light"].reshape(9, 3)


class Face(eqx.Module):
    """Upright, about the origin and of unit size. `bending` is the normals' slope by the form."""

    vertices: Linear
    bending: Float[Array, "n 3 rank"]
    albedo: Linear
    triangles: Int[Array, "m 3"]
    traits: Float[Array, "n 5"]
    landmarks: Linear

    def render(
        self, params: Params, camera: Camera, size: Size, transform: ColourTransform
    ) -> Rendering:
        vertices, albedo = self.vertices(form_of(params)), self.albedo(params["colour"])
        return render(vertices, self.triangles, albedo, camera, light_of(params), size, transform)

    def traits_in(self, rendering: Rendering) -> Traits:
        return Traits(*jnp.moveaxis(rendering.fragments.interpolate(self.traits), -1, 0))
