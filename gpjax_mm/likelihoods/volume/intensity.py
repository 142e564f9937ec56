"""How well the warped moving image explains the fixed one.

Neighbouring voxels do not err independently. Each term counts one observation for each cube of
side `cell`, so that a finer grid does not narrow the posterior.
"""

import abc

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Scalar

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.interpolation import along_axes
from gpjax_mm.geometry.volume import Affine, Volume
from gpjax_mm.inference.noise import AbstractNoise
from gpjax_mm.inference.terms import AbstractTerm, Params
from gpjax_mm.likelihoods.volume.warped import Warped, warped
from gpjax_mm.models.volume import VolumeGP

Image = Float[Array, "x y z"]

_BINS = 32
_FLAT = 0.01  # Of an image's range: a window with less contrast than this says little.
_EXPLAINED = 0.9  # The most of a window's variance that the other image is believed to explain.


class IntensityTerm(AbstractTerm):
    """`weights` say how many independent observations each voxel stands for."""

    moving: eqx.AbstractVar[Warped]
    weights: eqx.AbstractVar[Image]

    @abc.abstractmethod
    def log_density(self, values: Image) -> Scalar: ...

    @abc.abstractmethod
    def precisions(self, values: Image) -> Image:
        """The Gauss-Newton weight of each warped value."""

    def __call__(self, params: Params) -> Scalar:
        return self.log_density(self.moving(params))

    def rows(self, params: Params) -> list[Image]:
        """A vector g at each voxel, such that g gᵀ is the precision of its displacement."""
        values, slopes = self.moving.with_slopes(params)
        root = jnp.sqrt(self.precisions(values))
        return [root * slope for slope in slopes]


class SquaredDifference(IntensityTerm):
    moving: Warped
    weights: Image
    fixed: Image
    noise: AbstractNoise

    def log_density(self, values: Image) -> Scalar:
        # Less that of a perfect match, so that float32 keeps its digits for what changes.
        perfect = self.noise.log_density(jnp.zeros(()))
        return jnp.sum(self.weights * (self.noise.log_density(values - self.fixed) - perfect))

    def precisions(self, values: Image) -> Image:
        return self.weights * self.noise.precision(values - self.fixed)


class CrossCorrelation(IntensityTerm):
    """In each window, the gain in likelihood from regressing one image on the other."""

    moving: Warped
    weights: Image
    fixed: Image
    windows: tuple[Float[Array, "_ _"], ...]
    counts: Float[Array, "a b c"]
    fixed_mean: Float[Array, "a b c"]
    fixed_variance: Float[Array, "a b c"]

    def _explained(self, values: Image) -> tuple[Array, Array]:
        """Each window's squared correlation, and the variance of its warped values."""
        mean, square, product = (
            along_axes(self.windows, self.weights * values * other) / self.counts
            for other in (1.0, values, self.fixed)
        )
        variance = jnp.abs(square - mean**2) + _FLAT**2
        covariance = product - mean * self.fixed_mean
        return jnp.minimum(covariance**2 / (variance * self.fixed_variance), 1), variance

    def log_density(self, values: Image) -> Scalar:
        return -0.5 * jnp.sum(self.counts * jnp.log1p(-_EXPLAINED * self._explained(values)[0]))

    def precisions(self, values: Image) -> Image:
        explained, variance = self._explained(values)
        by_window = _EXPLAINED * explained / (1 - _EXPLAINED * explained) / variance
        return self.weights * along_axes([window.T for window in self.windows], by_window)


class MutualInformation(IntensityTerm):
    """The gain in likelihood from the joint histogram over independent intensities."""

    moving: Warped
    weights: Image
    fixed_bins: Int[Array, "x y z"]

    def _cells(self, values: Image) -> tuple[Array, Array]:
        """The lower of the two cells that share each voxel, and the upper one's share."""
        position = jnp.clip(values * (_BINS - 1), 0, _BINS - 1.001)
        low = position.astype(jnp.int32)
        return self.fixed_bins * _BINS + low, position - low

    def _table(self, values: Image) -> tuple[Array, Array]:
        """The smoothed histogram, and its log ratio to the product of its margins."""
        cells, shares = self._cells(values)
        # A table for each slice keeps the float32 sums short.
        tally = jax.vmap(lambda c, w: jnp.zeros(_BINS**2).at[c].add(w, mode="promise_in_bounds"))
        whole, upper = (tally(cells, self.weights * part).sum(axis=0) for part in (1.0, shares))
        counts = (whole - upper + jnp.roll(upper, 1)).reshape(_BINS, _BINS)
        counts = _blurred(jnp.maximum(counts, 0)) + 1e-7 * jnp.sum(whole) + 1e-12
        margins = counts.sum(axis=0) * counts.sum(axis=1, keepdims=True)
        return counts, jnp.log(counts * counts.sum() / margins)

    def log_density(self, values: Image) -> Scalar:
        counts, gains = self._table(values)
        return jnp.sum(counts * gains)

    def precisions(self, values: Image) -> Image:
        """The Fisher information of the moving intensity, given the fixed one."""
        counts, gains = self._table(values)
        scores = jnp.diff(_blurred(gains), axis=1) * (_BINS - 1)
        between = counts[:, 1:] + counts[:, :-1]
        information = jnp.sum(between * scores**2, axis=1) / between.sum(axis=1)
        return self.weights * information[self.fixed_bins]


def _blurred(table: Float[Array, "bins bins"]) -> Float[Array, "bins bins"]:
    for _ in range(2):
        padded = jnp.concatenate([table[:1], table, table[-1:]])
        table = (padded[:-2] + 4 * table + padded[2:]).T / 6
    return table


def _weights(fixed: Volume, mask: Volume | None, cell: float) -> np.ndarray:
    inside = np.ones(fixed.grid.shape) if mask is None else mask.on_grid_of(fixed, "a mask").values
    return (inside * (fixed.grid.voxel_volume / cell**3)).astype(np.float32)


def _in_unit_range(image: Volume) -> Volume:
    """With a few extreme voxels left outside it."""
    low, high = np.quantile(image.values.ravel()[::7], [0.001, 0.999])
    return image.with_values(((image.values - low) / (high - low or 1)).astype(np.float32))


def squared_difference(
    model: VolumeGP,
    fixed: Volume,
    moving: Volume,
    *,
    cell: float,
    noise: AbstractNoise,
    affine: Affine | None = None,
    mask: Volume | None = None,
) -> SquaredDifference:
    """For images whose intensities agree, but for `noise`, which may be robust."""
    image = warped(model, fixed.grid, moving, affine)
    values = np.asarray(fixed.values, np.float32)
    return SquaredDifference(image, *on_device((_weights(fixed, mask, cell), values, noise)))


def cross_correlation(
    model: VolumeGP,
    fixed: Volume,
    moving: Volume,
    *,
    cell: float,
    window: float,
    affine: Affine | None = None,
    mask: Volume | None = None,
) -> CrossCorrelation:
    """For intensities that are linearly related within Gaussian windows of the sd `window`."""
    windows = []
    for count, spacing in zip(fixed.grid.shape, fixed.grid.spacing, strict=True):
        # One for every second voxel. They sum to one, so each voxel counts once.
        gaps = np.arange(0.5, count, 2)[:, None] - np.arange(count)
        bells = np.exp(-0.5 * (gaps / max(window / spacing, 0.8)) ** 2).round(4)
        windows.append((bells / bells.sum(axis=0)).astype(np.float32))
    weights, values = _weights(fixed, mask, cell), _in_unit_range(fixed).values
    counts = along_axes(windows, weights) + 1e-6 * weights.max() + 1e-20
    mean, square = (along_axes(windows, weights * v) / counts for v in (values, values**2))
    image = warped(model, fixed.grid, _in_unit_range(moving), affine)
    variance = np.abs(square - mean**2) + _FLAT**2
    return CrossCorrelation(
        image, *on_device((weights, values, tuple(windows), counts, mean, variance))
    )


def mutual_information(
    model: VolumeGP,
    fixed: Volume,
    moving: Volume,
    *,
    cell: float,
    affine: Affine | None = None,
    mask: Volume | None = None,
) -> MutualInformation:
    """For different contrasts, whose intensities may be related in any way."""
    bins = np.rint(np.clip(_in_unit_range(fixed).values, 0, 1) * (_BINS - 1)).astype(np.int32)
    image = warped(model, fixed.grid, _in_unit_range(moving), affine)
    return MutualInformation(image, *on_device((_weights(fixed, mask, cell), bins)))
