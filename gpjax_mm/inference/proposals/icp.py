"""The exact ICP proposal: closest-point steps chained with momentum."""

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, PRNGKeyArray, Scalar

from gpjax_mm.inference.laplace import Laplace, smoothed_laplace
from gpjax_mm.inference.proposals.base import AbstractStep, Part
from gpjax_mm.inference.terms import LogDensity, Params, entries_of
from gpjax_mm.precision import full_precision

_MODES_FOR_EACH_WIDENED = 25
# On an easy posterior, warm-up would trade acceptance for longer steps that save almost nothing.
_LONGEST_STEP = 0.5


class ICP(AbstractStep):
    """Hamiltonian dynamics whose mass matrix is the Gauss-Newton matrix, frozen at the mode.

    A gradient times that matrix's inverse is a point-to-plane ICP update. The Laplace
    approximation's share of the motion is a rotation, done exactly, so the steps only correct
    for what is not Gaussian. The map is reversible and keeps volume, which makes the log ratio
    the change in kinetic energy, however rough the gradients are.
    """

    posterior: LogDensity
    metric: Laplace
    step: float = 0.35
    length: float = 2.0
    max_steps: int = eqx.field(default=24, static=True)
    acceptance: float = eqx.field(default=0.55, static=True)

    @property
    def part(self) -> Part:
        return Part("icp", self.acceptance)

    def propose(self, key: PRNGKeyArray, params: Params, scale: Scalar) -> tuple[Params, Scalar]:
        momentum_key, length_key = jr.split(key)
        # A random length keeps any direction from returning to where it began.
        length = self.length * jr.uniform(length_key, minval=0.7, maxval=1.3)
        longest = jnp.minimum(self.step * scale, _LONGEST_STEP)
        steps = jnp.clip(jnp.ceil(length / longest), 1, self.max_steps)
        step = jnp.minimum(length / steps, longest)
        cosine, sine = jnp.cos(step / 2), jnp.sin(step / 2)
        gradient = jax.grad(lambda white: self.posterior(self.metric.unwhiten(white)))

        def drift(position: Array, momentum: Array) -> tuple[Array, Array]:
            return cosine * position + sine * momentum, cosine * momentum - sine * position

        def leap(_: int, phase: tuple[Array, Array]) -> tuple[Array, Array]:
            position, momentum = drift(*phase)
            return drift(position, momentum + step * (gradient(position) + position))

        start = self.metric.whiten(params)
        momentum = jr.normal(momentum_key, start.shape, start.dtype)
        end, end_momentum = jax.lax.fori_loop(0, steps.astype(int), leap, (start, momentum))
        return self.metric.unwhiten(end), 0.5 * jnp.sum(momentum**2 - end_momentum**2)


def icp(posterior: LogDensity, mode: Params) -> ICP:
    """The default proposal, with its metric taken around `mode`."""
    approximation = smoothed_laplace(posterior, mode)
    return ICP(posterior, icp_metric(approximation))


@jax.jit
def icp_metric(approximation: Laplace) -> Laplace:
    """The approximation, twice as wide along the leading few of many `shape` coefficients.

    Those slide the model over the target, along ridges that curve and so reach further than any
    linearisation says. A few directions that are too light cost no step size.
    """
    mean, factor = approximation.mean, approximation.factor
    entries = entries_of(mean, ["shape"])
    leading = entries[: len(entries) // _MODES_FOR_EACH_WIDENED]
    if not len(leading):
        return approximation
    # The rows of the root span these coefficients in whitened coordinates.
    directions, _ = jnp.linalg.qr(approximation.root[leading].T)
    with jax.default_matmul_precision(full_precision()):
        lighter = factor - 0.5 * (factor @ directions) @ directions.T
        return Laplace(mean, lighter @ lighter.T)
