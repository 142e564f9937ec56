"""Which triangle each pixel sees: a z-buffer for triangles of any size.

Each triangle's bounding box is cut into tiles, and a loop takes the tiles in batches, so the work
follows the area that is covered. The tests are homogeneous, which makes them perspective-correct
and spares clipping: a triangle may reach behind the camera.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

_BATCH = 4096
_SLACK = 1e-5  # Rounding must not open a crack between two triangles.
Size = tuple[int, int]


def corner_weights(
    corners: Float[Array, "*batch 9"], u: Float[Array, "..."], v: Float[Array, "..."]
) -> tuple[list[Array], Array, Array]:
    """Where the ray of a pixel meets a triangle's plane, given three homogeneous corners.

    Returns the barycentric weights, the depth, and a number that is positive for a front face.
    """
    x = [corners[..., 3 * k] - u * corners[..., 3 * k + 2] for k in range(3)]
    y = [corners[..., 3 * k + 1] - v * corners[..., 3 * k + 2] for k in range(3)]
    areas = [x[k - 1] * y[k - 2] - x[k - 2] * y[k - 1] for k in range(3)]
    total = areas[0] + areas[1] + areas[2]
    inverse = (total != 0) / jnp.where(total != 0, total, 1)
    a, b, c = (area * inverse for area in areas)
    return [a, b, c], a * corners[..., 2] + b * corners[..., 5] + c * corners[..., 8], total


def rasterise(
    homogeneous: Float[Array, "n 3"], triangles: Int[Array, "m 3"], size: Size
) -> tuple[Int[Array, "height width"], Float[Array, "height width"]]:
    """The nearest triangle at each pixel's centre and its depth; -1 and infinity for none."""
    height, width = size
    corners = jax.lax.stop_gradient(homogeneous)[triangles].reshape(-1, 9)
    tile = 2 if height * width < 24 * len(triangles) else 4
    left, columns = _tiles_along(corners, 0, width, tile)
    top, rows = _tiles_along(corners, 1, height, tile)
    counts = columns * rows
    ends = jnp.cumsum(counts)
    boxes = jnp.stack([left, top, jnp.maximum(columns, 1), ends - counts], axis=1)
    down, across = np.indices((tile, tile), np.int32).reshape(2, -1, 1)
    nowhere = height * width

    def draw(batch: Array, buffers: tuple[Array, Array]) -> tuple[Array, Array]:
        items = (batch * _BATCH + jnp.arange(_BATCH)).astype(boxes.dtype)
        owner = jnp.minimum(jnp.searchsorted(ends, items, side="right"), len(ends) - 1)
        own, box = jax.lax.optimization_barrier((corners[owner], boxes[owner]))
        row, column = jax.lax.div(items - box[:, 3], box[:, 2]), items - box[:, 3]
        u = box[:, 0] + tile * (column - row * box[:, 2]) + across
        v = box[:, 1] + tile * row + down
        (a, b, c), depth, _ = corner_weights(own, u + 0.5, v + 0.5)
        hit = (jnp.minimum(jnp.minimum(a, b), c) >= -_SLACK) & (depth > 0)
        hit &= (items < ends[-1]) & (u < width) & (v < height)
        pixel, depth = jax.lax.optimization_barrier((jnp.where(hit, v * width + u, nowhere), depth))
        nearest = buffers[1].at[pixel].min(depth)
        won = jnp.where(depth == nearest[pixel], pixel, nowhere)
        return buffers[0].at[won].set(jnp.broadcast_to(owner, won.shape)), nearest

    empty = jnp.full(nowhere + 1, -1, jnp.int32), jnp.full(nowhere + 1, jnp.inf, corners.dtype)
    seen, depth = jax.lax.fori_loop(0, (ends[-1] + _BATCH - 1) // _BATCH, draw, empty)
    return seen[:-1].reshape(size), depth[:-1].reshape(size)


def _tiles_along(
    corners: Float[Array, "m 9"], axis: int, length: int, tile: int
) -> tuple[Int[Array, " m"], Int[Array, " m"]]:
    """The first pixel that each triangle may cover along an axis, and its number of tiles."""
    a, b, c = (corners[:, 3 * k + axis] / corners[:, 3 * k + 2] for k in range(3))
    ahead = [corners[:, 3 * k + 2] > 0 for k in range(3)]
    whole, some = ahead[0] & ahead[1] & ahead[2], ahead[0] | ahead[1] | ahead[2]
    low = jnp.where(whole, jnp.ceil(jnp.minimum(jnp.minimum(a, b), c) - 0.501), 0)
    high = jnp.where(whole, jnp.floor(jnp.maximum(jnp.maximum(a, b), c) + 0.501), length * some)
    first, end = (jnp.clip(edge, 0, length).astype(jnp.int32) for edge in (low, high))
    return first, jnp.maximum(end - first + tile - 1, 0) // tile
