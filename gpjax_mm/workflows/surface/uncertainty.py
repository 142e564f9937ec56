"""From a covariance of the parameters to that of points on the placed model."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.likelihoods.pose import orientation
from gpjax_mm.models.memory import row_blocks
from gpjax_mm.workflows.results import Draws
from gpjax_mm.workflows.surface.measurement import Carried
from gpjax_mm.workflows.surface.mode import Mode


class Component(NamedTuple):
    """One mode of a posterior, with its share and a root of its covariance by the sorted blocks."""

    mode: Mode
    share: float
    root: Float[np.ndarray, "size columns"]


def covariance_root(draws: Draws) -> Float[np.ndarray, "size size"]:
    """A square root of the draws' covariance, over the sorted blocks."""
    flat = np.concatenate([draws.blocks[name] for name in sorted(draws.blocks)], axis=2)
    flat = np.float64(flat).reshape(-1, flat.shape[2])
    return np.transpose(np.linalg.qr(flat - flat.mean(axis=0), mode="r")) / np.sqrt(len(flat) - 1)


def covariances_of(carried: Carried, components: Sequence[Component]) -> Float[np.ndarray, "n 3 3"]:
    """About the first mode, so that the ways to the others count too."""
    total, first = np.zeros((len(carried.mean), 3, 3)), None
    for mode, share, root in components:
        points = carried.placed(mode.params, float(mode.handedness))
        first = points if first is None else first
        way = (points - first)[..., None]
        total += share * (_within(points, carried.basis, mode, root) + way @ way.mT)
    return total


@jax.jit
def _orientation_and_slope(rotation: Array, handedness: Array) -> tuple[Array, Array]:
    return orientation(rotation, handedness), jax.jacfwd(orientation)(rotation, handedness)


def _within(
    placed: Float[np.ndarray, "n 3"],
    basis: Float[np.ndarray, "n 3 rank"],
    mode: Mode,
    root: Float[np.ndarray, "size columns"],
) -> Float[np.ndarray, "n 3 3"]:
    """To first order in the rotation."""
    params, rank = mode.params, basis.shape[2]
    matrix, slope = jax.device_get(_orientation_and_slope(params["rotation"], mode.handedness))
    rotation_root, shape_root, translation_root = np.split(np.float32(root[-rank - 6 :]), [3, -3])
    points = (placed - np.asarray(params["translation"])) @ matrix
    # In the model's frame a change of pose is an affine map of the point.
    turn = np.einsum("ia,ijk,kc->jac", matrix, slope, rotation_root)
    affine = np.concatenate([turn, (matrix.T @ translation_root)[None]]).reshape(4, -1)
    homogeneous = np.column_stack([points, np.ones(len(points))]).astype(np.float32)
    covariances = np.empty((len(points), 3, 3))
    for block in row_blocks(len(points), 3 * root.shape[1]):
        spread = (basis[block].reshape(-1, rank) @ shape_root).reshape(-1, 3, root.shape[1])
        spread += (homogeneous[block] @ affine).reshape(spread.shape)
        covariances[block] = np.vecdot(spread[:, :, None], spread[:, None])
    return matrix @ covariances @ matrix.T
