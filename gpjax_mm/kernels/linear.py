"""The kernel of linear maps."""

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.kernels.algebra import Kernel, require_positive
from gpjax_mm.kernels.pairs import Covariances, Pairs, Parameter, as_array


class Linear(Kernel):
    """amplitude² (x - centre)·(y - centre): scaling, shear and small rotations about the centre.

    The amplitude has no unit: it is the standard deviation of each entry of the map's matrix.
    """

    amplitude: Parameter
    centre: Float[np.ndarray | Array, " space"] = eqx.field(converter=as_array)

    def __check_init__(self) -> None:
        require_positive("amplitude", self.amplitude, or_zero=True)

    def evaluate(self, pairs: Pairs) -> Covariances:
        x, y = pairs.x - self.centre, pairs.y - self.centre
        return pairs.inner(self.amplitude**2 * x, y)
