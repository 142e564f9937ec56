"""An image made ready to register, whatever its axis order, intensity unit and empty margins."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.interpolation import resampled, values_at
from gpjax_mm.geometry.volume import Affine, Grid, Volume, transformed

_FOREGROUND, _NOISE_SDS = 0.1, 5.0
_BRIGHTEST = 1.5  # Of the 99th percentile, so that a bright marker cannot rule a term.
# Shares of the largest cross-section: a smaller one is a speck, and an end this wide was cut.
_SPECK, _CUT = 0.005, 0.35
_MARGIN, _REACH = 0.03, 0.1
_FEWEST_SLICES = 4


@dataclass(frozen=True)
class Scan:
    """The box around the object, with a background of zero and bright tissue near one.

    `cut` says at which faces the object goes on beyond what was scanned.
    """

    image: Volume
    foreground: Bool[np.ndarray, "x y z"]
    cut: Bool[np.ndarray, "3 2"]
    mask: Volume | None

    @property
    def grid(self) -> Grid:
        return self.image.grid

    def centroid(self) -> Float[np.ndarray, "3"]:
        indices = [np.average(np.arange(len(a)), weights=a) for a in _areas(self.foreground)]
        return transformed(self.image.affine, indices)

    def principal_axes(self) -> Float[np.ndarray, "3 3"]:
        """A rotation whose columns are the object's axes, the longest last."""
        points = transformed(self.image.affine, np.argwhere(self.foreground[::2, ::2, ::2]))
        axes = np.linalg.eigh(np.cov(points.T))[1]
        return axes * np.linalg.det(axes)

    def at(self, side: int) -> Volume:
        return resampled(self.image, self.grid.recut(side))

    def around(self, box: Grid, affine: Affine, side: int) -> Volume:
        """Like `at`, but only the part that a box in another world can be warped to."""
        indices = self.grid.indices_of(transformed(affine, box.recut(2, _REACH).corners()))
        end = np.array(self.grid.shape) - 0.5
        low = np.clip(indices.min(axis=0), -0.5, end - 1)
        high = np.clip(indices.max(axis=0), low + 1, end)
        return resampled(self.image, self.grid.part(low, high, (side, side, side)))

    def contains(self, grid: Grid, affine: Affine | None = None) -> Bool[np.ndarray, "x y z"]:
        """Whether each voxel of a grid, after `affine`, lies on the object."""
        affine = np.eye(4) if affine is None else affine
        indices = grid.coordinates(np.linalg.solve(self.image.affine, affine))
        return values_at(self.foreground, indices, "nearest")

    def knows(self, grid: Grid, affine: Affine | None = None) -> Bool[np.ndarray, "x y z"]:
        """Whether each voxel of a grid, after `affine`, is in the mask and not beyond a cut."""
        known = np.ones(grid.shape, bool)
        if self.mask is None and not self.cut.any():
            return known
        affine = np.eye(4) if affine is None else affine
        indices = grid.coordinates(np.linalg.solve(self.image.affine, affine))
        for at, count, (low, high) in zip(indices, self.grid.shape, self.cut, strict=True):
            known &= ~(low & (at < -0.5) | high & (at > count - 0.5))
        if self.mask is not None:
            indices = grid.coordinates(np.linalg.solve(self.mask.affine, affine))
            known &= values_at(self.mask.values, indices, "nearest")
        return known


def prepare(volume: Volume, mask: Volume | None, role: str) -> Scan:
    """`role` names the image in messages."""
    if volume.values.ndim != 3 or min(volume.values.shape) < _FEWEST_SLICES:
        raise InputError(
            f"the {role} image has the shape {volume.values.shape}; "
            f"a volume needs three axes of at least {_FEWEST_SLICES} voxels"
        )
    volume = volume.reordered()
    values, threshold = normalised(volume.values, role)
    foreground = np.abs(values) > threshold
    if mask is not None:
        mask = mask.on_grid_of(volume, f"the {role} mask")
        mask = mask.with_values(np.nan_to_num(mask.values) != 0)
        if not (foreground & mask.values).any():
            raise InputError(f"the {role} mask covers nothing of its image")

    areas = _areas(foreground)
    ends = np.array([np.flatnonzero(area > _SPECK * area.max())[[0, -1]] for area in areas])
    if np.ptp(ends, axis=1).min() + 1 < _FEWEST_SLICES:
        raise InputError(f"the {role} image is empty but for fewer than {_FEWEST_SLICES} slices")
    cut = np.array([area[at] > _CUT * area.max() for area, at in zip(areas, ends, strict=True)])
    if cut.all():  # A block in empty space has flat faces of its own.
        cut = ends == np.outer(np.array(values.shape) - 1, [0, 1])
    margins = np.ceil(_MARGIN * np.ptp(ends, axis=1, keepdims=True) + 1).astype(int) * ~cut
    inner = tuple(slice(low, high + 1) for low, high in ends)
    affine = volume.affine.copy()
    affine[:3, 3] = transformed(affine, ends[:, 0] - margins[:, 0])
    image = Volume(np.pad(values[inner], margins), affine)
    return Scan(image, np.pad(foreground[inner], margins), cut, mask)


def normalised(values: np.ndarray, role: str) -> tuple[np.ndarray, float]:
    """The intensities from background to bright tissue, and the least that is not background."""
    values = np.nan_to_num(values.astype(np.float32), False, 0, 0, 0)
    border = np.concatenate([values.take([0, -1], axis).ravel() for axis in range(3)])
    # The narrowest quarter of the border's values is the background, be it dark or bright.
    border, span = np.sort(border), len(border) // 4
    widths = border[span:] - border[:-span]
    values = values - border[widths.argmin() + span // 2]
    sizes = np.abs(values)
    if not sizes.any():
        raise InputError(f"the {role} image has the same value everywhere")
    sizes = sizes[sizes > 0]
    above = sizes[sizes >= sizes.mean(dtype=float)]
    above = above[above >= _FOREGROUND * np.quantile(above, 0.9)]
    bright = float(np.quantile(above, 0.99))
    noise = 1.6 * widths.min() / bright  # A normal's central quarter is 0.64 sds wide.
    values *= np.float32((1 if values.sum(dtype=float) >= 0 else -1) / bright)
    threshold = float(np.clip(_NOISE_SDS * noise, _FOREGROUND, 3 * _FOREGROUND))
    return np.clip(values, -_BRIGHTEST, _BRIGHTEST), threshold


def _areas(foreground: Bool[np.ndarray, "x y z"]) -> list[np.ndarray]:
    return [np.count_nonzero(foreground, axis=others) for others in ((1, 2), (0, 2), (0, 1))]
