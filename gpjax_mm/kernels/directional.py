"""Kernels that treat some directions differently from others."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError
from gpjax_mm.kernels.algebra import (
    Kernel,
    KernelLike,
    as_kernel,
    as_parameters,
    map_points,
    require_positive,
)
from gpjax_mm.kernels.pairs import Covariances, Pairs, Parameter, as_array, contract, namespace


def as_direction(vector: Any) -> Any:
    vector = as_array(vector)
    length = (vector**2).sum() ** 0.5
    require_positive("|normal|", length)
    return vector / length


def _transformed(pairs: Pairs, values: Covariances, left: Any, right: Any) -> Covariances:
    """left K rightᵀ for the block K of each pair."""
    if values.ndim == pairs.ndim:
        return values[..., None, None] * contract("ac,bc->ab", left, right)
    return contract("ac,...cd,bd->...ab", left, values, right)


class Anisotropic(Kernel):
    """A kernel whose standard deviation is multiplied by `scales` along the rows of `axes`.

    For a scalar kernel κ this is A κ with A = axesᵀ diag(scales²) axes (thesis eq. 2.13). The axes
    are orthonormal, and the coordinate axes unless given.
    """

    kernel: Kernel = eqx.field(converter=as_kernel)
    scales: tuple[Parameter, ...] = eqx.field(converter=as_parameters)
    axes: Float[np.ndarray | Array, "dim dim"] | None = None

    def __check_init__(self) -> None:
        require_positive("scales", self.scales, or_zero=True)
        if self.axes is not None and np.shape(self.axes) != (len(self.scales),) * 2:
            raise InputError(f"{len(self.scales)} scales for axes of shape {np.shape(self.axes)}")

    @classmethod
    def from_covariance(cls, kernel: KernelLike, covariance: ArrayLike) -> "Anisotropic":
        """A κ for a symmetric positive semi-definite matrix A."""
        matrix = np.asarray(covariance, dtype=np.float64)
        variances, axes = np.linalg.eigh(matrix)
        variances = np.maximum(variances, 0)
        if np.abs(axes * variances @ axes.T - matrix).max() > 1e-6 * variances.max():
            raise InputError("`covariance` is not symmetric positive semi-definite")
        return cls(kernel, np.sqrt(variances), axes.T)

    def evaluate(self, pairs: Pairs) -> Covariances:
        axes = np.eye(len(self.scales)) if self.axes is None else as_array(self.axes)
        scales = namespace(*self.scales).asarray(self.scales)
        stretch = contract("ka,k,kb->ab", axes, scales, axes)
        return _transformed(pairs, self.kernel.evaluate(pairs), stretch, stretch)


class MirrorSymmetric(Kernel):
    """Samples that are symmetric about the plane through `point` with this `normal`.

    With `flip`, displacements are mirrored too (thesis eq. 3.2); without, both sides get the same
    value, as colours do (eq. 3.1). `MirrorSymmetric(k) + k` is nearly symmetric (eq. 3.3).

    This is the covariance of (u(x) + R u(x̄)) / √2. It equals the thesis's two terms where the
    kernel is itself unchanged by mirroring, and unlike them it is valid for every kernel.
    """

    kernel: Kernel = eqx.field(converter=as_kernel)
    normal: Float[np.ndarray | Array, " space"] = eqx.field(
        default=(1.0, 0.0, 0.0), converter=as_direction
    )
    point: Float[np.ndarray | Array, " space"] = eqx.field(default=(0.0,), converter=as_array)
    flip: bool = eqx.field(default=True, static=True)

    def evaluate(self, pairs: Pairs) -> Covariances:
        identity = np.eye(len(self.normal))
        reflection = identity - 2 * self.normal[:, None] * self.normal
        mirrored_x, mirrored_y = (
            contract("is,st->it", points - self.point, reflection) + self.point
            for points in (pairs.x, pairs.y)
        )
        neither, first, second, both = (
            self.kernel.evaluate(pairs.moved(x, y))
            for y in (pairs.y, mirrored_y)
            for x in (pairs.x, mirrored_x)
        )
        if not self.flip:
            return (neither + first + second + both) / 2
        if neither.ndim == pairs.ndim:
            same_side = _transformed(pairs, neither + both, identity / 2, identity)
            return same_side + _transformed(pairs, first + second, reflection / 2, identity)
        return (
            neither
            + _transformed(pairs, first, reflection, identity)
            + _transformed(pairs, second, identity, reflection)
            + _transformed(pairs, both, reflection, reflection)
        ) / 2


class Warped(Kernel):
    """k(warp(x), warp(y)). `lambda x: x / lengths` gives each axis a lengthscale of its own."""

    kernel: Kernel = eqx.field(converter=as_kernel)
    warp: Callable[[Any], Any]

    def evaluate(self, pairs: Pairs) -> Covariances:
        x, y = map_points(self.warp, pairs.x), map_points(self.warp, pairs.y)
        return self.kernel.evaluate(pairs.moved(x, y))
