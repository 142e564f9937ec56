"""Kernels that depend only on the distance between two points."""

import equinox as eqx
import numpy as np

from gpjax_mm.kernels.algebra import Kernel, as_parameters, require_positive, require_scales
from gpjax_mm.kernels.pairs import Covariances, Pairs, Parameter, namespace, root

# exp(-60) is lost beside one in float64, and results that underflow are very slow.
_LOWEST_EXPONENT = -60.0


def _gaussian(pairs: Pairs, amplitude: Parameter, lengthscale: Parameter) -> Covariances:
    exponent = pairs.squared_distances * (-1 / lengthscale**2)
    xp = namespace(exponent)
    return amplitude**2 * xp.exp(xp.clip(exponent, _LOWEST_EXPONENT, 1.0))


class Gaussian(Kernel):
    """amplitude² exp(-|x - y|² / lengthscale²), with no factor 2, as in Scalismo."""

    amplitude: Parameter
    lengthscale: Parameter

    def __check_init__(self) -> None:
        require_positive("amplitude", self.amplitude, or_zero=True)
        require_positive("lengthscale", self.lengthscale)

    def evaluate(self, pairs: Pairs) -> Covariances:
        return _gaussian(pairs, self.amplitude, self.lengthscale)


class MultiScale(Kernel):
    """A sum of Gaussian kernels, one for each amplitude and lengthscale."""

    amplitudes: tuple[Parameter, ...] = eqx.field(converter=as_parameters)
    lengthscales: tuple[Parameter, ...] = eqx.field(converter=as_parameters)

    def __check_init__(self) -> None:
        require_scales(self.amplitudes, "lengthscales", self.lengthscales)

    def evaluate(self, pairs: Pairs) -> Covariances:
        scales = zip(self.amplitudes, self.lengthscales, strict=True)
        total = _gaussian(pairs, *next(scales))
        for scale in scales:
            total = total + _gaussian(pairs, *scale)
        return total


class Wendland(Kernel):
    """A smooth polynomial kernel that is zero beyond `radius`; valid in up to three dimensions.

    amplitude² (1 - r)⁶ (35r² + 18r + 3) / 3 with r = |x - y| / radius: the bounded polynomial
    kernel of thesis 3.2, with q = 2 and D = 3.
    """

    amplitude: Parameter
    radius: Parameter

    def __check_init__(self) -> None:
        require_positive("amplitude", self.amplitude, or_zero=True)
        require_positive("radius", self.radius)

    def evaluate(self, pairs: Pairs) -> Covariances:
        r = root(pairs.squared_distances) / self.radius
        falloff = namespace(r).clip(1 - r, 0.0, 1.0) ** 2
        return self.amplitude**2 / 3 * falloff * falloff**2 * ((35 * r + 18) * r + 3)


class Constant(Kernel):
    """amplitude² for every pair: a translation of the whole object."""

    amplitude: Parameter

    def __check_init__(self) -> None:
        require_positive("amplitude", self.amplitude, or_zero=True)

    def evaluate(self, pairs: Pairs) -> Covariances:
        return self.amplitude**2 * pairs.outer(np.ones(len(pairs.x)), np.ones(len(pairs.y)))
