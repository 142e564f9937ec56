"""A proposal for hundreds of thousands of parameters."""

from gpjax_mm.inference.matrix_free import Diagonal
from gpjax_mm.inference.proposals.base import Part
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.inference.terms import LogDensity


class Hamiltonian(ICP):
    """The dynamics of the ICP proposal, with a diagonal mass.

    The metric's own motion is exact, so parameters that the data leave at their prior cause no
    error, however many there are.
    """

    metric: Diagonal  # pyright: ignore[reportIncompatibleVariableOverride]

    @property
    def part(self) -> Part:
        return Part("hamiltonian", self.acceptance)


def hamiltonian(
    posterior: LogDensity, metric: Diagonal, *, step: float = 0.02, max_steps: int = 16
) -> Hamiltonian:
    """Up to `max_steps` gradients a move. Warm-up tunes `step`, which is in the metric's sds."""
    return Hamiltonian(posterior, metric, step, length=1.5, max_steps=max_steps, acceptance=0.65)
