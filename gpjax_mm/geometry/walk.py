"""The closest point on a triangle mesh, by a walk from a nearby triangle. Pure JAX.

Vectors are tuples of three coordinate arrays here, because XLA vectorises arithmetic on those and
not reductions over an axis of length three. The formulas are jitted so that each is traced once.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

_Vector = tuple[Array, ...]
_TINY = 1e-36


class Match(NamedTuple):
    """A closest point: `query = point + distance * direction`, up to the sign of `direction`."""

    triangle: Int[Array, " q"]
    weights: Float[Array, "q 3"]
    point: Float[Array, "q 3"]
    direction: Float[Array, "q 3"]
    distance: Float[Array, " q"]


def rows_of(table: Array, index: Int[Array, "*batch"]) -> Array:
    """`table[index]` for indices known to be valid, which spares every element a check."""
    batch = index.ndim
    axes = jax.lax.GatherDimensionNumbers(tuple(range(batch, batch + table.ndim - 1)), (0,), (0,))
    sizes = (1, *table.shape[1:])
    return jax.lax.gather(table, index[..., None], axes, sizes, mode="promise_in_bounds")


def _columns(rows: Array, start: int = 0) -> _Vector:
    return tuple(jax.lax.index_in_dim(rows, start + k, -1, keepdims=False) for k in range(3))


def _minus(u: _Vector, v: _Vector) -> _Vector:
    return tuple(x - y for x, y in zip(u, v, strict=True))


def _dot(u: _Vector, v: _Vector) -> Array:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


def _cross(u: _Vector, v: _Vector) -> _Vector:
    return (u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0])


class _View(NamedTuple):
    """A triangle as seen from a query. `weights`, of the projection, sum to `normal`'s square."""

    to_query: _Vector
    ab: _Vector
    ac: _Vector
    normal: _Vector
    weights: _Vector


def _view(corners: Float[Array, "*batch 9"], queries: Float[Array, "*#batch 3"]) -> _View:
    a = _columns(corners)
    to_query, ab, ac = (
        _minus(point, a)
        for point in (_columns(queries), _columns(corners, 3), _columns(corners, 6))
    )
    normal = _cross(ab, ac)
    turned = _cross(to_query, normal)
    of_b, of_c = -_dot(ac, turned), _dot(ab, turned)
    return _View(to_query, ab, ac, normal, (_dot(normal, normal) - of_b - of_c, of_b, of_c))


def _is_inside(view: _View) -> Array:
    return jnp.minimum(jnp.minimum(view.weights[0], view.weights[1]), view.weights[2]) > 0


def _edges(view: _View) -> list[tuple[Array, Array]]:
    """For ab, ac and bc: how far along it the nearest point lies, and its squared distance."""

    def nearest(to_query: _Vector, edge: _Vector) -> tuple[Array, Array]:
        length, along = _dot(edge, edge) + _TINY, _dot(to_query, edge)
        share = jnp.clip(along / length, 0, 1)
        gap = tuple(x - share * e for x, e in zip(to_query, edge, strict=True))
        return share, _dot(gap, gap)

    from_b = nearest(_minus(view.to_query, view.ab), _minus(view.ac, view.ab))
    return [nearest(view.to_query, view.ab), nearest(view.to_query, view.ac), from_b]


@jax.jit
def _next_triangle(
    corners: Array, across: Array, queries: Array, previous: Array, current: Array
) -> Array:
    """Cross the edge that the query lies furthest beyond, but never straight back."""
    weights = _view(corners, queries).weights
    best, lowest = current, jnp.zeros_like(weights[0])
    for weight, neighbour in zip(weights, _columns(across), strict=True):
        better = (weight < lowest) & (neighbour != previous) & (neighbour != current)
        best, lowest = (
            jax.lax.select(better, neighbour, best),
            jax.lax.select(better, weight, lowest),
        )
    return best


@jax.jit
def _squared_distance(corners: Array, queries: Array, facing: Array | None) -> Array:
    view = _view(corners, queries)
    (_, ab), (_, ac), (_, bc) = _edges(view)
    total = _dot(view.normal, view.normal)
    to_plane = _dot(view.to_query, view.normal) ** 2 / total
    squared = jax.lax.select(_is_inside(view), to_plane, jnp.minimum(jnp.minimum(ab, ac), bc))
    if facing is None:
        return squared
    return squared + jnp.minimum(_dot(_columns(facing), view.normal), 0) ** 2 / (total + _TINY)


@jax.jit
def _match(triangle: Array, corners: Float[Array, "q 9"], queries: Float[Array, "q 3"]) -> Match:
    view = _view(corners, queries)
    (on_ab, ab), (on_ac, ac), (on_bc, bc) = _edges(view)
    inside, total = _is_inside(view), _dot(view.normal, view.normal)
    is_ab, is_ac = (ab <= ac) & (ab <= bc), ac <= bc
    of_b = jnp.where(is_ab, on_ab, jnp.where(is_ac, 0, 1 - on_bc))
    of_c = jnp.where(is_ab, 0, jnp.where(is_ac, on_ac, on_bc))
    of_b = jnp.where(inside, view.weights[1] / total, of_b)[:, None]
    of_c = jnp.where(inside, view.weights[2] / total, of_c)[:, None]
    of_b, of_c, inside = jax.lax.optimization_barrier((of_b, of_c, inside))

    a, b, c = jnp.split(corners, 3, axis=1)
    gap = (queries - a) - of_b * (b - a) - of_c * (c - a)
    squared = _dot(_columns(gap), _columns(gap))
    # On the surface the gap is rounding noise, and only the normal gives a direction.
    use_normal = inside | (squared**2 < 1e-12 * total)
    direction = jnp.where(use_normal[:, None], jnp.stack(view.normal, axis=1), gap)
    direction *= jax.lax.rsqrt(jnp.where(use_normal, total, squared) + _TINY)[:, None]
    weights = jnp.concatenate([1 - of_b - of_c, of_b, of_c], axis=1)
    return Match(triangle, weights, queries - gap, direction, jnp.sqrt(squared))


def walk(
    corners: Float[Array, "m 9"],
    neighbours: Int[Array, "m 3"],
    seeds: Int[Array, "seeds q"],
    queries: Float[Array, "q 3"],
    steps: int,
    facing: Float[Array, "q 3"] | None = None,
) -> Match:
    """Walk `steps` triangles towards each query from each of its seeds, and keep the closest end.

    One seed makes a rough search, which takes the walk's end as it is. The part of `facing` that
    points against a triangle's normal adds to its distance. Nothing is differentiated: a
    distance's gradient follows from holding the match fixed.
    """
    corners, queries, facing = jax.lax.stop_gradient((corners, queries, facing))

    def step(_: int, path: tuple[Array, Array]) -> tuple[Array, Array]:
        previous, current = path
        tables = rows_of(corners, current), rows_of(neighbours, current)
        best = _next_triangle(*tables, queries, previous, current)
        return jax.lax.select(best == current, previous, current), best

    def closer(best: tuple[Array, Array], candidates: Array) -> tuple[Array, Array]:
        triangle, lowest = best
        # Fused with whatever made them, these would keep the distances from being vectorised.
        rows, *vectors = jax.lax.optimization_barrier(
            (rows_of(corners, candidates), queries, facing)
        )
        squared = _squared_distance(rows, *vectors)
        for candidate, value in zip(candidates, jax.lax.optimization_barrier(squared), strict=True):
            triangle = jax.lax.select(value < lowest, candidate, triangle)
            lowest = jnp.minimum(value, lowest)
        return triangle, lowest

    _, ends = jax.lax.fori_loop(0, steps, step, (seeds, seeds))
    best = ends[0], jnp.full(len(queries), jnp.inf, queries.dtype)
    if len(seeds) > 1:
        best = closer(best, ends)
        # In a hollow the query projects into several triangles, and a walk stops at the first.
        best = closer(best, rows_of(neighbours, best[0]).T)
    return _match(best[0], rows_of(corners, best[0]), queries)
