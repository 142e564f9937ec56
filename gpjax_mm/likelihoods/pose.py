"""How the blocks `rotation` and `translation` place a model, and terms on them.

x = R M (point - centre) + centre + translation, where `centre` is the centroid of the model's mean
and M multiplies x by the handedness: 1, or -1 for the mirrored model. A block that the parameters
lack counts as zero.
"""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.residuals import AbstractResidualTerm, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.precision import matmul
from gpjax_mm.rotations import rotate, rotation_matrix, rotation_vector


def pose_of(params: Params) -> tuple[Float[Array, "3"], Float[Array, "3"]]:
    """The rotation vector and the translation."""
    return params.get("rotation", jnp.zeros(3)), params.get("translation", jnp.zeros(3))


def orientation(rotation: Float[Array, "3"], handedness: ArrayLike) -> Float[Array, "3 3"]:
    """The matrix R M."""
    return rotation_matrix(rotation) * jnp.array([handedness, 1, 1])


def posed_vertices(
    model: LowRankGP, params: Params, *, mirrored: ArrayLike = False
) -> Float[Array, "n 3"]:
    """The model's vertices under `params`, in the target's frame. The model is not traced."""
    centre = model.mesh().centre()
    displacement = matmul(model.basis, params["shape"])
    rotation, translation = pose_of(params)
    matrix = orientation(rotation, 1.0 - 2.0 * mirrored)
    return rotate(matrix, displacement + (model.mean - centre)) + (translation + centre)


class UniformRotation(AbstractResidualTerm):
    """Every rotation equally likely: sinc²(angle / 2) as a density of the rotation vector."""

    noise: AbstractNoise = Normal()
    is_prior: ClassVar[bool] = True

    def residuals(self, params: Params) -> Residuals:
        vector, _ = pose_of(params)
        squared = jnp.sum(vector**2)
        small = squared < 0.25
        half = jnp.sqrt(jnp.where(small, 1, squared)) / 2
        # Past a full turn this is NaN, which rejects the move and keeps the density proper.
        exact = -jnp.log(jnp.sin(half) / half) / half**2
        return Residuals(vector * jnp.sqrt(jnp.where(small, 1 / 6 + squared / 720, exact)))


class PoseTerm(AbstractResidualTerm):
    noise: AbstractNoise
    rotation: Float[Array, "3"]
    translation: Float[Array, "3"]
    is_prior: ClassVar[bool] = True

    def residuals(self, params: Params) -> Residuals:
        rotation, translation = pose_of(params)
        between = matmul(rotation_matrix(self.rotation).T, rotation_matrix(rotation))
        return Residuals(
            jnp.concatenate([rotation_vector(between), translation - self.translation])
        )


def pose(
    *,
    rotation_sd: float,
    translation_sd: float,
    rotation: ArrayLike | tuple[float, ...] = (0.0, 0.0, 0.0),
    translation: ArrayLike | tuple[float, ...] = (0.0, 0.0, 0.0),
) -> PoseTerm:
    """A normal prior around a pose that is roughly known; `rotation_sd` is in radians."""
    scales = jnp.repeat(jnp.array([rotation_sd, translation_sd], float), 3)
    return PoseTerm(Normal(scales), jnp.asarray(rotation, float), jnp.asarray(translation, float))
