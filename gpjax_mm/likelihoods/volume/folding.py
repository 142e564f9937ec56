"""A prior against folds."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.volume import Grid
from gpjax_mm.geometry.warp import determinant
from gpjax_mm.inference.terms import AbstractTerm, Params
from gpjax_mm.models.volume import Field, VolumeGP


class Unfolded(AbstractTerm):
    """A cubic cost for each voxel of a grid that shrinks below `least` of its volume."""

    field: Field
    axes: Float[Array, "3 3"]
    least: Scalar
    weight: Scalar
    is_prior: ClassVar[bool] = True

    def __call__(self, params: Params) -> Scalar:
        rows = [
            [_central_difference(u, axis) + row[axis] for axis in range(3)]
            for u, row in zip(self.field(params["shape"]), self.axes, strict=True)
        ]
        shortfall = jnp.maximum(self.least - determinant(rows) / determinant(self.axes), 0)
        return -self.weight * jnp.sum(jax.lax.optimization_barrier(shortfall) ** 3)


def _central_difference(values: Float[Array, "x y z"], axis: int) -> Float[Array, "x-2 y-2 z-2"]:
    ahead, behind = (
        tuple(part if each == axis else slice(1, -1) for each in range(3))
        for part in (slice(2, None), slice(None, -2))
    )
    return (values[ahead] - values[behind]) / 2


def unfolded(model: VolumeGP, grid: Grid, *, least: float = 0.8, weight: float = 2e6) -> Unfolded:
    """`weight` multiplies the mean over the grid of the Jacobian's cubed shortfall."""
    parts = (model.on(grid), grid.affine[:3, :3], least, weight / np.prod(grid.shape))
    return Unfolded(*on_device(parts))
