"""A finished surface fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped
from numpy.typing import ArrayLike

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.workflows.results import Draws
from gpjax_mm.workflows.surface.measurement import Interval, Shapes


@dataclass(frozen=True)
class SurfaceFit:
    """A model fitted to a surface, in the target's frame and units.

    `summary` is the content of summary.json: `verdict` ("good" or "doubtful"), `warnings` (whole
    sentences, one for each doubt), `mean_distance`, `hausdorff`, `noise`, `median_sd`, `mirrored`,
    `method`, `rhat_max`, `ess_min`, `acceptance` (these three None without a chain) and `seconds`.
    With `centre` and `unit_scale`, also there, the model's closest shape to a draw is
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
