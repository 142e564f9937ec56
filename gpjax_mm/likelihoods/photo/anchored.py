"""The image likelihood about one rendering, for Gauss-Newton and for quick chains.

Some pixels keep the point of the face that they saw. Light, colour and normal are evaluated there
anew, and when the point moves in the picture, the rendering's slope says what the pixel sees
instead. These tables are frozen, so the term is smooth and needs no rasteriser.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from gpjax_mm.inference.noise import AbstractNoise, StudentT
from gpjax_mm.inference.residuals import AbstractResidualTerm, Jacobian, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.photo.canvas import Canvas, Map, blur_within, pick, slopes
from gpjax_mm.likelihoods.photo.colours import ColourNoise
from gpjax_mm.likelihoods.photo.face import Face, Linear, form_of, light_of
from gpjax_mm.likelihoods.photo.views import View
from gpjax_mm.rendering.light import ColourTransform, irradiance
from gpjax_mm.rendering.render import Fragments, Rendering, unit
from gpjax_mm.rotations import rotate

_PIXELS = 1536
_COEFFICIENTS = ("shape", "expression", "colour")


class AnchoredPixels(AbstractResidualTerm):
    """Whitened differences of colour. `weights` count the observations that a pixel stands for."""

    noise: AbstractNoise
    view: View
    transform: ColourTransform
    colour_noise: ColourNoise
    points: Linear
    normals: Linear
    albedo: Linear
    pixels: Float[Array, "p 2"]
    slopes: Float[Array, "p 3 2"]
    observed: Float[Array, "p 3"]
    tolerances: Float[Array, " p"]
    weights: Float[Array, " p"]

    def _surface(self, params: Params) -> list[Float[Array, "p 3"]]:
        form = form_of(params)
        return [self.points(form), self.normals(form), self.albedo(params["colour"])]

    def _differences(self, params: Params, points: Array, normals: Array, albedo: Array) -> Array:
        camera = self.view(params)
        lit = albedo * irradiance(unit(rotate(camera.rotation, normals)), light_of(params))
        moved = camera.project(points) - self.pixels
        passed = self.slopes[..., 0] * moved[:, :1] + self.slopes[..., 1] * moved[:, 1:]
        gaps = self.transform(lit) - passed - self.observed
        return self.colour_noise.whiten(gaps) / self.tolerances[:, None]

    def residuals(self, params: Params) -> Residuals:
        differences = self._differences(params, *self._surface(params))
        return Residuals(differences.ravel(), jnp.repeat(self.weights, 3))

    def linearise(self, params: Params) -> tuple[Residuals, Jacobian]:
        """A pixel depends on hundreds of coefficients through nine numbers of its own."""
        surface = self._surface(params)

        def nudged(scene: Params, nudges: Float[Array, "3 3"]) -> tuple[Array, Array]:
            values = self._differences(
                scene, *(a + b for a, b in zip(surface, nudges, strict=True))
            )
            return values, values

        scene = {name: block for name, block in params.items() if name not in _COEFFICIENTS}
        (blocks, local), values = jax.jacfwd(nudged, (0, 1), has_aux=True)(scene, jnp.zeros((3, 3)))
        local = jax.lax.optimization_barrier(local)

        def through(part: int, basis: Array) -> Array:
            a, b, c = (local[:, :, part, axis, None] * basis[:, None, axis] for axis in range(3))
            return a + b + c

        form = through(0, self.points.basis) + through(1, self.normals.basis)
        shape, expression = jnp.split(form, [len(params["shape"])], axis=2)
        own = zip(_COEFFICIENTS, (shape, expression, through(2, self.albedo.basis)), strict=True)
        jacobian = {name: block for name, block in (blocks | dict(own)).items() if name in params}
        return Residuals(values.ravel(), jnp.repeat(self.weights, 3)), jacobian


def fragments_at(rendering: Rendering, at: tuple[Array, ...]) -> Fragments:
    return jax.tree.map(lambda values: values[at], rendering.fragments)


def points_under(face: Face, seen: Fragments) -> Linear:
    return Linear(*map(seen.interpolate, face.vertices))


def anchor_pixels(
    face: Face,
    view: View,
    canvas: Canvas,
    params: Params,
    rendering: Rendering,
    noise: ColourNoise,
    trust: Map,
    tolerance: Map,
    worth: Scalar,
    smoothing: Scalar,
) -> AnchoredPixels:
    """Each pixel counts `trust * worth` observations, with noise widened by its `tolerance`.

    Both pictures are compared after `smoothing`, which sets how far the slopes can be followed.
    """
    both = jnp.concatenate([rendering.image, canvas.image], axis=-1)
    rendered, seen = jnp.split(blur_within(both, rendering.mask * canvas.inside, smoothing), 2, -1)
    slope = slopes(rendered)
    # Edges hold most of what is known of the shape, so they are sampled more densely.
    steepness = jnp.sqrt(jnp.sum(noise.whiten(slope.swapaxes(-1, -2)) ** 2, axis=(-1, -2)))
    at, stands_for = pick(trust * (0.4 + jnp.minimum(steepness, 2)), _PIXELS)
    under, camera, form = fragments_at(rendering, at), view(params), form_of(params)
    points, bending = points_under(face, under), under.interpolate(face.bending)
    normals = rotate(camera.rotation.T, rendering.normals[at])
    return AnchoredPixels(
        StudentT(1.0, 5.0),
        view,
        canvas.transform,
        noise,
        points,
        Linear(Linear(normals, bending)(-form), bending),
        Linear(*map(under.interpolate, face.albedo)),
        camera.project(points(form)),
        slope[at] / canvas.step,
        seen[at] + rendering.image[at] - rendered[at],
        tolerance[at],
        worth * trust[at] * stands_for,
    )
