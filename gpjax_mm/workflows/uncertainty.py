"""From a covariance of the parameters to that of points on the placed model."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.likelihoods.pose import orientation
from gpjax_mm.models.memory import row_blocks
from gpjax_mm.workflows.fit import Mode
from gpjax_mm.workflows.results import Draws


class PlacedPoints(NamedTuple):
    points: Float[np.ndarray, "n 3"]
    covariances: Float[np.ndarray, "n 3 3"]


def covariance_root(draws: Draws) -> Float[np.ndarray, "size size"]:
    """A square root of the draws' covariance, over the sorted blocks."""
    flat = np.concatenate([draws.blocks[name] for name in sorted(draws.blocks)], axis=2)
    flat = np.float64(flat).reshape(-1, flat.shape[2])
    return np.transpose(np.linalg.qr(flat - flat.mean(axis=0), mode="r")) / np.sqrt(len(flat) - 1)


@jax.jit
def _orientation_and_slope(rotation: Array, handedness: Array) -> tuple[Array, Array]:
    return orientation(rotation, handedness), jax.jacfwd(orientation)(rotation, handedness)


def place(
    centred_mean: Float[np.ndarray, "n 3"],
    basis: Float[np.ndarray, "n 3 rank"],
    mode: Mode,
    root: Float[np.ndarray, "size columns"],
) -> PlacedPoints:
    """The points at the mode, with covariances to first order in the rotation."""
    params, handedness = mode.params, mode.handedness
    matrix, slope = jax.device_get(_orientation_and_slope(params["rotation"], handedness))
    rotation_root, shape_root, translation_root = np.split(np.float32(root), [3, -3])
    rows = basis.reshape(-1, basis.shape[2])
    points = centred_mean + (rows @ np.asarray(params["shape"])).reshape(-1, 3)
    # In the model's frame a change of pose is an affine map of the point.
    turn = np.einsum("ia,ijk,kc->jac", matrix, slope, rotation_root)
    affine = np.concatenate([turn, (matrix.T @ translation_root)[None]]).reshape(4, -1)
    homogeneous = np.column_stack([points, np.ones(len(points))]).astype(np.float32)
    covariances = np.empty((len(points), 3, 3))
    for block in row_blocks(len(points), 3 * root.shape[1]):
        spread = basis[block].reshape(-1, len(shape_root)) @ shape_root
        spread = spread.reshape(-1, 3, root.shape[1])
        spread += (homogeneous[block] @ affine).reshape(spread.shape)
        covariances[block] = np.einsum("nic,njc->nij", spread, spread)
    placed = points @ np.float64(matrix).T + np.asarray(params["translation"])
    return PlacedPoints(placed, matrix @ covariances @ matrix.T)
