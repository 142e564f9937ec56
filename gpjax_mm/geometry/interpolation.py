"""Reading a volume between its voxels."""

from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped
from scipy import ndimage
from scipy.interpolate import make_interp_spline

from gpjax_mm.geometry.volume import Grid, Volume
from gpjax_mm.precision import full_precision

Interpolation = Literal["linear", "nearest"]


def along_axes(matrices: Sequence[Any], values: Any) -> Any:
    """One matrix applied along each axis of a volume, in NumPy or JAX, without any transposing."""
    (first, second, third), (x, y, z) = matrices, values.shape
    with jax.default_matmul_precision(full_precision()):
        values = (values.reshape(-1, z) @ third.T).reshape(x, y, -1)
        xp = np if isinstance(values, np.ndarray) else jnp
        values = xp.broadcast_to(second, (x, *second.shape)) @ values
        return (first @ values.reshape(x, -1)).reshape(len(first), len(second), len(third))


def linear_weights(positions: Float[np.ndarray, " m"], count: int) -> Float[np.ndarray, "m count"]:
    """Linear interpolation as a matrix. The end values continue beyond the ends."""
    gaps = np.clip(positions, 0, count - 1)[:, None] - np.arange(count)
    return np.maximum(1 - np.abs(gaps), 0).astype(np.float32)


def resampled(volume: Volume, grid: Grid, blur: float = 0.4) -> Volume:
    """On a grid with the same axes. Where that is coarser, blurred by `blur` of its voxels."""
    matrices = []
    for positions, count in zip(grid.along(volume.grid), volume.grid.shape, strict=True):
        sd = blur * np.sqrt(max((positions[1] - positions[0]) ** 2 - 1, 0))
        smoothing = ndimage.gaussian_filter1d(np.eye(count), sd + 1e-3, axis=0, mode="nearest")
        spline = make_interp_spline(np.arange(count), smoothing, min(3, count - 1))
        # A spline's tails would underflow in float32, which is very slow.
        matrices.append(spline(np.clip(positions, 0, count - 1)).round(6).astype(np.float32))
    return Volume(along_axes(matrices, np.asarray(volume.values, np.float32)), grid.affine)


def trilinear(image: Float[Array, "x y z"], indices: Sequence[Array]) -> Float[Array, "..."]:
    """The image at three arrays of fractional indices. Its faces continue outwards.

    It is differentiable by the indices, not by the image.
    """
    return _trilinear(jax.lax.stop_gradient(image), tuple(indices))


@jax.custom_jvp
def _trilinear(image: Array, indices: tuple[Array, ...]) -> Array:
    return _value_and_slopes(image, indices)[0]


@_trilinear.defjvp
def _trilinear_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    # Without the barriers, XLA repeats the gathers and the blending for each use of a result.
    value, (a, b, c) = jax.lax.optimization_barrier(_value_and_slopes(*primals))
    return value, a * tangents[1][0] + b * tangents[1][1] + c * tangents[1][2]


def _value_and_slopes(image: Array, indices: Sequence[Array]) -> tuple[Array, list[Array]]:
    _, rows, columns = image.shape
    indices = jax.lax.optimization_barrier(indices)
    # Unlike `clip`, this also keeps a NaN inside the image.
    inside = [
        jnp.where(at > 0, jnp.where(at < last, at, last), 0)
        for at, last in zip(indices, np.array(image.shape, np.float32) - 1.001, strict=True)
    ]
    i, j, k = cell = [jnp.floor(at) for at in inside]
    first = (i * rows + j).astype(jnp.int32) * columns + k.astype(jnp.int32)
    first, flat = jax.lax.optimization_barrier(first), image.ravel()
    corners = jax.lax.optimization_barrier(
        [
            flat.at[first + (a * rows + b) * columns + c].get(
                mode="promise_in_bounds", wrap_negative_indices=False
            )
            for a, b, c in np.ndindex(2, 2, 2)
        ]
    )

    def blend(slope_axis: int | None) -> Array:
        values = corners
        for axis in (2, 1, 0):
            share, pairs = inside[axis] - cell[axis], zip(values[::2], values[1::2], strict=True)
            values = [b - a if axis == slope_axis else a + share * (b - a) for a, b in pairs]
        return values[0]

    return blend(None), [jnp.where(inside[a] == indices[a], blend(a), 0) for a in range(3)]


def values_at(
    values: Shaped[np.ndarray, "x y z"],
    indices: Float[np.ndarray, "3 *batch"],
    interpolation: Interpolation,
) -> Shaped[np.ndarray, "*batch"]:
    """As ITK resamples: an image reaches half a voxel past its last centres, and is zero beyond."""
    flat, inside = np.zeros(indices.shape[1:], np.int32), np.ones(indices.shape[1:], bool)
    for at, count in zip(indices, values.shape, strict=True):
        nearest = np.floor(at + 0.5).astype(np.int32)
        inside &= (nearest >= 0) & (nearest < count)
        flat = flat * count + nearest
    if interpolation == "nearest":
        found = np.take(values, flat, mode="clip")
    else:
        found = ndimage.map_coordinates(values, indices, np.float32, order=1, mode="nearest")
    found[~inside] = 0
    return found
