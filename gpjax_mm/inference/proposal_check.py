"""The result of checking a proposal, as it is printed."""

from dataclasses import dataclass
from typing import Literal

from gpjax_mm.inference.drift import Mixing
from gpjax_mm.inference.summary import ChainSummary


@dataclass(frozen=True)
class ProposalCheck:
    """True if the proposal passed. `score` is the drift of `statistic`, in standard errors."""

    name: str
    verdict: Literal["invariant", "biased", "inconclusive"]
    statistic: str
    score: float
    threshold: float
    unmoved: tuple[str, ...]
    summary: ChainSummary
    mixing: dict[str, Mixing]

    def __bool__(self) -> bool:
        return self.verdict == "invariant"

    def __repr__(self) -> str:
        drift = f"{self.score:.1f} standard errors; the limit is {self.threshold:.1f}"
        lines = [
            {
                "invariant": f"PASSED: {self.name} leaves the density invariant.\n"
                f"The largest drift is {drift}.",
                "biased": f"FAILED: {self.name} changes the density.\n"
                f"The {self.statistic} drifts by {drift}.\n"
                "The log ratio must be log q(back) - log q(forth), with any Jacobian.",
                "inconclusive": f"INCONCLUSIVE: {self.name} hardly moves, so a bias cannot show.\n"
                "Raise `steps`, or give a density on the scale of its moves.",
            }[self.verdict]
        ]
        if self.unmoved:
            lines.append(f"It never moved: {', '.join(self.unmoved)}.")
        for part, count in self.summary.invalid.items():
            if count:
                lines.append(f"{part} gave NaN in {count} of {self.summary.proposed[part]} tries.")
            if not self.summary.acceptance[part] > 0:
                lines.append(f"{part} was never accepted, so it is untested.")
        width = max(map(len, self.mixing))
        lines += ["", f"{'':<{width}}  accepted  ESS per 100 steps: worst  median"]
        lines += [
            f"{name:<{width}}  {acceptance:>8.0%}  {worst:>24.1f}  {median:>6.1f}"
            for name, (acceptance, worst, median) in self.mixing.items()
        ]
        return "\n".join(lines)
