"""A dense map from one volume's world to another's."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy import ndimage

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.interpolation import Interpolation, values_at
from gpjax_mm.geometry.volume import Affine, Grid, Volume, transformed

_NEWTON_STEPS, _CHUNK = 60, 2**18
_SOLVED, _UNSOLVED = 1e-4, 0.5  # In voxels.
_NUDGE = 0.05


def determinant(rows: Iterable[Iterable[Any]]) -> Any:
    """Of a 3 x 3 matrix whose entries are arrays."""
    (a, b, c), (d, e, f), (g, h, i) = rows
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def moved(affine: Affine, points: Float[np.ndarray, "3 *batch"]) -> Float[np.ndarray, "3 *batch"]:
    """An affine map of points whose coordinates come first, in their own precision."""
    matrix = affine[:3].astype(points.dtype)
    return (matrix[:, :3] @ points.reshape(3, -1) + matrix[:, 3:]).reshape(points.shape)


@dataclass(frozen=True, eq=False)
class Warp:
    """Takes a point x of the fixed image to x + displacement(x) in the moving one.

    It is linear between voxels, and beyond the grid it follows its own best affine fit.
    """

    grid: Grid
    displacement: Float[np.ndarray, "3 x y z"]

    def jacobian(self) -> Float[np.ndarray, "x y z"]:
        """The local change of volume, by central differences; zero or less in a fold."""
        axes = self.grid.affine[:3, :3].astype(np.float32)
        rows = [
            [slope + step for slope, step in zip(np.gradient(component), row, strict=True)]
            for component, row in zip(self.displacement, axes, strict=True)
        ]
        return determinant(rows) / np.linalg.det(axes)

    def resample(self, moving: Volume, interpolation: Interpolation = "linear") -> Volume:
        """A volume of the moving image's world, on the fixed grid. Labels need "nearest"."""
        targets = self.grid.coordinates() + self.displacement
        indices = moved(np.linalg.inv(moving.affine), targets)
        values = moving.values
        if interpolation == "linear":  # A NaN background would eat into the object.
            values = np.nan_to_num(values.astype(np.float32), False, 0, 0, 0)
        return Volume(values_at(values, indices, interpolation), self.grid.affine)

    def to_moving(self, points: ArrayLike) -> Float[np.ndarray, "n 3"]:
        points = np.asarray(points, float)
        indices = self.grid.indices_of(points)
        inside = np.clip(indices, 0, np.array(self.grid.shape) - 1)
        shifts = [ndimage.map_coordinates(d, inside.T, float, order=1) for d in self.displacement]
        return points + np.transpose(shifts) + (indices - inside) @ self._trend[:3]

    def to_fixed(self, points: ArrayLike) -> Float[np.ndarray, "n 3"]:
        """The inverse of `to_moving`."""
        points = np.asarray(points, float)
        chunks = np.array_split(points, len(points) // _CHUNK + 1)
        return np.concatenate([self._solve(chunk) for chunk in chunks])

    def inverse(self, grid: Grid) -> "Warp":
        """The map back, on a grid in the moving image's world."""
        points = grid.coordinates().reshape(3, -1).T
        shifts = (self.to_fixed(points) - points).T.reshape(3, *grid.shape)
        return Warp(grid, shifts.astype(np.float32))

    def slopes(self, points: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3 3"]:
        """The derivative of `to_moving`."""
        nudge, here = _NUDGE * self.grid.spacing.min(), self.to_moving(points)
        return np.stack([self.to_moving(points + nudge * e) - here for e in np.eye(3)], 2) / nudge

    @cached_property
    def _trend(self) -> Float[np.ndarray, "4 3"]:
        """The displacement's least-squares fit, as a map of the indices and a one."""
        some = (slice(None), *(slice(None, None, count // 16 + 1) for count in self.grid.shape))
        indices = np.stack(np.broadcast_arrays(*np.indices(self.grid.shape, sparse=True), 1))
        design, shifts = indices[some].reshape(4, -1), self.displacement[some].reshape(3, -1)
        return np.linalg.lstsq(design.T, shifts.T)[0]

    def _solve(self, targets: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3"]:
        """Newton's method from the affine fit. A point halves its step until it gains."""
        linear = self.grid.affine + np.vstack([self._trend.T, np.zeros(4)])
        points = transformed(self.grid.affine @ np.linalg.inv(linear), targets)
        misses, shares = targets - self.to_moving(points), np.ones(len(points))
        sizes, voxel = np.linalg.norm(misses, axis=1), self.grid.spacing.min()
        for _ in range(_NEWTON_STEPS):
            if not len(rows := np.flatnonzero(sizes > _SOLVED * voxel)):
                break
            slopes = self.slopes(points[rows]) + 1e-6 * np.eye(3)
            steps = np.linalg.solve(slopes, misses[rows, :, None])[..., 0]
            limits = np.minimum(1, 4 * sizes[rows] / np.linalg.norm(steps, axis=1))
            trials = points[rows] + (shares[rows] * limits)[:, None] * steps
            left = targets[rows] - self.to_moving(trials)
            # A point that is caught on a kink between two voxels is let through.
            gained = (np.linalg.norm(left, axis=1) < sizes[rows]) | (shares[rows] < 0.2)
            shares[rows] = np.where(gained, 1, shares[rows] / 2)
            rows = rows[gained]
            points[rows], misses[rows] = trials[gained], left[gained]
            sizes[rows] = np.linalg.norm(left[gained], axis=1)
        if lost := np.count_nonzero(sizes > _UNSOLVED * self.grid.spacing.max()):
            raise InputError(f"the warp has no inverse at {lost:,} points, because it folds there")
        return points
