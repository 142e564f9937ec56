"""Kernels that depend only on the distance between two points."""

from collections.abc import Sequence

import equinox as eqx

from gpjax_mm.errors import InputError
from gpjax_mm.kernels.algebra import Kernel, require_positive
from gpjax_mm.kernels.pairs import Covariances, Pairs, Parameter, namespace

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

    amplitudes: Sequence[Parameter] = eqx.field(converter=tuple)
    lengthscales: Sequence[Parameter] = eqx.field(converter=tuple)

    def __check_init__(self) -> None:
        if not 0 < len(self.amplitudes) == len(self.lengthscales):
            raise InputError(
                f"{len(self.amplitudes)} amplitudes for {len(self.lengthscales)} lengthscales: "
                "give one of each for every scale"
            )
        require_positive("amplitudes", self.amplitudes, or_zero=True)
        require_positive("lengthscales", self.lengthscales)

    def evaluate(self, pairs: Pairs) -> Covariances:
        scales = zip(self.amplitudes, self.lengthscales, strict=True)
        total = _gaussian(pairs, *next(scales))
        for scale in scales:
            total = total + _gaussian(pairs, *scale)
        return total
