"""Draws from a bottom-up density, for the posterior to verify (thesis, section 2.3.4)."""

from typing import Any, Protocol

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import ArrayLike, PRNGKeyArray, Scalar

from gpjax_mm.inference.proposals.base import AbstractStep, Part
from gpjax_mm.inference.terms import Params


class Distribution(Protocol):
    """A NumPyro distribution and a `Laplace` are both one. The constant may be left out."""

    def sample(self, key: PRNGKeyArray, /) -> Any: ...

    def log_prob(self, value: Any, /) -> ArrayLike: ...


class DataDriven(AbstractStep):
    distribution: Distribution
    block: str | None = eqx.field(static=True)

    @property
    def part(self) -> Part:
        return Part(f"data_driven({self.block})" if self.block else "data_driven")

    def propose(self, key: PRNGKeyArray, params: Params, scale: Scalar) -> tuple[Params, Scalar]:
        new = self.distribution.sample(key)
        if self.block:
            old, drawn = params[self.block], {self.block: new}
        elif isinstance(new, dict):
            old, drawn = {name: params[name] for name in new}, new
        else:
            raise TypeError("Proposal 'data_driven' drew an array; name the block that it is for.")
        return params | drawn, self._log_prob(old) - self._log_prob(new)

    def _log_prob(self, value: Any) -> Scalar:
        density = jnp.sum(self.distribution.log_prob(value))
        # Unless told to validate, NumPyro's densities carry on outside their support.
        support = getattr(self.distribution, "support", None)
        return jnp.where(jnp.all(support(value)), density, -jnp.inf) if support else density


def data_driven(distribution: Distribution, block: str | None = None) -> DataDriven:
    """An independent draw of one block or, if none is named, of the dict that `sample` returns.

    It cannot leave a state to which it gives no density, so mix it with a local proposal.
    """
    if not all(hasattr(distribution, method) for method in ("sample", "log_prob")):
        raise TypeError(f"A distribution has `sample` and `log_prob`, unlike {distribution!r}.")
    return DataDriven(distribution, block)
