"""Kernels whose samples are splines."""

import operator
from functools import reduce
from typing import Any, Literal

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.errors import InputError
from gpjax_mm.kernels.algebra import Kernel, as_parameters, require_positive, require_scales
from gpjax_mm.kernels.pairs import (
    Covariances,
    Pairs,
    Parameter,
    as_array,
    contract,
    namespace,
    root,
)

# Points that share a knot are under 4 knots apart, so their knots differ by less than 8. Counting
# knots modulo 8 then turns the sum over an endless lattice into a product of 8 features.
_PERIOD = 8


def cubic_bspline(t: Any) -> Any:
    """The cubic B-spline with knots at the integers, centred on zero."""
    xp = namespace(t)
    outer, inner = xp.maximum(2 - xp.abs(t), 0), xp.maximum(1 - xp.abs(t), 0)
    return (outer * outer**2 - 4 * inner * inner**2) / 6


def _lattice_kernel(pairs: Pairs, origin: Any, spacing: Parameter) -> Covariances:
    def features(t: Any) -> Any:
        return cubic_bspline((t[:, None] - np.arange(_PERIOD)) % _PERIOD - _PERIOD / 2)

    def along(s: Any, t: Any) -> Any:
        at_s, at_t = pairs.spread(s, t)
        return pairs.inner(features(s), features(t)) * (abs(at_s - at_t) < _PERIOD / 2)

    x, y = (pairs.x - origin) / spacing, (pairs.y - origin) / spacing
    return reduce(operator.mul, map(along, x.T, y.T))


class BSpline(Kernel):
    """A cubic free-form deformation whose control points move independently (thesis eq. 2.11).

    The control points lie `spacing` apart along the axes, one of them at `origin`, and move with
    the standard deviation `amplitude`. A point in space moves by about a third of that.
    """

    amplitude: Parameter
    spacing: Parameter
    origin: Float[np.ndarray | Array, " space"] = eqx.field(default=(0.0,), converter=as_array)

    def __check_init__(self) -> None:
        require_positive("amplitude", self.amplitude, or_zero=True)
        require_positive("spacing", self.spacing)

    def evaluate(self, pairs: Pairs) -> Covariances:
        return self.amplitude**2 * _lattice_kernel(pairs, self.origin, self.spacing)


class MultiScaleBSpline(Kernel):
    """A sum of `BSpline` kernels. Level j of thesis eq. 2.10 has spacing 2⁻ʲ and amplitude √γⱼ."""

    amplitudes: tuple[Parameter, ...] = eqx.field(converter=as_parameters)
    spacings: tuple[Parameter, ...] = eqx.field(converter=as_parameters)
    origin: Float[np.ndarray | Array, " space"] = eqx.field(default=(0.0,), converter=as_array)

    def __check_init__(self) -> None:
        require_scales(self.amplitudes, "spacings", self.spacings)

    def evaluate(self, pairs: Pairs) -> Covariances:
        levels = [
            amplitude**2 * _lattice_kernel(pairs, self.origin, spacing)
            for amplitude, spacing in zip(self.amplitudes, self.spacings, strict=True)
        ]
        return reduce(operator.add, levels)


class ThinPlateSpline(Kernel):
    """The bending part of a thin-plate spline, with r = |x - y| / radius.

    `power` 2 is the classic r² log r, 1 is -r (least bending energy in three dimensions) and 3 is
    r³. None of these is a covariance as it stands, so the affine map that fits the deformation best
    at centre ± radius on each axis is taken out. Add `Linear` and `Constant` to allow it again.
    """

    amplitude: Parameter
    radius: Parameter
    centre: Float[np.ndarray | Array, " space"] = eqx.field(converter=as_array)
    power: Literal[1, 2, 3] = eqx.field(default=2, static=True)

    def __check_init__(self) -> None:
        require_positive("amplitude", self.amplitude, or_zero=True)
        require_positive("radius", self.radius)
        if self.power not in (1, 2, 3):
            raise InputError(f"`power` is 1, 2 or 3, not {self.power}")

    def evaluate(self, pairs: Pairs) -> Covariances:
        x, y = (pairs.x - self.centre) / self.radius, (pairs.y - self.centre) / self.radius
        anchors = np.concatenate([np.eye(x.shape[1]), -np.eye(x.shape[1])])
        among_anchors = self._radial(Pairs(anchors, anchors, crossed=True))

        def affine_and_radial(points: Any) -> tuple[Any, Any]:
            affine = 1 / len(anchors) + contract("is,as->ia", points, anchors) / 2
            radial = self._radial(Pairs(points, anchors, crossed=True))
            return affine, radial - contract("ia,ab->ib", affine, among_anchors) / 2

        (affine_x, radial_x), (affine_y, radial_y) = affine_and_radial(x), affine_and_radial(y)
        removed = pairs.inner(affine_x, radial_y) + pairs.inner(radial_x, affine_y)
        return self.amplitude**2 * (self._radial(pairs.moved(x, y)) - removed)

    def _radial(self, pairs: Pairs) -> Covariances:
        squares = pairs.squared_distances
        if self.power == 2:
            xp = namespace(squares)
            return squares * xp.log(xp.where(squares > 0, squares, 1)) / 2
        return -root(squares) if self.power == 1 else squares * root(squares)
