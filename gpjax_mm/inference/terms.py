"""Log-density terms over a dict of arrays, and their sum."""

import abc
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float, Scalar

from gpjax_mm.inference.naming import missing_block, name_of, numbered
from gpjax_mm.precision import matmul

Params = dict[str, Array]
LogDensity = Callable[[Params], Scalar]


class Expansion(NamedTuple):
    """A log density to second order in the flattened blocks; `precision` is never indefinite."""

    value: Scalar
    gradient: Float[Array, " size"]
    precision: Float[Array, "size size"]


class AbstractTerm(eqx.Module):
    """A callable `params -> log density`. Terms and plain functions add up to a `Posterior`."""

    is_prior: ClassVar[bool] = False

    @abc.abstractmethod
    def __call__(self, params: Params) -> Scalar: ...

    @property
    def name(self) -> str:
        """What messages and tables call this term."""
        return name_of(self).removesuffix("_term")

    @property
    def has_residuals(self) -> bool:
        """Whether `expand` is a Gauss-Newton expansion, which is cheap and safe to step by."""
        return False

    def expand(self, params: Params) -> Expansion:
        """By default the exact Hessian, less the directions in which the density curves upwards."""
        flat, unravel = ravel_pytree(params)
        value, gradient = jax.value_and_grad(lambda x: self(unravel(x)))(flat)
        values, vectors = jnp.linalg.eigh(-jax.hessian(lambda x: self(unravel(x)))(flat))
        precision = matmul(vectors * jnp.maximum(values, 0), vectors.T)
        return Expansion(value, gradient, precision)

    def precision_over(self, draws: Params) -> Float[Array, "size size"]:
        """A precision for the region that a batch of draws covers; by default, their mean's."""
        return self.expand(mean_of(draws)).precision

    def __add__(self, other: LogDensity) -> "Posterior":
        left, right = as_posterior(self), as_posterior(other)
        for block in left.fixed.keys() & right.fixed.keys():
            if left.fixed[block] is not right.fixed[block]:
                raise ValueError(f"Both sides fix the block {block!r}; add first, then fix it.")
        return Posterior(left.terms + right.terms).with_fixed(left.fixed | right.fixed)

    def __radd__(self, other: LogDensity | int) -> "Posterior":
        return as_posterior(self) if isinstance(other, int) else as_posterior(other) + self

    def __mul__(self, weight: Float[ArrayLike, ""]) -> "Posterior":
        factor = as_weight(weight)
        return as_posterior(self).map(lambda term: Weighted(term, factor))

    __rmul__ = __mul__


class FunctionTerm(AbstractTerm):
    function: LogDensity

    def __call__(self, params: Params) -> Scalar:
        return self.function(params)

    @property
    def name(self) -> str:
        return name_of(self.function)


class AbstractWrapper(AbstractTerm):
    """A term that changes another, and keeps its name and kind."""

    term: eqx.AbstractVar[AbstractTerm]

    @property
    def is_prior(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.term.is_prior

    @property
    def name(self) -> str:
        return self.term.name

    @property
    def has_residuals(self) -> bool:
        return self.term.has_residuals


class Weighted(AbstractWrapper):
    term: AbstractTerm
    weight: Scalar

    def __call__(self, params: Params) -> Scalar:
        return self.weight * self.term(params)

    def expand(self, params: Params) -> Expansion:
        return jax.tree.map(lambda part: self.weight * part, self.term.expand(params))

    def precision_over(self, draws: Params) -> Float[Array, "size size"]:
        return self.weight * self.term.precision_over(draws)


class Fixed(AbstractWrapper):
    """A term that sees `values` beside the parameters. It is always the outermost wrapper."""

    term: AbstractTerm
    values: Params

    def __call__(self, params: Params) -> Scalar:
        if both := sorted(params.keys() & self.values.keys()):
            raise ValueError(f"The block {both[0]!r} is fixed; leave it out of the parameters.")
        return self.term(params | self.values)

    def expand(self, params: Params) -> Expansion:
        if not self.has_residuals:  # Curvature along fixed blocks must not decide what is clipped.
            return super().expand(params)
        value, gradient, precision = self.term.expand(params | self.values)
        free = entries_of(params | self.values, params)
        return Expansion(value, gradient[free], precision[np.ix_(free, free)])

    def precision_over(self, draws: Params) -> Float[Array, "size size"]:
        if not self.has_residuals:
            return super().precision_over(draws)
        free = entries_of(mean_of(draws) | self.values, draws)
        whole = jax.vmap(lambda params: params | self.values)(draws)
        return self.term.precision_over(whole)[np.ix_(free, free)]


class Posterior(AbstractTerm):
    """A sum of terms."""

    terms: tuple[AbstractTerm, ...]

    def __call__(self, params: Params) -> Scalar:
        return sum(self.shares(params).values(), jnp.zeros(()))

    def shares(self, params: Params) -> dict[str, Scalar]:
        """Each term's part of the log density, by name."""
        shares = {}
        for name, term in zip(numbered(term.name for term in self.terms), self.terms, strict=True):
            try:
                shares[name] = term(params)
            except KeyError as error:
                raise missing_block(f"Term {name!r}", error, params) from error
            if shape := jnp.shape(shares[name]):
                raise ValueError(f"Term {name!r} returned the shape {shape}; sum it to a scalar.")
        return shares

    @property
    def has_residuals(self) -> bool:
        return all(term.has_residuals for term in self.terms)

    def expand(self, params: Params) -> Expansion:
        flat, _ = ravel_pytree(params)
        zero = Expansion(jnp.zeros(()), jnp.zeros_like(flat), jnp.zeros((flat.size, flat.size)))
        return jax.tree.map(
            lambda *parts: sum(parts), zero, *(t.expand(params) for t in self.terms)
        )

    def precision_over(self, draws: Params) -> Float[Array, "size size"]:
        """Priors are smooth, so only the data terms are asked about the whole region."""
        priors = self.where(lambda term: term.is_prior).expand(mean_of(draws)).precision
        return sum((t.precision_over(draws) for t in self.terms if not t.is_prior), priors)

    def where(self, keep: Callable[[AbstractTerm], bool]) -> "Posterior":
        return Posterior(tuple(filter(keep, self.terms)))

    def map(self, change: Callable[[AbstractTerm], AbstractTerm]) -> "Posterior":
        return Posterior(tuple(map(change, self.with_fixed({}).terms))).with_fixed(self.fixed)

    @property
    def fixed(self) -> Params:
        """The blocks that are held constant."""
        held = (term.values for term in self.terms if isinstance(term, Fixed))
        return {block: value for values in held for block, value in values.items()}

    def with_fixed(self, values: Params) -> "Posterior":
        """The same terms, with exactly these blocks held constant."""
        bare = (term.term if isinstance(term, Fixed) else term for term in self.terms)
        return Posterior(tuple(Fixed(term, values) if values else term for term in bare))


def as_posterior(density: LogDensity) -> Posterior:
    if isinstance(density, Posterior):
        return density
    if not callable(density):
        raise TypeError(f"A term is a callable `params -> log density`, got {density!r}.")
    return Posterior((density if isinstance(density, AbstractTerm) else FunctionTerm(density),))


def as_params(blocks: Mapping[str, ArrayLike]) -> Params:
    if not isinstance(blocks, Mapping):
        raise TypeError(f"Parameters are a dict of arrays, got a {type(blocks).__name__}.")
    return {name: jnp.asarray(value, float) for name, value in blocks.items()}


def as_weight(weight: Float[ArrayLike, ""]) -> Scalar:
    if jnp.shape(weight) or (is_concrete(weight) and not 0 <= np.asarray(weight) < np.inf):
        raise ValueError(f"A term's weight is one finite number of at least 0, got {weight}.")
    return jnp.asarray(weight, float)


def entries_of(params: Params, blocks: Iterable[str]) -> np.ndarray:
    """Where `blocks` lie in the flattened parameters."""
    names = sorted(params)
    inside = np.isin(names, list(blocks))
    return np.flatnonzero(np.repeat(inside, [jnp.size(params[name]) for name in names]))


def is_concrete(tree: object) -> bool:
    """Whether the values can be read, which they cannot under `jit` or `vmap`."""
    return not any(isinstance(leaf, Tracer) for leaf in jax.tree.leaves(tree))


def mean_of(draws: Params) -> Params:
    return {name: block.mean(axis=0) for name, block in draws.items()}
