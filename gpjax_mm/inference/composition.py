"""Posteriors from posteriors. Sums and weights are the operators `+` and `*` of any term."""

from collections import OrderedDict
from collections.abc import Mapping

import equinox as eqx
from jaxtyping import Array, ArrayLike, Float, Scalar

from gpjax_mm.inference.terms import (
    AbstractTerm,
    AbstractWrapper,
    Expansion,
    LogDensity,
    Params,
    Posterior,
    Weighted,
    as_params,
    as_posterior,
    as_weight,
)


class Labelled(AbstractWrapper):
    term: AbstractTerm
    label: str = eqx.field(static=True)
    prior: bool = eqx.field(static=True)

    def __call__(self, params: Params) -> Scalar:
        return self.term(params)

    @property
    def name(self) -> str:
        return self.label

    @property
    def is_prior(self) -> bool:
        return self.prior

    def expand(self, params: Params) -> Expansion:
        return self.term.expand(params)

    def precision_over(self, draws: Params) -> Float[Array, "size size"]:
        return self.term.precision_over(draws)


def named(name: str, density: LogDensity) -> Posterior:
    """`density` under the name that messages and `shares` will use."""
    return as_posterior(density).map(lambda term: Labelled(term, name, term.is_prior))


def as_prior(density: LogDensity) -> Posterior:
    """`density` as a prior, which tempering and annealing leave at full strength."""
    return as_posterior(density).map(lambda term: Labelled(term, term.name, True))


def temper(posterior: LogDensity, data_weight: Float[ArrayLike, ""]) -> Posterior:
    """The priors plus `data_weight` times all other terms."""
    weight = as_weight(data_weight)
    return as_posterior(posterior).map(lambda t: t if t.is_prior else Weighted(t, weight))


def fix(posterior: LogDensity, blocks: Mapping[str, ArrayLike]) -> Posterior:
    """The posterior of the other blocks, given these. Terms added later see them too."""
    posterior = as_posterior(posterior)
    return posterior.with_fixed(posterior.fixed | as_params(blocks))


def free(posterior: LogDensity, *blocks: str) -> Posterior:
    """Undo `fix` for these blocks, or for all if none is named."""
    posterior = as_posterior(posterior)
    fixed = posterior.fixed
    if unknown := sorted(set(blocks) - fixed.keys()):
        raise ValueError(f"The block {unknown[0]!r} is not fixed; those are {sorted(fixed)}.")
    return posterior.with_fixed({k: v for k, v in fixed.items() if blocks and k not in blocks})


def shares(posterior: LogDensity, params: Params) -> dict[str, Scalar]:
    """Each term's part of the log density, by name."""
    return dict(_shares(posterior, as_params(params)))


@eqx.filter_jit
def _shares(posterior: LogDensity, params: Params) -> OrderedDict[str, Scalar]:
    return OrderedDict(as_posterior(posterior).shares(params))  # `jit` would sort a plain dict.
