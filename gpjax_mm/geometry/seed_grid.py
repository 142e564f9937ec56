"""A lookup from any point in space to a triangle near it."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int
from scipy.ndimage import distance_transform_edt

from gpjax_mm.geometry.arrays import on_device, padded
from gpjax_mm.geometry.sampling import SurfaceSamples, principal_axes
from gpjax_mm.geometry.walk import rows_of
from gpjax_mm.rotations import rotate

_MARGIN = 0.08  # Of the longest side. It also gives a flat surface a box with a volume.
_REACH = 1.2  # In cells.
_AROUND = np.indices((3, 3, 3), np.int32).reshape(3, -1).T - 1
_EMPTY = np.iinfo(np.int64).max


class Search(NamedTuple):
    """Where walks start. By default only at each query's own cell, which is quick and rough.

    `normals` of the queries add the cells before and behind, as a thin wall has a close triangle
    on each side. `anchors`, given triangles, take their place. `thorough` tries all cells around.
    A triangle that faces away from the query's normal counts as `detour` further off (thesis 6.1).
    """

    normals: Float[Array, "q 3"] | None = None
    anchors: Int[Array, " q"] | None = None
    thorough: bool = False
    detour: Float[ArrayLike, ""] = 0.0

    @property
    def facing(self) -> Float[Array, "q 3"] | None:
        return None if self.normals is None else self.normals * self.detour

    @property
    def is_rough(self) -> bool:
        return self.normals is None and not self.thorough


class SeedGrid(eqx.Module):
    """Cubic cells along a surface's principal axes, each naming a triangle near its centre."""

    to_cells: Float[Array, "3 3"]
    origin: Float[Array, "3"]
    shape: Int[Array, "3"]
    cell_size: Float[Array, ""]
    triangle: Int[Array, " cells"]

    @jax.jit
    def __call__(self, points: Float[Array, "*batch 3"]) -> Int[Array, "*batch"]:
        along = rotate(self.to_cells, points) - self.origin
        index = jnp.clip(along.astype(jnp.int32), 0, self.shape - 1)
        cell = (index[..., 0] * self.shape[1] + index[..., 1]) * self.shape[2] + index[..., 2]
        return rows_of(self.triangle, cell)

    def seeds(self, points: Float[Array, "q 3"], search: Search) -> Int[Array, "seeds q"]:
        reach = _REACH * self.cell_size
        if search.normals is None or search.thorough:
            return self(points + reach * _AROUND[:, None] if search.thorough else points[None])
        if search.anchors is not None:
            return jnp.stack([search.anchors, self(points)])
        offsets = reach * search.normals
        return self(jnp.stack([points, points + offsets, points - offsets]))


def seed_grid(samples: SurfaceSamples, cells: int) -> SeedGrid:
    """Build the grid from samples of the surface, a few for each cell that it crosses."""
    axes = principal_axes(samples.points)
    points, normals = (np.float32(axes.T @ rows.T) for rows in (samples.points, samples.normals))
    low, high = np.float64(points.min(axis=1)), np.float64(points.max(axis=1))
    sides = high - low + _MARGIN * (high - low).max()
    cell_size = (sides.prod() / cells) ** (1 / 3)
    shape = np.floor(sides / cell_size).astype(np.int32)
    origin = ((low + high) / 2 / cell_size - shape / 2).astype(np.float32)
    points = points / np.float32(cell_size) - origin[:, None]

    # Each sample bids for its own cell and those on both sides, with its distance in the high bits.
    bids = np.full(shape.prod(), _EMPTY)
    for side in (-1, 0, 1):
        cell = np.clip(np.floor(points + side * normals), 0, np.float32(shape[:, None] - 1))
        squared = np.sum((cell + 0.5 - points) ** 2, axis=0)
        flat = np.ravel_multi_index(tuple(cell.astype(np.intp)), shape)
        np.minimum.at(bids, flat, (squared * 1024).astype(np.int64) << 32 | samples.triangle)
    empty = (bids == _EMPTY).reshape(shape)
    filled_from = distance_transform_edt(empty, return_distances=False, return_indices=True)
    triangle = bids.astype(np.int32)[np.ravel_multi_index(tuple(np.asarray(filled_from)), shape)]
    fields = (axes.T / cell_size, origin, shape, cell_size, padded(triangle.ravel(), cells))
    return SeedGrid(*on_device(fields))
