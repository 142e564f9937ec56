"""Rotation vectors (axis times angle in radians) and matrices. Pure JAX."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

# Row k is the cross-product matrix of the k-th unit vector.
_GENERATORS = np.cross(np.eye(3)[:, None], np.eye(3)[None]).transpose(0, 2, 1).astype(np.float32)


@jax.jit
def rotate(
    matrix: Float[Array, "3 3"], vectors: Float[Array, "*batch 3"]
) -> Float[Array, "*batch 3"]:
    """`vectors @ matrix.T`, as sums that XLA fuses and that keep full precision on any device."""
    return sum(
        (vectors[..., k, None] * matrix[:, k] for k in (1, 2)), vectors[..., :1] * matrix[:, 0]
    )


@jax.jit
def rotation_matrix(vector: Float[Array, "3"]) -> Float[Array, "3 3"]:
    squared = jnp.sum(vector**2)
    small = squared < 1e-6
    angle = jnp.sqrt(jnp.where(small, 1, squared))
    sine = jnp.where(small, 1 - squared / 6, jnp.sin(angle) / angle)
    versine = jnp.where(small, 0.5, 2 * (jnp.sin(angle / 2) / angle) ** 2)
    cross = jnp.sum(vector[:, None, None] * _GENERATORS, axis=0)
    return (1 - versine * squared) * np.eye(3) + sine * cross + versine * jnp.outer(vector, vector)


@jax.jit
def rotation_vector(matrix: Float[Array, "3 3"]) -> Float[Array, "3"]:
    """The inverse of `rotation_matrix`, with an angle of at most π."""
    trace = jnp.trace(matrix)
    skew = jnp.sum(_GENERATORS * matrix, axis=(1, 2))
    # This is 4 q qᵀ for the unit quaternion q; its largest row gives q without cancellation.
    outer = jnp.block(
        [
            [jnp.full((1, 1), 1 + trace), skew[None]],
            [skew[:, None], matrix + matrix.T + (1 - trace) * np.eye(3)],
        ]
    )
    row = outer[jnp.argmax(jnp.diag(outer))]
    row = jnp.where(row[0] < 0, -row, row)
    sine = jnp.sqrt(jnp.sum(row[1:] ** 2) + 1e-30)
    return 2 * jnp.arctan2(sine, row[0]) * row[1:] / sine
