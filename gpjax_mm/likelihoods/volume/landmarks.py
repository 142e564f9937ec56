"""Points that are known to correspond."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.arrays import on_device, padded
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.volume import Affine, transformed
from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.residuals import AbstractResidualTerm, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.models.volume import PointField, VolumeGP

_ROWS = 16  # Counts are padded to multiples of this, so that few programs serve them all.


class LandmarkPairs(AbstractResidualTerm):
    """Offsets of the displaced fixed landmarks from the moving ones, in standard deviations."""

    noise: AbstractNoise
    field: PointField
    wanted: Float[Array, "k 3"]
    whitening: Float[Array, "k 3 3"]

    def _whitened(self, offsets: Float[Array, "k 3"]) -> Float[Array, " 3*k"]:
        return jnp.sum(self.whitening * offsets[:, None], axis=2).ravel()

    def residuals(self, params: Params) -> Residuals:
        return Residuals(self._whitened(self.field(params["shape"]) - self.wanted))

    def change(self, step: Params) -> Float[Array, " 3*k"]:
        """What a step adds to the residuals."""
        return self._whitened(self.field(step["shape"]))


def matched(fixed: Landmarks, moving: Landmarks) -> tuple[Landmarks, Landmarks]:
    """Those that both sets have, in the same order."""
    if not (ids := [name for name in fixed.ids if name in moving.ids]):
        raise InputError("the fixed and the moving landmarks have no id in common")
    return fixed.select(ids), moving.select(ids)


def landmark_pairs(
    model: VolumeGP, fixed: Landmarks, moving: Landmarks, *, sd: float, affine: Affine | None = None
) -> LandmarkPairs:
    """Landmarks in RAS, matched by id. `sd` serves the pairs that state no covariance."""
    fixed, moving = matched(fixed, moving)
    back = np.linalg.inv(np.eye(4) if affine is None else affine)
    stated = fixed.covariances + back[:3, :3] @ moving.covariances @ back[:3, :3].T
    floor = np.where(stated.any(axis=(1, 2), keepdims=True), 1e-4, 1) * sd**2 * np.eye(3)
    whitening = np.linalg.inv(np.linalg.cholesky(stated + floor))
    parts = (fixed.points, transformed(back, moving.points) - fixed.points, whitening)
    points, wanted, whitening = (padded(part, -(-len(part) // _ROWS) * _ROWS) for part in parts)
    return LandmarkPairs(*on_device((Normal(), model.at(points), wanted, whitening)))
