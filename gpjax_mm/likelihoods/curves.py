"""Observed curves on a model's surface, in space or as contours in a picture (thesis 4.2)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.residuals import AbstractResidualTerm, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.pose import orientation, pose_of
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.precision import matmul
from gpjax_mm.rotations import rotate

_POINTS = 64


class CurveTerm(AbstractResidualTerm):
    """Distances between a curve of the model and an observed one, each way.

    Which point belongs to which is left open. `camera` takes the model's centred frame to the
    observation's homogeneous coordinates.
    """

    noise: AbstractNoise
    points: Float[Array, "points 3"]
    basis: Float[Array, "points 3 rank"]
    observed: Float[Array, "points dim"]
    camera: Float[Array, "dim+1 4"]
    observations: Float[ArrayLike, ""]
    handedness: Float[ArrayLike, ""]

    def residuals(self, params: Params) -> Residuals:
        rotation, translation = pose_of(params)
        points = self.points + matmul(self.basis, params["shape"])
        points = rotate(orientation(rotation, self.handedness), points) + translation
        seen = matmul(points, self.camera[:, :3].T) + self.camera[:, 3]
        seen = seen[:, :-1] / seen[:, -1:]
        values = jnp.concatenate([_distances(seen, self.observed), _distances(self.observed, seen)])
        return Residuals(values, jnp.full(len(values), self.observations / len(values)))


def _distances(points: Float[Array, "q dim"], line: Float[Array, "p dim"]) -> Float[Array, " q"]:
    """To a polyline. Holding the match fixed leaves the gradient of their squares exact."""
    starts, steps = line[:-1], jnp.diff(line, axis=0)
    offsets = points[:, None] - starts
    shares = jnp.clip(jnp.sum(offsets * steps, axis=2) / (jnp.sum(steps**2, axis=1) + 1e-30), 0, 1)
    gaps = offsets - jax.lax.stop_gradient(shares)[..., None] * steps
    gaps = gaps[jnp.arange(len(points)), jnp.argmin(jnp.sum(gaps**2, axis=2), axis=1)]
    return jnp.sqrt(jnp.sum(gaps**2, axis=1) + 1e-30)


def _evenly_spaced(line: ArrayLike, dim: int, name: str) -> Float[np.ndarray, "points dim"]:
    points = np.asarray(line, float)
    if points.ndim != 2 or points.shape[1] != dim or not np.isfinite(points).all():
        raise InputError(f"{name} must be finite and of shape (points, {dim}), not {points.shape}")
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]
    if not along[-1]:
        raise InputError(f"{name} has no length")
    places = np.linspace(0, along[-1], _POINTS)
    return np.column_stack([np.interp(places, along, column) for column in points.T])


def curve(
    model: LowRankGP,
    on_reference: ArrayLike,
    observed: ArrayLike,
    *,
    noise: AbstractNoise | None = None,
    projection: ArrayLike | None = None,
    observations: float = 5.0,
    mirrored: ArrayLike = False,
) -> CurveTerm:
    """One curve as two polylines, in either direction. A closed one repeats its first point.

    With the 3 × 4 `projection` of a calibrated camera, `observed` is a contour in its pixels. The
    noise is Normal(1) in the observation's units unless given. The whole curve counts as
    `observations` independent distances, however many points describe it.
    """
    camera = np.eye(4) if projection is None else np.array(projection, float)
    if projection is not None and camera.shape != (3, 4):
        raise InputError(f"a projection is a 3 × 4 matrix, not one of shape {camera.shape}")
    seen = _evenly_spaced(observed, len(camera) - 1, "the observed curve")
    points, basis = model.at(_evenly_spaced(on_reference, 3, "the reference's curve"))
    centre = model.mesh().centre()
    camera[:, 3] += camera[:, :3] @ centre
    fields = points - centre, basis, seen, camera, observations, 1.0 - 2.0 * mirrored
    return CurveTerm(Normal() if noise is None else noise, *on_device(fields))
