"""Terms made of residuals and a noise model, from which Gauss-Newton follows."""

import abc
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float, Scalar

from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.terms import AbstractTerm, Expansion, Params
from gpjax_mm.precision import full_precision

_WIDE = 128

Jacobian = dict[str, Float[Array, "n ..."]]


class Residuals(NamedTuple):
    """`weights` say how many independent observations each value stands for."""

    values: Float[Array, " n"]
    weights: Float[ArrayLike, "#n"] = 1.0


class AbstractResidualTerm(AbstractTerm):
    """log density = sum of weight * noise.log_density(residual)."""

    noise: eqx.AbstractVar[AbstractNoise]

    @abc.abstractmethod
    def residuals(self, params: Params) -> Residuals: ...

    def linearise(self, params: Params) -> tuple[Residuals, Jacobian]:
        """The residuals and their derivative by each block. Override it where that is faster."""

        def values(params: Params) -> tuple[Array, Residuals]:
            residuals = self.residuals(params)
            return residuals.values, residuals

        jacobian, residuals = jax.jacfwd(values, has_aux=True)(params)
        return residuals, jacobian

    def _log_density(self, residuals: Residuals) -> Scalar:
        return jnp.sum(residuals.weights * self.noise.log_density(residuals.values))

    def __call__(self, params: Params) -> Scalar:
        return self._log_density(self.residuals(params))

    @property
    def has_residuals(self) -> bool:
        return True

    def _rows(self, params: Params) -> tuple[Scalar, Float[Array, "n size+1"]]:
        """The log density, and the weighted Jacobian with the negated residuals as last column."""
        residuals, blocks = self.linearise(params)
        count = len(residuals.values)
        root = jnp.sqrt(residuals.weights * self.noise.precision(residuals.values))
        columns = [
            blocks[name].reshape(count, -1) if name in blocks else jnp.zeros((count, value.size))
            for name, value in sorted(params.items())
        ]
        rows = jnp.concatenate([*columns, -residuals.values[:, None]], axis=1) * root[..., None]
        return self._log_density(residuals), rows

    def expand(self, params: Params) -> Expansion:
        value, rows = self._rows(params)
        gram = _gram(rows)
        return Expansion(value, gram[:-1, -1], gram[:-1, :-1])

    def precision_over(self, draws: Params) -> Float[Array, "size size"]:
        """The Gauss-Newton matrix of the mean Jacobian, in which a rough term's ripples cancel."""

        def add(total: Array, params: Params) -> tuple[Array, None]:
            return total + rows(params)[1], None

        rows, first = (
            jax.jit(lambda params: self._rows(params)),
            jax.tree.map(lambda block: block[0], draws),
        )
        total, _ = jax.lax.scan(add, jnp.zeros(rows.eval_shape(first)[1].shape), draws)
        return _gram(total[:, :-1] / len(next(iter(draws.values()))))


def _gram(rows: Float[Array, "n size"]) -> Float[Array, "size size"]:
    """A large one is most of a step's time, and its symmetry spares a quarter."""
    with jax.default_matmul_precision(full_precision()):
        if rows.shape[1] < _WIDE:
            return rows.T @ rows
        left, right = jnp.split(rows, [rows.shape[1] // 2], axis=1)
        corner = left.T @ right
        return jnp.block([[left.T @ left, corner], [corner.T, right.T @ right]])


class LeastSquares(AbstractResidualTerm):
    """A term from a plain function `params -> residuals`."""

    function: Callable[[Params], Array]
    noise: AbstractNoise = Normal()

    def residuals(self, params: Params) -> Residuals:
        return Residuals(jnp.ravel(self.function(params)))


class StandardNormal(AbstractTerm):
    """The prior N(0, I) on one block divided by `scale`, without its constant."""

    block: str = eqx.field(static=True)
    scale: Float[ArrayLike, "..."] = 1.0
    is_prior: ClassVar[bool] = True

    def __call__(self, params: Params) -> Scalar:
        return -0.5 * jnp.sum((params[self.block] / self.scale) ** 2)

    @property
    def has_residuals(self) -> bool:
        return True

    def expand(self, params: Params) -> Expansion:
        blocks = jax.tree.map(jnp.zeros_like, params)
        blocks[self.block] += 1 / jnp.square(self.scale)
        inside = ravel_pytree(blocks)[0]
        return Expansion(self(params), -inside * ravel_pytree(params)[0], jnp.diag(inside))
