"""Noise models: what a residual costs."""

import abc
import math

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


class AbstractNoise(eqx.Module):
    @abc.abstractmethod
    def log_density(self, residuals: Float[Array, " n"]) -> Float[Array, " n"]: ...

    @abc.abstractmethod
    def precision(self, residuals: Float[Array, " n"]) -> Float[ArrayLike, "#n"]:
        """The reweighted least-squares weight: -d log_density / d residual, over the residual."""


class Normal(AbstractNoise):
    scale: Float[ArrayLike, "..."] = 1.0

    def log_density(self, residuals: Float[Array, " n"]) -> Float[Array, " n"]:
        return -0.5 * (residuals / self.scale) ** 2 - jnp.log(self.scale * math.sqrt(2 * math.pi))

    def precision(self, residuals: Float[Array, " n"]) -> Float[ArrayLike, "#n"]:
        return 1 / jnp.square(self.scale)
