"""Skipping a costly density, also under `vmap`, which makes `lax.cond` run both branches."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.core import eval_jaxpr
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Bool, Float, Scalar

from gpjax_mm.inference.terms import LogDensity, Params

# A batch is served in at most this many rounds: more waste less, fewer keep a device busier.
_ROUNDS = 16

# For each operand, whether it has an axis for each enclosing `vmap`, outermost first.
_Axes = list[tuple[bool, ...]]


def density_where(needed: Bool[Array, ""], density: LogDensity, params: Params) -> Scalar:
    """`density(params)` if needed, and otherwise -inf at no cost."""
    # Tracing turns what the density holds into operands, which may be batched too, as targets are.
    traced = jax.make_jaxpr(lambda: jnp.asarray(density(params), float))()

    def evaluate(*operands: Array) -> Scalar:
        return eval_jaxpr(traced.jaxpr, operands)[0]

    return _skipping(evaluate, [()] * len(traced.consts))(needed, *traced.consts)


def _skipping(evaluate: Callable[..., Scalar], axes: _Axes) -> Callable[..., Array]:
    @custom_vmap
    def run(needed: Array, *operands: Array) -> Array:
        if needed.ndim:
            return _in_rounds(evaluate, axes, needed, operands)
        return jax.lax.cond(needed, evaluate, lambda *_: jnp.asarray(-jnp.inf, float), *operands)

    @run.def_vmap
    def _(size: int, batched: list[bool], needed: Array, *operands: Array) -> tuple[Array, bool]:
        if not batched[0]:
            needed = jnp.broadcast_to(needed, (size, *needed.shape))
        deeper = [(outer, *inner) for outer, inner in zip(batched[1:], axes, strict=True)]
        return _skipping(evaluate, deeper)(needed, *operands), True

    return run


def _in_rounds(
    evaluate: Callable[..., Scalar],
    axes: _Axes,
    needed: Bool[Array, "*batch"],
    operands: tuple[Array, ...],
) -> Float[Array, "*batch"]:
    width = math.ceil(needed.size / _ROUNDS)
    # The padding points past the end, so its results are dropped.
    queue = jnp.flatnonzero(needed, size=width * _ROUNDS, fill_value=needed.size)

    def member(index: Array) -> Scalar:
        place = jnp.unravel_index(index, needed.shape)
        own = (tuple(at for at, has in zip(place, mine, strict=True) if has) for mine in axes)
        return evaluate(*(x[at] if at else x for x, at in zip(operands, own, strict=True)))

    def serve(turn: Array, results: Array) -> Array:
        members = queue.reshape(_ROUNDS, width)[turn]
        return results.at[members].set(jax.vmap(member)(members), mode="drop")

    rounds = (jnp.sum(needed) + width - 1) // width
    results = jax.lax.fori_loop(0, rounds, serve, jnp.full(needed.size, -jnp.inf, float))
    return results.reshape(needed.shape)
