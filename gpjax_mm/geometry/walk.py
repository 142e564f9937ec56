"""The closest point on a triangle mesh, by a walk from a nearby triangle. Pure JAX.

Vectors are tuples of three coordinate arrays here, because XLA vectorises arithmetic on those and
not reductions over an axis of length three.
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


def _columns(rows: Array, start: int = 0) -> _Vector:
    return tuple(rows[..., start + axis] for axis in range(3))


def _minus(u: _Vector, v: _Vector) -> _Vector:
    return tuple(x - y for x, y in zip(u, v, strict=True))


def _dot(u: _Vector, v: _Vector) -> Array:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


def _cross(u: _Vector, v: _Vector) -> _Vector:
    return (u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0])


def _unit(u: _Vector) -> _Vector:
    scale = jax.lax.rsqrt(_dot(u, u) + _TINY)
    return tuple(x * scale for x in u)


def _rows(table: Array, index: Array) -> Array:
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _relative_corners(corners: Array, triangle: Array, query: _Vector) -> list[_Vector]:
    rows = _rows(corners, triangle)
    return [_minus(_columns(rows, start), query) for start in (0, 3, 6)]


def _projection(a: _Vector, b: _Vector, c: _Vector) -> tuple[_Vector, _Vector]:
    """Normal of a triangle, and unnormalised barycentric weights of the origin's projection."""
    ab, bc = _minus(b, a), _minus(c, b)
    normal = _cross(ab, bc)
    edges = ((b, bc), (c, _minus(a, c)), (a, ab))
    return normal, tuple(_dot(normal, _cross(start, edge)) for start, edge in edges)


def _closest_weights(a: _Vector, b: _Vector, c: _Vector) -> tuple[_Vector, _Vector, Array]:
    """Barycentric weights of a triangle's point nearest the origin, its normal, and "inside"."""
    normal, projected = _projection(a, b, c)
    inside = (projected[0] > 0) & (projected[1] > 0) & (projected[2] > 0)
    along, squared = [], []
    for start, end in ((b, c), (c, a), (a, b)):
        edge = _minus(end, start)
        share = jnp.clip(-_dot(start, edge) / (_dot(edge, edge) + _TINY), 0, 1)
        foot = tuple(x + share * e for x, e in zip(start, edge, strict=True))
        along.append(share)
        squared.append(_dot(foot, foot))
    first = (squared[0] <= squared[1]) & (squared[0] <= squared[2])
    second = ~first & (squared[1] <= squared[2])
    on_edge = (
        jnp.where(first, 0, jnp.where(second, along[1], 1 - along[2])),
        jnp.where(first, 1 - along[0], jnp.where(second, 0, along[2])),
        jnp.where(first, along[0], jnp.where(second, 1 - along[1], 0)),
    )
    total = projected[0] + projected[1] + projected[2]
    weights = (jnp.where(inside, p / total, e) for p, e in zip(projected, on_edge, strict=True))
    return tuple(weights), normal, inside


def walk(
    corners: Float[Array, "m 9"],
    neighbours: Int[Array, "m 3"],
    seeds: Int[Array, "seeds q"],
    queries: Float[Array, "q 3"],
    steps: int,
    *,
    check_neighbours: bool = True,
) -> Match:
    """Walk `steps` triangles towards each query from each of its seeds, and keep the closest end.

    A step crosses an edge that the query lies beyond, never straight back. Nothing is
    differentiated: a distance's gradient follows from holding the match fixed.
    """
    corners, queries = jax.lax.stop_gradient((corners, queries))
    query = _columns(queries)

    def step(_: int, path: tuple[Array, Array]) -> tuple[Array, Array]:
        previous, current = path
        _, weights = _projection(*_relative_corners(corners, current, query))
        best, lowest = current, jnp.zeros_like(weights[0])
        for weight, across in zip(weights, _columns(_rows(neighbours, current)), strict=True):
            better = (weight < lowest) & (across != previous) & (across != current)
            best, lowest = jnp.where(better, across, best), jnp.where(better, weight, lowest)
        return jnp.where(best == current, previous, current), best

    def foot(triangle: Array) -> tuple[_Vector, _Vector, _Vector, Array]:
        a, b, c = _relative_corners(corners, triangle, query)
        weights, normal, inside = _closest_weights(a, b, c)
        offset = tuple(_dot(weights, column) for column in zip(a, b, c, strict=True))
        return offset, weights, normal, inside

    def nearest(candidates: Int[Array, "k q"]) -> Int[Array, " q"]:
        offsets = foot(candidates)[0]
        squared = jax.lax.optimization_barrier(_dot(offsets, offsets))
        best, lowest = candidates[0], squared[0]
        for candidate, value in zip(candidates[1:], squared[1:], strict=True):
            best, lowest = jnp.where(value < lowest, candidate, best), jnp.minimum(value, lowest)
        return best

    _, ends = jax.lax.fori_loop(0, steps, step, (seeds, seeds))
    triangle = nearest(ends) if len(ends) > 1 else ends[0]
    if check_neighbours:
        # In a hollow the query projects into several triangles, and a walk stops at the first.
        triangle = nearest(jnp.concatenate([triangle[None], _rows(neighbours, triangle).T]))
    offset, weights, normal, inside = foot(triangle)
    distance = jnp.sqrt(_dot(offset, offset))
    # On the surface the offset is rounding noise, and only the normal gives a direction.
    use_normal = inside | (distance**4 < 1e-12 * _dot(normal, normal))
    direction = _unit(
        tuple(jnp.where(use_normal, n, -x) for n, x in zip(normal, offset, strict=True))
    )
    return Match(
        triangle,
        jnp.stack(weights, -1),
        queries + jnp.stack(offset, -1),
        jnp.stack(direction, -1),
        distance,
    )
