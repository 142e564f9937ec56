"""The default prior and likelihood of a pair of scans, at any resolution."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.volume import Affine, Grid, Volume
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

_CELL_VOXELS = 1.25  # Coarse voxels hold fewer observations than the object has room for.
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

    def known(self, grid: Grid) -> Volume:
        return Volume(self.fixed.knows(grid) & self.moving.knows(grid, self.affine), grid.affine)

    def intensity_term(
        self, model: VolumeGP, side: int, tempering: float
    ) -> intensity.IntensityTerm:
        fixed, size = self.fixed.at(side), self.fixed.grid.size
        moving = self.moving.around(self.fixed.grid, self.affine, round(_MOVING * side))
        voxel = max(
            self.fixed.grid.voxel_volume,
            self.moving.grid.voxel_volume / np.linalg.det(self.affine),
        )
        cell = _CELL[self.similarity] * size * np.cbrt(tempering)
        shared = {
            "cell": max(cell, _CELL_VOXELS * np.cbrt(voxel)),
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
