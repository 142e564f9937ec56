"""What a finished job hands to the writers and the report."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from jaxtyping import Float

RHAT_LIMIT = 1.05
ESS_LIMIT = 200


@dataclass(frozen=True)
class Draws:
    """Draws of each block. Those of a Laplace approximation are one chain with no diagnostics."""

    method: Literal["mcmc", "laplace"]
    blocks: dict[str, Float[np.ndarray, "chain draw size"]]
    log_density: Float[np.ndarray, "chain draw"] | None = None
    rhat: dict[str, Float[np.ndarray, " size"]] | None = None
    ess: dict[str, Float[np.ndarray, " size"]] | None = None
    acceptance: float | None = None

    @property
    def rhat_max(self) -> float | None:
        return float(np.concatenate([*self.rhat.values()]).max()) if self.rhat else None

    @property
    def ess_min(self) -> float | None:
        return float(np.concatenate([*self.ess.values()]).min()) if self.ess else None

    @property
    def figures(self) -> dict[str, Any]:
        """Their entries in a summary."""
        names = ("method", "rhat_max", "ess_min", "acceptance")
        return {name: getattr(self, name) for name in names}

    @property
    def converged(self) -> bool:
        return (self.rhat_max or np.inf) < RHAT_LIMIT and (self.ess_min or 0) >= ESS_LIMIT


@dataclass(frozen=True)
class Outcome:
    """One target of a batch: the name of its folder, and its summary or why it has none."""

    name: str
    source: str
    summary: dict[str, Any] | None = None
    error: str | None = None
    kept: bool = False  # Finished by an earlier run with the same inputs and settings.

    @property
    def verdict(self) -> str:
        return self.summary["verdict"] if self.summary else "failed"

    def row(self) -> dict[str, Any]:
        """Its line in summary.csv."""
        figures = self.summary or {"verdict": self.verdict}
        return {"name": self.name, "source": self.source, **figures, "error": self.error}
