"""L-BFGS descent as one traceable loop."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, Scalar

# Steps without a gain before giving up: rounding hides progress sooner than a gradient vanishes.
_PATIENCE = 3


class _Descent(NamedTuple):
    point: Float[Array, " size"]
    solver_state: optax.OptState
    best: Float[Array, " size"]
    best_value: Scalar
    best_step: Int[Array, ""]
    step: Int[Array, ""]


def lbfgs(
    cost: Callable[[Array], Scalar], start: Float[Array, " size"], steps: int
) -> Float[Array, " size"]:
    """The cheapest point met in at most `steps` steps."""
    solver = optax.lbfgs()
    value_and_gradient = optax.value_and_grad_from_state(cost)

    def descend(now: _Descent) -> _Descent:
        value, gradient = value_and_gradient(now.point, state=now.solver_state)
        update, solver_state = solver.update(
            gradient, now.solver_state, now.point, value=value, grad=gradient, value_fn=cost
        )
        gained = value < now.best_value
        return _Descent(
            now.point + jnp.asarray(update),
            solver_state,
            jnp.where(gained, now.point, now.best),
            jnp.where(gained, value, now.best_value),
            jnp.where(gained, now.step, now.best_step),
            now.step + 1,
        )

    def unfinished(now: _Descent) -> Array:
        return (now.step <= steps) & (now.step - now.best_step <= _PATIENCE)

    zero = jnp.zeros((), int)
    first = _Descent(start, solver.init(start), start, jnp.asarray(jnp.inf, float), zero, zero)
    with jax.default_matmul_precision("highest"):
        return jax.lax.while_loop(unfinished, descend, first).best
