"""The default prior and likelihood of a pair of scans, at any resolution."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from jaxtyping import Float

from gpjax_mm.geometry.interpolation import resampled
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.volume import Affine, Grid, Volume, transformed
from gpjax_mm.inference.noise import StudentT
from gpjax_mm.kernels import MultiScale
from gpjax_mm.likelihoods.volume import intensity
from gpjax_mm.likelihoods.volume.landmarks import LandmarkPairs, landmark_pairs
from gpjax_mm.models.volume import VolumeGP
from gpjax_mm.workflows.volume.scan import Scan

Similarity = Literal["correlation", "information", "difference"]

# Shares of the size of the box around the fixed object, which is about 165 mm for a brain.
_LENGTHS = np.array([0.3, 0.12, 0.055, 0.025])
_AMPLITUDES = np.array([0.012, 0.009, 0.008, 0.007])
_CELL = {"correlation": 0.016, "information": 0.018, "difference": 0.018}
_WINDOW, _LANDMARK_SD = 0.017, 0.006

_INTENSITY_NOISE = 0.05
_MOVING = 1.25  # Finer than the fixed image, since linear interpolation blurs it once more.
MARGIN = 0.1  # The model's box reaches this far beyond the object's, since its faces cannot move.


def default_kernel(size: float) -> MultiScale:
    """Smooth displacements at four lengths, for an object in a cube of this side."""
    return MultiScale(size * _AMPLITUDES, size * _LENGTHS)


@dataclass(frozen=True)
class Problem:
    fixed: Scan
    moving: Scan
    affine: Affine
    similarity: Similarity
    pairs: tuple[Landmarks, Landmarks] | None = None

    @cached_property
    def _reach(self) -> Float[np.ndarray, "2 3"]:
        """The range of the moving image's indices that the fixed object can be taken to."""
        corners = transformed(self.affine, self.fixed.grid.recut(2, MARGIN).corners())
        indices = self.moving.grid.indices_of(corners)
        ends = [indices.min(axis=0), indices.max(axis=0)]
        return np.clip(ends, -0.5, np.array(self.moving.grid.shape) - 0.5)

    def known(self, grid: Grid) -> Volume:
        return Volume(self.fixed.knows(grid) & self.moving.knows(grid, self.affine), grid.affine)

    def intensity_term(self, model: VolumeGP, side: int) -> intensity.IntensityTerm:
        fixed, size = self.fixed.at(side), self.fixed.grid.size
        count = round(_MOVING * side)
        moving = resampled(self.moving.image, self.moving.grid.part(*self._reach, (count,) * 3))
        shared = {
            "cell": _CELL[self.similarity] * size,
            "affine": self.affine,
            "mask": self.known(fixed.grid),
        }
        if self.similarity == "correlation":
            return intensity.cross_correlation(
                model, fixed, moving, window=_WINDOW * size, **shared
            )
        if self.similarity == "information":
            return intensity.mutual_information(model, fixed, moving, **shared)
        noise = StudentT(_INTENSITY_NOISE)
        return intensity.squared_difference(model, fixed, moving, noise=noise, **shared)

    def landmark_terms(self, model: VolumeGP) -> list[LandmarkPairs]:
        if self.pairs is None:
            return []
        sd = _LANDMARK_SD * self.fixed.grid.size
        return [landmark_pairs(model, *self.pairs, sd=sd, affine=self.affine)]
