"""The precision of matrix products."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike


def full_precision() -> str:
    """What keeps all of float32's digits, which a GPU or TPU would round by default.

    A CPU always keeps them, and from JAX 0.12 "highest" makes its small products ten times slower.
    """
    return "default" if jax.default_backend() == "cpu" else "highest"


def matmul(left: ArrayLike, right: ArrayLike) -> Array:
    return jnp.matmul(left, right, precision=full_precision())
