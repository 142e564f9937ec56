"""The pinhole camera, by Scalismo's conventions."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from gpjax_mm.rotations import rotate


class Camera(NamedTuple):
    """eye = rotation @ point + translation. It looks along -z with y up; `focal` is in pixels.

    Pixels count from the top left corner with y down, and the first one's centre is (0.5, 0.5).
    """

    rotation: Float[Array, "3 3"]
    translation: Float[Array, "3"]
    focal: Float[Array, "#2"]
    principal: Float[Array, "2"]

    def to_eye(self, points: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3"]:
        return rotate(self.rotation, points) + self.translation

    def homogeneous(self, points: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3"]:
        """The pixel's coordinates times the depth, and the depth."""
        eye = self.to_eye(points)
        across, down = jnp.broadcast_to(self.focal, 2)
        x, y, depth = across * eye[..., 0], -down * eye[..., 1], -eye[..., 2]
        return jnp.stack([x + self.principal[0] * depth, y + self.principal[1] * depth, depth], -1)

    def project(self, points: Float[Array, "*batch 3"]) -> Float[Array, "*batch 2"]:
        eye = self.to_eye(points)
        return self.principal + self.focal * eye[..., :2] / eye[..., 2:] * jnp.array([-1, 1])

    def cropped(self, origin: Float[Array, "2"], step: Scalar) -> "Camera":
        """The camera of a picture that starts at `origin` and whose pixels are `step` wide."""
        return self._replace(focal=self.focal / step, principal=(self.principal - origin) / step)
