"""The coordinates in which a proposal steps."""

import equinox as eqx
from jaxtyping import Array, Float

from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.terms import Params


class Whitening(eqx.Module):
    """One block as it is, or a Laplace approximation's blocks made standard normal."""

    block: str = eqx.field(static=True)
    approximation: Laplace | None

    @classmethod
    def of(cls, metric: str | Laplace) -> "Whitening":
        if not isinstance(metric, str | Laplace):
            raise TypeError(f"Expected a block's name or `laplace(posterior, mode)`: {metric!r}.")
        return cls(metric, None) if isinstance(metric, str) else cls("", metric)

    @property
    def name(self) -> str:
        return self.block or "laplace"

    def whiten(self, params: Params) -> Float[Array, "..."]:
        if self.approximation is None:
            return params[self.block]
        return self.approximation.whiten({name: params[name] for name in self.approximation.mean})

    def unwhiten(self, white: Float[Array, "..."], params: Params) -> Params:
        """`params`, with the blocks that these coordinates cover replaced."""
        if self.approximation is None:
            return params | {self.block: white}
        return params | self.approximation.unwhiten(white)
