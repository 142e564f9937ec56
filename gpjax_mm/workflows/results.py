"""What a finished job hands to the writers and the report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from jaxtyping import Float, Shaped
from numpy.typing import ArrayLike

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.workflows.measurement import Interval, Shapes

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
    def converged(self) -> bool:
        return (self.rhat_max or np.inf) < RHAT_LIMIT and (self.ess_min or 0) >= ESS_LIMIT


@dataclass(frozen=True)
class SurfaceFit:
    """A model fitted to a surface, in the target's frame and units.

    `summary` is the content of summary.json: `verdict` ("good" or "doubtful"), `warnings` (whole
    sentences, one for each doubt), `mean_distance`, `hausdorff`, `noise`, `median_sd`, `mirrored`,
    `method`, `rhat_max`, `ess_min`, `acceptance` (these three None without a chain) and `seconds`.
    With `centre` and `unit_scale`, also there, a draw's vertices are
    unit_scale R M (model values - centre) + centre + translation. `sd` is the root of the trace of
    a vertex's covariance. `fields` are the further values at each vertex in fit.ply, and
    `target_outlier` is each target vertex's probability of not belonging to the object.
    """

    mesh: Mesh
    sd: Float[np.ndarray, " n"]
    distances: Float[np.ndarray, " n"]
    target: Mesh
    target_distances: Float[np.ndarray, " t"]
    landmarks: Landmarks | None
    draws: Draws
    summary: dict[str, Any]
    fields: dict[str, Shaped[np.ndarray, " n"]]
    target_outlier: Float[np.ndarray, " t"]
    shapes: Shapes | None = None  # It holds the whole basis, so it is not sent between machines.

    def measure(
        self, function: Callable[[Mesh, dict[str, np.ndarray]], ArrayLike], level: float = 0.9
    ) -> Interval:
        """`function(mesh, landmarks by id)` at the best fit and in up to 200 draws."""
        assert self.shapes is not None
        ids = self.landmarks.ids if self.landmarks else ()
        return self.shapes.measure(function, self.mesh, ids, level)


@dataclass(frozen=True)
class Outcome:
    """One target of a batch: the name of its folder, and its summary or why it has none."""

    name: str
    source: str
    summary: dict[str, Any] | None = None
    error: str | None = None
    kept: bool = False  # Finished by an earlier run with the same inputs and settings.
