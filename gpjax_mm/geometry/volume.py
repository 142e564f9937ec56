"""Voxel grids and the values on them. World coordinates are RAS, in millimetres."""

import itertools
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Shaped
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError

Affine = Float[np.ndarray, "4 4"]
Shape = tuple[int, int, int]

# In voxels. Headers are float32, and some programs round them further.
_SAME_PLACE = 0.02


def transformed(affine: Affine, points: ArrayLike) -> Float[np.ndarray, "*batch 3"]:
    return np.asarray(points) @ affine[:3, :3].T + affine[:3, 3]


@dataclass(frozen=True, eq=False)
class Grid:
    """`affine` takes a voxel's indices to its centre in the world."""

    shape: Shape
    affine: Affine

    @property
    def spacing(self) -> Float[np.ndarray, "3"]:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def extent(self) -> Float[np.ndarray, "3"]:
        return self.spacing * self.shape

    @property
    def voxel_volume(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    @property
    def size(self) -> float:
        """The side of a cube of the same volume."""
        return float(np.cbrt(self.voxel_volume * np.prod(self.shape)))

    @property
    def centre(self) -> Float[np.ndarray, "3"]:
        return transformed(self.affine, (np.array(self.shape) - 1) / 2)

    def corners(self) -> Float[np.ndarray, "8 3"]:
        ends = [(-0.5, count - 0.5) for count in self.shape]
        return transformed(self.affine, list(itertools.product(*ends)))

    def coordinates(self, affine: Affine | None = None) -> Float[np.ndarray, "3 x y z"]:
        """Every voxel's centre in float32, after an optional map of the world."""
        rows = (self.affine if affine is None else affine @ self.affine)[:3].astype(np.float32)
        i, j, k = np.indices(self.shape, np.float32, sparse=True)
        return np.stack([a * i + b * j + (c * k + d) for a, b, c, d in rows])

    def indices_of(self, points: ArrayLike) -> Float[np.ndarray, "*batch 3"]:
        return transformed(np.linalg.inv(self.affine), points)

    def part(self, low: ArrayLike, high: ArrayLike, shape: Shape) -> "Grid":
        """The box between two fractional indices, cut into `shape` voxels."""
        steps = np.subtract(high, low) / shape
        inner = np.diag([*steps, 1.0])
        inner[:3, 3] = np.add(low, steps / 2)
        return Grid(shape, self.affine @ inner)

    def recut(self, side: int, margin: float = 0.0) -> "Grid":
        """The same box with `side` voxels along each axis, and this share of it added all round."""
        counts = np.array(self.shape)
        return self.part(-0.5 - margin * counts, (1 + margin) * counts - 0.5, (side, side, side))

    def along(self, other: "Grid") -> list[Float[np.ndarray, " _"]]:
        """For each axis, where its voxels lie among the indices of a grid with the same axes."""
        relative = np.linalg.solve(other.affine, self.affine)
        steps = np.diag(relative)[:3]
        if np.abs((relative[:3, :3] - np.diag(steps)) * self.shape).max() > _SAME_PLACE:
            raise InputError("the two grids must have parallel axes, in the same order")
        return [relative[a, 3] + steps[a] * np.arange(self.shape[a]) for a in range(3)]

    def matches(self, other: "Grid") -> bool:
        gaps = other.indices_of(self.corners()) - other.indices_of(other.corners())
        return self.shape == other.shape and bool(np.abs(gaps).max() < _SAME_PLACE)

    def __str__(self) -> str:
        shape, spacing = (" x ".join(f"{n:.4g}" for n in ns) for ns in (self.shape, self.spacing))
        centre = ", ".join(f"{value:z.1f}" for value in self.centre)
        return f"{shape} voxels of {spacing} mm around ({centre})"


@dataclass(frozen=True, eq=False)
class Volume:
    """An image, a label map or, with a last axis of three, a field of vectors."""

    values: Shaped[np.ndarray, "x y z *channels"]
    affine: Affine

    @property
    def grid(self) -> Grid:
        x, y, z = self.values.shape[:3]
        return Grid((x, y, z), self.affine)

    def with_values(self, values: ArrayLike) -> "Volume":
        return Volume(np.asarray(values), self.affine)

    def reordered(self, like: Affine | None = None) -> "Volume":
        """The same voxels, with axes swapped and flipped to follow those of `like`, or RAS."""
        axes = self.affine[:3, :3] / self.grid.spacing
        cosines = axes if like is None else np.linalg.solve(like[:3, :3], axes)
        cosines = cosines / np.linalg.norm(cosines, axis=1, keepdims=True)
        order = max(itertools.permutations(range(3)), key=lambda o: abs(cosines[range(3), o]).sum())
        values, affine = np.moveaxis(self.values, order, range(3)), self.affine[:, [*order, 3]]
        for axis in np.flatnonzero(cosines[range(3), order] < 0).tolist():
            affine[:, 3] += (values.shape[axis] - 1) * affine[:, axis]
            affine[:, axis] *= -1
            values = np.flip(values, axis)
        return Volume(np.ascontiguousarray(values), affine)

    def on_grid_of(self, image: "Volume", what: str) -> "Volume":
        """These values in the axis order of the image that they annotate."""
        reordered = self.reordered(image.affine)
        if not reordered.grid.matches(image.grid):
            raise InputError(
                f"{what} must lie on the image's grid: {reordered.grid}, against {image.grid}"
            )
        return image.with_values(reordered.values)
