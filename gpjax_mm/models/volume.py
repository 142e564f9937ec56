"""Gaussian processes of displacements on a box, with standard normal coefficients."""

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.interpolation import along_axes, linear_weights
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.geometry.volume import Grid, transformed
from gpjax_mm.kernels import KernelLike, as_kernel
from gpjax_mm.models.approximation import low_rank_model

Positions = Sequence[Float[np.ndarray, " _"]]
Matrices = tuple[Float[np.ndarray, "_ _"], ...]


class Scaling(eqx.Module):
    sd: Float[np.ndarray, "a b c"]

    def __call__(self, coefficients: Any) -> list[Any]:
        return [self.sd * component for component in coefficients]


class Mixing(eqx.Module):
    basis: Float[np.ndarray, "3 a b c rank"]

    def __call__(self, coefficients: Any) -> list[Any]:
        return [(component * coefficients).sum(axis=-1) for component in self.basis]


class Field(eqx.Module):
    """Coefficients to the three components of the displacement on a grid, in NumPy or JAX."""

    weights: Callable[[Any], list[Any]]
    functions: Matrices

    def __call__(self, coefficients: Any) -> list[Any]:
        return [along_axes(self.functions, weights) for weights in self.weights(coefficients)]


class PointField(eqx.Module):
    """Coefficients to the displacements of scattered points."""

    weights: Callable[[Any], list[Any]]
    functions: Matrices

    def __call__(self, coefficients: Any) -> Any:
        weights = self.weights(coefficients)
        xp = np if isinstance(weights[0], np.ndarray) else jnp
        first, second, third = self.functions
        planes = [(w * third[:, None, None]).sum(axis=-1) for w in weights]
        return xp.stack([((p * second[:, None]).sum(axis=-1) * first).sum(-1) for p in planes], 1)


@dataclass(frozen=True, eq=False)
class VolumeGP(abc.ABC):
    """A displacement is a sum of products of one function for each axis of `box`."""

    box: Grid

    @property
    @abc.abstractmethod
    def weights(self) -> Callable[[Any], list[Any]]:
        """From coefficients to the weights of those products."""

    @property
    @abc.abstractmethod
    def power(self) -> Float[np.ndarray, "*coefficients"]:
        """The mean squared displacement that each coefficient causes."""

    @abc.abstractmethod
    def functions(self, indices: Positions) -> Matrices:
        """Each axis's functions at fractional indices of the box."""

    def coarsened(self, count: int) -> "VolumeGP":
        """The leading block of coefficients that `count` voxels an axis can resolve."""
        return self

    @property
    def rank(self) -> int:
        return self.power.size

    def on(self, grid: Grid) -> Field:
        """On a grid whose axes are the box's."""
        return Field(self.weights, self.functions(grid.along(self.box)))

    def at(self, points: Float[np.ndarray, "n 3"]) -> PointField:
        return PointField(self.weights, self.functions(list(self.box.indices_of(points).T)))


@dataclass(frozen=True, eq=False)
class SeparableGP(VolumeGP):
    """Products of sines, which vanish on the box's faces. Coefficients are (3, *box.shape)."""

    sd: Float[np.ndarray, "a b c"]

    @property
    def weights(self) -> Scaling:
        return Scaling(self.sd)

    @property
    def power(self) -> Float[np.ndarray, "3 a b c"]:
        return np.broadcast_to(self.sd**2 / 8, (3, *self.sd.shape))

    def functions(self, indices: Positions) -> Matrices:
        shares = [
            np.clip((at + 0.5) / n, 0, 1) for at, n in zip(indices, self.box.shape, strict=True)
        ]
        angles = (
            np.pi * np.outer(t, 1 + np.arange(n))
            for t, n in zip(shares, self.sd.shape, strict=True)
        )
        return tuple(np.sin(angle).round(9).astype(np.float32) for angle in angles)

    def coarsened(self, count: int) -> "SeparableGP":
        return SeparableGP(self.box, self.sd[:count, :count, :count].copy())


@dataclass(frozen=True, eq=False)
class DenseGP(VolumeGP):
    """Modes stored at the box's voxels, and linear between them (thesis 6.2)."""

    basis: Float[np.ndarray, "3 a b c rank"]

    @property
    def weights(self) -> Mixing:
        return Mixing(self.basis)

    @property
    def power(self) -> Float[np.ndarray, " rank"]:
        return 3 * np.mean(self.basis**2, axis=(0, 1, 2, 3))

    def functions(self, indices: Positions) -> Matrices:
        return tuple(map(linear_weights, indices, self.box.shape))


def separable_model(box: Grid, kernel: KernelLike) -> SeparableGP:
    """A stationary kernel with one function for each voxel of `box` and each direction.

    The sines are the eigenfunctions of every such kernel that is pinned at the faces, so all its
    scales share one basis. A length away from the faces, the covariance is the kernel's own.
    """
    kernel, origin = as_kernel(kernel), box.centre[None]
    # Two lags a voxel, so that detail which is too fine for the basis is left out, not aliased.
    lags = [np.arange(2 * count + 1) for count in box.shape]
    offsets = np.stack(np.meshgrid(*(lag / 2 for lag in lags), indexing="ij"), -1) * box.spacing
    covariances = np.asarray(kernel.gram(origin + offsets.reshape(-1, 3), origin))
    probes = np.random.default_rng(0).uniform(-2, 2, (8, 3)) * box.spacing
    elsewhere = origin + 0.37 * box.extent
    turned = np.asarray(kernel.gram(elsewhere - probes[:, [1, 2, 0]] * [1, -1, 1], elsewhere))
    if covariances.ndim > 2 or not np.allclose(kernel.gram(origin + probes, origin), turned, 1e-4):
        raise InputError(
            "a separable model needs a scalar kernel of the distance alone: use `dense_model`"
        )
    transforms = []
    for lag, count in zip(lags, box.shape, strict=True):
        cosines = np.cos(np.pi * np.outer(1 + np.arange(count), lag / lag[-1])) * 2 / count
        cosines[:, [0, -1]] /= 2
        transforms.append(cosines)
    variances = along_axes(transforms, covariances.reshape(offsets.shape[:3]))
    # The floor keeps products from underflowing.
    return SeparableGP(box, np.sqrt(np.maximum(variances, 1e-14 * variances.max())).astype("f4"))


def dense_model(box: Grid, kernel: KernelLike, rank: int) -> DenseGP:
    """The leading `rank` modes of any kernel, each stored at every voxel of a coarse `box`."""
    points = transformed(box.affine, np.indices(box.shape).reshape(3, -1).T)
    basis = low_rank_model(Mesh(points, np.empty((0, 3))), kernel, rank=rank).basis
    return DenseGP(box, np.moveaxis(basis, 1, 0).reshape(3, *box.shape, -1).astype(np.float32))


def affine_model(grid: Grid, *, shift: float, turn: float, strain: float) -> DenseGP:
    """The twelve affine motions about a grid's centre, with these standard deviations."""
    units = np.eye(9).reshape(9, 3, 3)
    rows, columns = np.divmod(np.arange(9), 3)
    symmetric, skew = units + units.mT, units - units.mT
    linear = np.where((rows <= columns)[:, None, None], strain * symmetric / 2, turn * skew)
    corners = (grid.corners() - grid.centre).T
    shifts = np.broadcast_to(shift * np.eye(3)[..., None], (3, 3, 8))
    modes = np.concatenate([shifts, linear @ corners]).reshape(12, 3, 2, 2, 2)
    # An affine field is linear between the corners, which are this box's voxels.
    return DenseGP(grid.recut(2, margin=0.5), np.moveaxis(modes, 0, -1).astype(np.float32))
