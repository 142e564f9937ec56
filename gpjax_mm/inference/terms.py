"""Log-density terms over a dict of arrays, and their sum."""

import abc
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Scalar

Params = dict[str, Array]
LogDensity = Callable[[Params], Scalar]


class Expansion(NamedTuple):
    """A log density to second order in the flattened parameters; `precision` is never indefinite."""

    value: Scalar
    gradient: Float[Array, " size"]
    precision: Float[Array, "size size"]


class AbstractTerm(eqx.Module):
    """A callable `params -> log density`. Terms and plain functions add up to a `Posterior`."""

    is_prior: ClassVar[bool] = False

    @abc.abstractmethod
    def __call__(self, params: Params) -> Scalar: ...

    @property
    def has_residuals(self) -> bool:
        """Whether `expand` is a Gauss-Newton expansion, which is cheap and safe to step by."""
        return False

    def expand(self, params: Params) -> Expansion:
        """By default the exact Hessian, less the directions in which the density curves upwards."""
        flat, unravel = ravel_pytree(params)
        value, gradient = jax.value_and_grad(lambda x: self(unravel(x)))(flat)
        values, vectors = jnp.linalg.eigh(-jax.hessian(lambda x: self(unravel(x)))(flat))
        precision = jnp.matmul(vectors * jnp.maximum(values, 0), vectors.T, precision="highest")
        return Expansion(value, gradient, precision)

    def __add__(self, other: LogDensity) -> "Posterior":
        return Posterior(as_posterior(self).terms + as_posterior(other).terms)

    def __radd__(self, other: LogDensity | int) -> "Posterior":
        return as_posterior(self) if isinstance(other, int) else as_posterior(other) + self


class FunctionTerm(AbstractTerm):
    function: LogDensity

    def __call__(self, params: Params) -> Scalar:
        return self.function(params)


class Posterior(AbstractTerm):
    """A sum of terms."""

    terms: tuple[AbstractTerm, ...]

    def __call__(self, params: Params) -> Scalar:
        return sum((term(params) for term in self.terms), jnp.zeros(()))

    @property
    def has_residuals(self) -> bool:
        return all(term.has_residuals for term in self.terms)

    def expand(self, params: Params) -> Expansion:
        flat, _ = ravel_pytree(params)
        zero = Expansion(jnp.zeros(()), jnp.zeros_like(flat), jnp.zeros((flat.size, flat.size)))
        return jax.tree.map(
            lambda *parts: sum(parts), zero, *(t.expand(params) for t in self.terms)
        )

    def where(self, keep: Callable[[AbstractTerm], bool]) -> "Posterior":
        return Posterior(tuple(filter(keep, self.terms)))


def as_posterior(density: LogDensity) -> Posterior:
    if isinstance(density, Posterior):
        return density
    if not callable(density):
        raise TypeError(f"A term is a callable `params -> log density`, got {density!r}.")
    return Posterior((density if isinstance(density, AbstractTerm) else FunctionTerm(density),))


def name_of(function: Callable) -> str:
    """What messages and tables call a user's function or module."""
    function = getattr(function, "func", function)  # Look through `functools.partial`.
    return getattr(function, "__name__", type(function).__name__)
