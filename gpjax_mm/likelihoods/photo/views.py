"""How parameters place a face before a camera. A view is a callable `params -> Camera`."""

import math
from collections.abc import Callable
from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.residuals import AbstractResidualTerm, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.rendering.camera import Camera
from gpjax_mm.rendering.render import unit
from gpjax_mm.rotations import rotate, rotation_matrix

View = Callable[[Params], Camera]

USUAL_DISTANCE = math.log(13.0)  # In eye distances: about 1.2 m.
_DISTANCE_SD, _YAW_SD, _PITCH_SD, _ROLL_SD = 1.0, 0.8, 0.3, 0.7


class FreeView(eqx.Module):
    """An unknown camera, in blocks that each change one thing in the picture.

    `position` is the pixel of the face's origin, `scale` the log of pixels per unit there, and
    `distance` the log of its depth, so that it changes the perspective alone. `rotation` is a
    rotation vector against the line of sight.
    """

    principal: Float[Array, "2"]

    def __call__(self, params: Params) -> Camera:
        depth = jnp.exp(params["distance"][0])
        focal = jnp.exp(params["scale"][0]) * depth
        x, y = (params["position"] - self.principal) / focal
        ray = jnp.stack([x, -y, -jnp.ones_like(x)])
        a, b, c = -unit(ray)
        # The shortest turn that takes z to the way back along the ray.
        sight = jnp.array(
            [
                [1 - a * a / (1 + c), -a * b / (1 + c), a],
                [-a * b / (1 + c), 1 - b * b / (1 + c), b],
                [-a, -b, c],
            ]
        )
        rotation = rotate(sight, rotation_matrix(params["rotation"]).T).T
        return Camera(rotation, depth * ray, focal, self.principal)


class CalibratedView(eqx.Module):
    """A known camera. The blocks `rotation` and `translation` place the face in its world."""

    camera: Camera

    def __call__(self, params: Params) -> Camera:
        rotation = rotate(self.camera.rotation, rotation_matrix(params["rotation"]).T).T
        translation = self.camera.to_eye(params["translation"])
        return self.camera._replace(rotation=rotation, translation=translation)


class ViewPrior(AbstractResidualTerm):
    """Of a `FreeView`: log-normal focal length and distance, and a face that tends to look on."""

    log_focal: Scalar
    focal_sd: Scalar
    noise: AbstractNoise = Normal()
    is_prior: ClassVar[bool] = True

    def residuals(self, params: Params) -> Residuals:
        distance, turn = params["distance"], rotation_matrix(params["rotation"])
        x, y, z = turn[2]  # The way to the camera, as the face sees it.
        parts = [
            (distance - USUAL_DISTANCE) / _DISTANCE_SD,
            (distance + params["scale"] - self.log_focal) / self.focal_sd,
            jnp.stack([x / _YAW_SD, y / _PITCH_SD, (z - 1) / _YAW_SD]),
            jnp.stack([turn[0, 1], turn[1, 1] - 1]) / _ROLL_SD,
        ]
        return Residuals(jnp.concatenate(parts))
