"""Observed positions of a model's landmarks."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.residuals import AbstractResidualTerm, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.pose import orientation, pose_of
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.precision import matmul
from gpjax_mm.rotations import rotate

_SD_SHARE = 0.008  # Of the root of the model's area: about 2 mm on a human long bone.
_FLATTEST_SD = 1e-3  # Of a landmark's largest sd, so that a singular covariance has an inverse.


class LandmarkTerm(AbstractResidualTerm):
    """Offsets from the observations, in their standard deviations.

    Points are relative to the model's centre. A landmark that was not observed has a row of
    zero weight, so that the terms of all targets have the same shapes.
    """

    noise: AbstractNoise
    points: Float[Array, "k 3"]
    basis: Float[Array, "k 3 rank"]
    observed: Float[Array, "k 3"]
    whitening: Float[Array, "k 3 3"]
    weights: Float[Array, " k"]
    handedness: Float[ArrayLike, ""] = 1.0

    @jax.jit
    def offsets(self, params: Params) -> Float[Array, "k 3"]:
        rotation, translation = pose_of(params)
        points = self.points + matmul(self.basis, params["shape"])
        gaps = rotate(orientation(rotation, self.handedness), points) + translation - self.observed
        return jnp.sum(self.whitening * gaps[:, None], axis=2)

    def residuals(self, params: Params) -> Residuals:
        return Residuals(self.offsets(params).ravel(), jnp.repeat(self.weights, 3))


def landmarks(
    model: LowRankGP, observed: Landmarks, *, sd: float | None = None, mirrored: ArrayLike = False
) -> LandmarkTerm:
    """Landmarks seen on a target, matched to the model's by id.

    `sd` serves those that state no covariance; by default it scales with the model.
    """
    known = model.landmarks_covering(observed)
    mean = model.mesh()
    centre, rows = mean.centre(), [known.ids.index(name) for name in observed.ids]
    variance = _SD_SHARE**2 * mean.vertex_areas().sum() if sd is None else sd**2
    stated = observed.covariances.any(axis=(1, 2), keepdims=True)
    variances, axes = np.linalg.eigh(np.where(stated, observed.covariances, variance * np.eye(3)))
    variances = np.maximum(variances, _FLATTEST_SD**2 * variances[:, -1:])

    def spread(values: np.ndarray) -> np.ndarray:
        result = np.zeros((len(known.ids), *values.shape[1:]))
        result[rows] = values
        return result

    points, basis = model.at(known.points)
    whitening = axes.transpose(0, 2, 1) / np.sqrt(variances)[..., None]
    observations = map(spread, (observed.points - centre, whitening, np.ones(len(rows))))
    fields = on_device((points - centre, basis, *observations, 1.0 - 2.0 * mirrored))
    return LandmarkTerm(Normal(), *fields)
