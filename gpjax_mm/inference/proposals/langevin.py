"""The Metropolis-adjusted Langevin proposal."""

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import ArrayLike, PRNGKeyArray, Scalar

from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.proposals.base import AbstractStep, Part, positive
from gpjax_mm.inference.proposals.whitening import Whitening
from gpjax_mm.inference.terms import LogDensity, Params


class Langevin(AbstractStep):
    posterior: LogDensity
    metric: Whitening
    step: Scalar

    @property
    def part(self) -> Part:
        return Part(f"langevin({self.metric.name})", 0.57)

    def propose(self, key: PRNGKeyArray, params: Params, scale: Scalar) -> tuple[Params, Scalar]:
        gradient = jax.grad(lambda white: self.posterior(self.metric.unwhiten(white, params)))
        step, old = self.step * scale, self.metric.whiten(params)
        noise = jr.normal(key, old.shape)
        velocity = noise + step / 2 * gradient(old)
        new = old + step * velocity
        noise_back = velocity + step / 2 * gradient(new)
        return self.metric.unwhiten(new, params), 0.5 * jnp.sum(noise**2 - noise_back**2)


def langevin(posterior: LogDensity, metric: str | Laplace, step: ArrayLike = 0.5) -> Langevin:
    """A gradient step plus noise: preconditioned by a Laplace approximation, or in one block."""
    return Langevin(posterior, Whitening.of(metric), positive("`step`", step))
