"""How far two surfaces lie apart."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from gpjax_mm.geometry.locate import locate
from gpjax_mm.geometry.mesh import Mesh


class Gaps(NamedTuple):
    """Each vertex's distance to the other surface, with the area that it stands for."""

    from_fit: Float[np.ndarray, " n"]
    from_target: Float[np.ndarray, " t"]
    fit_areas: Float[np.ndarray, " n"]
    target_areas: Float[np.ndarray, " t"]

    @staticmethod
    def between(fit: Mesh, target: Mesh) -> "Gaps":
        distances = locate(target, fit.vertices).distances, locate(fit, target.vertices).distances
        return Gaps(*distances, fit.vertex_areas(), target.vertex_areas())

    def among(self, of_fit: Bool[np.ndarray, " n"], of_target: Bool[np.ndarray, " t"]) -> "Gaps":
        """Of these vertices alone, if each side has any."""
        areas = self.fit_areas * of_fit, self.target_areas * of_target
        return Gaps(self.from_fit, self.from_target, *areas) if all(map(np.any, areas)) else self

    @property
    def _sides(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(self.from_fit, self.fit_areas), (self.from_target, self.target_areas)]

    @property
    def mean(self) -> float:
        """Of both directions and by area, so that dense patches do not count more."""
        return float(np.mean([np.average(gaps, weights=areas) for gaps, areas in self._sides]))

    @property
    def hausdorff(self) -> float:
        return float(max(gaps[areas > 0].max() for gaps, areas in self._sides))

    def shares_beyond(self, distance: float) -> list[float]:
        """Of the fit's area, and of the target's."""
        return [float(np.average(gaps > distance, weights=areas)) for gaps, areas in self._sides]
