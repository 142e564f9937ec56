"""L-BFGS descent as one traceable loop, which needs no matrix and compiles the cost once."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Scalar

from gpjax_mm.precision import full_precision

_MEMORY = 8
# Steps without a gain before giving up: rounding hides progress sooner than a gradient vanishes.
_PATIENCE = 3
_TRIALS, _SUFFICIENT_GAIN = 8, 1e-4

Vector = Float[Array, " size"]


class _Point(NamedTuple):
    place: Vector
    value: Scalar
    gradient: Vector


class _Curvature(NamedTuple):
    """The latest moves and their changes of gradient, in a ring. A weight of zero skips a pair."""

    moves: Float[Array, "memory size"]
    changes: Float[Array, "memory size"]
    weights: Float[Array, " memory"]
    scale: Scalar
    rounds: Int[Array, ""]

    def direction(self, gradient: Vector) -> Vector:
        def back(vector: Vector, row: Array) -> tuple[Vector, Scalar]:
            share = self.weights[row] * jnp.vdot(self.moves[row], vector)
            return vector - share * self.changes[row], share

        def forth(vector: Vector, pair: tuple[Array, Scalar]) -> tuple[Vector, None]:
            row, share = pair
            correction = share - self.weights[row] * jnp.vdot(self.changes[row], vector)
            return vector + correction * self.moves[row], None

        rows = (self.rounds + jnp.arange(_MEMORY)) % _MEMORY
        vector, shares = jax.lax.scan(back, -gradient, rows, reverse=True)
        return jax.lax.scan(forth, self.scale * vector, (rows, shares))[0]

    def after(self, old: _Point, new: _Point) -> "_Curvature":
        move, change = new.place - old.place, new.gradient - old.gradient
        bend, steepness = jnp.vdot(move, change), jnp.vdot(change, change)
        # Where the cost is not convex, longer steps leave the place; a failed search shortens them.
        otherwise = self.scale * jnp.where(new.value < old.value, 2, 1e-3)
        scale = jnp.where(bend > 0, bend / steepness, otherwise)
        weights = jnp.where(new.value < old.value, self.weights, 0)
        row = self.rounds % _MEMORY
        return _Curvature(
            self.moves.at[row].set(move),
            self.changes.at[row].set(change),
            weights.at[row].set(jnp.where(bend > 0, 1 / bend, 0)),
            jnp.where(self.rounds > 0, scale, jnp.minimum(1, jax.lax.rsqrt(steepness))),
            self.rounds + 1,
        )


def lbfgs(cost: Callable[[Array], Scalar], start: Vector, steps: Int[ArrayLike, ""]) -> Vector:
    """The cheapest point met in at most `steps` steps; another number compiles nothing."""

    def search(old: _Point, direction: Vector) -> _Point:
        """Backtrack to a sufficient gain, or stay."""
        slope = jnp.vdot(old.gradient, direction)

        def attempt(now: tuple[_Point, Scalar, Array, Array]) -> tuple:
            _, length, trials, _ = now
            place = old.place + length * direction
            value, gradient = jax.value_and_grad(cost)(place)
            gained = value <= old.value + _SUFFICIENT_GAIN * length * slope
            gained &= jnp.isfinite(value + jnp.vdot(gradient, gradient))
            parabola = -slope * length / (2 * (value - old.value - slope * length))
            shorter = length * jnp.clip(jnp.nan_to_num(parabola), 0.1, 0.5)
            return _Point(place, value, gradient), shorter, trials + 1, gained

        first = (old, jnp.ones_like(slope), jnp.zeros((), int), jnp.zeros((), bool))
        new, *_, gained = jax.lax.while_loop(lambda s: ~s[3] & (s[2] < _TRIALS), attempt, first)
        return jax.tree.map(lambda a, b: jnp.where(gained, a, b), new, old)

    def descend(now: tuple[_Point, _Curvature, Array]) -> tuple:
        old, curvature, idle = now
        new = search(old, curvature.direction(old.gradient))
        return new, curvature.after(old, new), jnp.where(new.value < old.value, 0, idle + 1)

    def unfinished(now: tuple[_Point, _Curvature, Array]) -> Array:
        return (now[1].rounds <= steps) & (now[2] < _PATIENCE)

    # The first round has no gradient to follow, so it only evaluates the start.
    unknown = _Point(start, jnp.asarray(jnp.inf, start.dtype), jnp.zeros_like(start))
    pairs, weights = jnp.zeros((_MEMORY, len(start)), start.dtype), jnp.zeros(_MEMORY, start.dtype)
    flat = _Curvature(pairs, pairs, weights, jnp.ones((), start.dtype), jnp.zeros((), int))
    with jax.default_matmul_precision(full_precision()):
        return jax.lax.while_loop(unfinished, descend, (unknown, flat, jnp.zeros((), int)))[0].place
