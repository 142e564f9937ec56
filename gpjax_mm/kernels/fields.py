"""Functions of one point, from which spatially varying and learned kernels are made."""

import abc
from collections.abc import Callable
from typing import Any, TypeAlias

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError
from gpjax_mm.kernels.algebra import map_points, require_positive
from gpjax_mm.kernels.directional import as_direction
from gpjax_mm.kernels.pairs import Pairs, Parameter, Points, as_array, contract, namespace


class Field(eqx.Module):
    @abc.abstractmethod
    def at(self, points: Points) -> Float[np.ndarray | Array, "_ *value"]:
        """The value at each point."""


FieldLike: TypeAlias = Field | Callable[[Any], Any]


def as_field(field: FieldLike) -> Field:
    if isinstance(field, Field):
        return field
    if not callable(field):
        raise InputError("a weight is a function of a point; wrap an array in `VertexField`")
    return FunctionField(field)


class FunctionField(Field):
    function: Callable[[Any], Any]

    def at(self, points: Points) -> Float[np.ndarray | Array, "_ *value"]:
        return map_points(self.function, points)


class HalfSpace(Field):
    """A logistic step across a plane, from 0 behind it to 1 on the side that `normal` points to."""

    point: Float[np.ndarray | Array, " space"] = eqx.field(converter=as_array)
    normal: Float[np.ndarray | Array, " space"] = eqx.field(converter=as_direction)
    width: Parameter

    def __check_init__(self) -> None:
        require_positive("width", self.width)

    def at(self, points: Points) -> Float[np.ndarray | Array, " _"]:
        heights = contract("is,s->i", points - self.point, self.normal) / self.width
        return (1 + namespace(heights).tanh(heights / 2)) / 2


class VertexField(Field):
    """Values given at vertices. Any other point takes the value of its nearest vertex."""

    values: Float[np.ndarray, "n *value"]
    tree: Any = eqx.field(static=True, repr=False)

    def __init__(self, vertices: ArrayLike, values: ArrayLike) -> None:
        from scipy.spatial import KDTree  # Slow to import, and no other kernel needs it.

        self.tree, self.values = KDTree(vertices), np.asarray(values)
        if len(self.values) != self.tree.n or not np.isfinite(self.values).all():
            raise InputError(
                f"expected a finite value for each of {self.tree.n} vertices, "
                f"got an array of shape {self.values.shape}"
            )

    def at(self, points: Points) -> Float[np.ndarray | Array, "_ *value"]:
        if namespace(points) is np:
            return as_array(self.values[self.tree.query(points)[1]])
        nearest = Pairs(points, self.tree.data, crossed=True).squared_distances.argmin(axis=1)
        return jnp.asarray(self.values, dtype=float)[nearest]
