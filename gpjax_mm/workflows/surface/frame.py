"""The frame in which a fit runs: the target at the origin and in the model's units."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from gpjax_mm.geometry.mesh import Mesh

_UNITS = np.array([*10.0 ** np.arange(-6, 7), 25.4, 1 / 25.4])
THOUSANDS = _UNITS[:13:3]
_TYPICAL_PART = 0.4  # Of the model's radius: the middle of the thousandfold range for a part.


class Frame(NamedTuple):
    """There float32 is enough."""

    origin: Float[np.ndarray, "3"]
    scale: float

    @staticmethod
    def of(target: Mesh, model_radius: float, *, partial: bool) -> "Frame":
        """The size of a part says little, so only a thousandfold difference counts as a unit."""
        units, usual = (THOUSANDS, _TYPICAL_PART) if partial else (_UNITS, 1)
        mismatch = np.abs(np.log(max(target.radius(), 1e-300) / (usual * model_radius * units)))
        return Frame(target.centre(), float(units[mismatch.argmin()]))

    def enter(self, points: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3"]:
        return (points - self.origin) / self.scale

    def leave(self, points: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 3"]:
        return points * self.scale + self.origin

    def holding(self, mesh: Mesh) -> Mesh:
        return mesh.with_vertices(self.enter(mesh.vertices))
