"""Kernels that vary over the object."""

import equinox as eqx

from gpjax_mm.kernels.algebra import Kernel, as_kernel
from gpjax_mm.kernels.fields import Field, as_field
from gpjax_mm.kernels.pairs import Covariances, Pairs, Points


class Mask(Kernel):
    """w(x) w(y). `Mask(weight) * kernel` confines a kernel to where the weight is not zero."""

    weight: Field = eqx.field(converter=as_field)

    def evaluate(self, pairs: Pairs) -> Covariances:
        return pairs.outer(self.weight.at(pairs.x), self.weight.at(pairs.y))


class _Complement(Field):
    weight: Field

    def at(self, points: Points) -> Covariances:
        return 1 - self.weight.at(points)


class ChangePoint(Kernel):
    """The kernel `inside` where the weight is 1 and `outside` where it is 0, blended in between."""

    inside: Kernel = eqx.field(converter=as_kernel)
    outside: Kernel = eqx.field(converter=as_kernel)
    weight: Field = eqx.field(converter=as_field)

    def evaluate(self, pairs: Pairs) -> Covariances:
        blend = Mask(self.weight) * self.inside + Mask(_Complement(self.weight)) * self.outside
        return blend.evaluate(pairs)
