"""The moving image as a function of the parameters."""

from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.interpolation import trilinear
from gpjax_mm.geometry.volume import Affine, Grid, Volume
from gpjax_mm.inference.terms import Params
from gpjax_mm.models.volume import VolumeGP


class Warped(eqx.Module):
    """moving(affine(x + u(x))) at each voxel x of a grid.

    The two matrices give the moving image's indices from the grid's, and from a displacement.
    """

    field: Callable[[Array], list[Array]]
    image: Float[Array, "p q r"]
    by_index: Float[Array, "3 4"]
    by_displacement: Float[Array, "3 3"]

    def at(self, displacement: Sequence[Array]) -> Float[Array, "x y z"]:
        voxels = jnp.indices(displacement[0].shape, float, sparse=True)
        indices = [
            _combined(first, voxels) + first[3] + _combined(second, displacement)
            for first, second in zip(self.by_index, self.by_displacement, strict=True)
        ]
        return trilinear(self.image, indices)

    def __call__(self, params: Params) -> Float[Array, "x y z"]:
        return self.at(self.field(params["shape"]))

    def with_slopes(self, params: Params) -> tuple[Float[Array, "x y z"], list[Array]]:
        """The values, and their derivatives by each component of the voxel's displacement."""
        values, pull_back = jax.vjp(self.at, self.field(params["shape"]))
        return values, pull_back(jnp.ones_like(values))[0]


def _combined(row: Array, arrays: Sequence[Any]) -> Array:
    return row[0] * arrays[0] + row[1] * arrays[1] + row[2] * arrays[2]


def warped(model: VolumeGP, grid: Grid, moving: Volume, affine: Affine | None = None) -> Warped:
    """`affine` takes the fixed image's world to the moving one's, after the displacement."""
    to_index = np.linalg.solve(moving.affine, np.eye(4) if affine is None else affine)
    image = np.asarray(moving.values, np.float32)
    return Warped(
        *on_device((model.on(grid), image, (to_index @ grid.affine)[:3], to_index[:3, :3]))
    )
