"""The pairs of points at which a kernel is evaluated, in NumPy or in JAX.

A kernel is written once for both libraries. NumPy input stays NumPy, so a model is built in
float64 and compiles nothing; a JAX point or hyperparameter makes the result differentiable.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.precision import full_precision

Points: TypeAlias = Float[np.ndarray | Array, "_ space"]
# A scalar or a (dim, dim) block for each pair.
Covariances: TypeAlias = Float[np.ndarray | Array, "*pairs_and_block"]
Parameter: TypeAlias = float | Float[np.ndarray | Array, ""]


def namespace(*values: Any) -> Any:
    """`jax.numpy` if any value belongs to JAX, otherwise `numpy`."""
    return jnp if any(isinstance(value, jax.Array) for value in values) else np


def as_array(values: Any) -> Any:
    """A JAX array as it is; anything else as NumPy in float64."""
    return values if isinstance(values, jax.Array) else np.asarray(values, dtype=np.float64)


def root(squares: Any) -> Any:
    """The square root, with a gradient of zero at zero and not NaN."""
    if namespace(squares) is np:
        return np.sqrt(squares)
    return jnp.where(squares > 0, jnp.sqrt(jnp.where(squares > 0, squares, 1)), 0)


def contract(subscripts: str, *operands: Any) -> Any:
    """`einsum` through BLAS in NumPy, and in full precision on an accelerator."""
    if namespace(*operands) is np:
        return np.einsum(subscripts, *operands, optimize=True)
    return jnp.einsum(subscripts, *operands, precision=full_precision())


@dataclass(frozen=True)
class Pairs:
    """Every x with every y if `crossed`, otherwise each x with the y in its row."""

    x: Points
    y: Points
    crossed: bool

    @property
    def ndim(self) -> int:
        """The number of axes that a scalar kernel's values have."""
        return 2 if self.crossed else 1

    def moved(self, x: Points, y: Points) -> "Pairs":
        return Pairs(x, y, self.crossed)

    def spread(self, at_x: Any, at_y: Any) -> tuple[Any, Any]:
        """Values at the x and at the y, shaped so that they broadcast to the pairs."""
        return (at_x[:, None], at_y[None]) if self.crossed else (at_x, at_y)

    def outer(self, at_x: Any, at_y: Any) -> Covariances:
        """w(x) w(y), for one number a point."""
        at_x, at_y = self.spread(at_x, at_y)
        return at_x * at_y

    def inner(self, at_x: Any, at_y: Any) -> Covariances:
        """φ(x) φ(y)ᵀ, for features of shape (points, rank) or (points, dim, rank)."""
        a, b = ("a", "b") if at_x.ndim == 3 else ("", "")
        if self.crossed:
            return contract(f"i{a}r,j{b}r->ij{a}{b}", at_x, at_y)
        return contract(f"i{a}r,i{b}r->i{a}{b}", at_x, at_y)

    @cached_property
    def squared_distances(self) -> Covariances:
        """Computed once for all the terms of a sum, from differences so as to keep precision."""
        x, y = self.spread(self.x, self.y)
        total = (x[..., 0] - y[..., 0]) ** 2
        for axis in range(1, x.shape[-1]):
            total = total + (x[..., axis] - y[..., axis]) ** 2
        return total

    def as_blocks(self, values: Covariances, dim: int) -> Covariances:
        """Values as matrices: a scalar k stands for k·I."""
        return values[..., None, None] * np.eye(dim) if values.ndim == self.ndim else values
