"""What every proposal is, and how a plain function becomes one."""

import abc
from collections.abc import Callable, Sequence
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray, Scalar

from gpjax_mm.inference.naming import missing_block, name_of
from gpjax_mm.inference.terms import Params, is_concrete

ProposalLike = Callable[[PRNGKeyArray, Params], tuple[Params, ArrayLike]]


class Part(NamedTuple):
    """An elementary proposal. Warm-up scales its steps to reach `acceptance`, if that is set."""

    name: str
    acceptance: float | None = None


class Move(NamedTuple):
    params: Params
    log_ratio: Scalar
    used: Bool[Array, " parts"]


class AbstractProposal(eqx.Module):
    """A callable `(key, params) -> (params, log_ratio)` that also tells the chain of its parts."""

    @property
    @abc.abstractmethod
    def parts(self) -> tuple[Part, ...]: ...

    @property
    def rejects_early(self) -> bool:
        """Whether a log ratio of -inf is common enough to skip the posterior for."""
        return False

    @abc.abstractmethod
    def move(self, key: PRNGKeyArray, params: Params, scales: Float[Array, " parts"]) -> Move: ...

    def __call__(self, key: PRNGKeyArray, params: Params) -> tuple[Params, Scalar]:
        return self.move(key, params, jnp.ones(len(self.parts)))[:2]


class AbstractStep(AbstractProposal):
    """A proposal of one part."""

    @property
    @abc.abstractmethod
    def part(self) -> Part: ...

    @abc.abstractmethod
    def propose(self, key: PRNGKeyArray, params: Params, scale: Scalar) -> tuple[Params, ArrayLike]:
        """The candidate and its log ratio, with steps `scale` times their nominal size."""

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self.part,)

    def move(self, key: PRNGKeyArray, params: Params, scales: Float[Array, " parts"]) -> Move:
        name = self.part.name
        try:
            result = self.propose(key, dict(params), scales[0])
        except KeyError as error:
            raise missing_block(f"Proposal {name!r}", error, params) from error
        _check_result(name, params, result)
        return Move(result[0], jnp.asarray(result[1], float), jnp.ones(1, bool))


class FunctionProposal(AbstractStep):
    function: ProposalLike

    @property
    def part(self) -> Part:
        return Part(name_of(self.function))

    def propose(self, key: PRNGKeyArray, params: Params, scale: Scalar) -> tuple[Params, ArrayLike]:
        return self.function(key, params)


def as_proposal(proposal: ProposalLike) -> AbstractProposal:
    if not callable(proposal):
        raise TypeError(f"A proposal is a callable `(key, params)`, got {proposal!r}.")
    return proposal if isinstance(proposal, AbstractProposal) else FunctionProposal(proposal)


def positive(what: str, value: ArrayLike | Sequence[float]) -> Array:
    """`value` as an array, so that another value compiles nothing."""
    if is_concrete(value):
        numbers = np.asarray(value, float)
        if not (numbers.size and np.all((numbers > 0) & np.isfinite(numbers))):
            raise ValueError(f"{what} must be positive and finite, got {value}.")
    return jnp.asarray(value, float)


def share(what: str, value: ArrayLike) -> Array:
    if is_concrete(value) and np.any(np.asarray(value) > 1):
        raise ValueError(f"{what} must lie in (0, 1], got {value}.")
    return positive(what, value)


def _check_result(name: str, params: Params, result: object) -> None:
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], dict)):
        raise TypeError(
            f"Proposal {name!r} must return (params, log_ratio): a dict of blocks, and "
            "log q(back) - log q(forth), which is 0.0 for a symmetric move."
        )
    candidate, log_ratio = result
    if missing := sorted(params.keys() - candidate.keys()):
        raise ValueError(f"Proposal {name!r} dropped the block {missing[0]!r}; return every block.")
    if added := sorted(candidate.keys() - params.keys()):
        raise ValueError(f"Proposal {name!r} added the unknown block {added[0]!r}.")
    for block, value in params.items():
        expected, got = _describe(value), _describe(candidate[block])
        if got != expected:
            raise ValueError(f"Proposal {name!r} turned block {block!r} from {expected} to {got}.")
    if not eqx.is_array_like(log_ratio) or jnp.shape(log_ratio) != ():
        raise ValueError(
            f"Proposal {name!r} returned a log ratio of {_describe(log_ratio)}; sum it to a scalar."
        )


def _describe(value: object) -> str:
    if not eqx.is_array_like(value):
        return f"type {type(value).__name__}"
    kind = jax.typeof(value)
    return f"{kind.dtype}{list(kind.shape)}"
