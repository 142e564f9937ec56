"""Noise models: what a residual costs."""

import abc
import math

import equinox as eqx
import jax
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


class AbstractRobustNoise(AbstractNoise):
    """Noise of about `scale`, with tails so heavy that a far residual loses its pull."""

    scale: eqx.AbstractVar[Float[ArrayLike, "..."]]

    def outlier_probability(self, residuals: Float[Array, " n"]) -> Float[Array, " n"]:
        """The share of its weight that each residual has lost, against a residual of zero."""
        return 1 - jnp.divide(self.precision(residuals), self.precision(jnp.zeros_like(residuals)))


class StudentT(AbstractRobustNoise):
    scale: Float[ArrayLike, "..."] = 1.0
    degrees: Float[ArrayLike, ""] = 4.0

    def log_density(self, residuals: Float[Array, " n"]) -> Float[Array, " n"]:
        return jax.scipy.stats.t.logpdf(residuals, self.degrees, scale=self.scale)

    def precision(self, residuals: Float[Array, " n"]) -> Float[ArrayLike, "#n"]:
        return (self.degrees + 1) / (self.degrees * jnp.square(self.scale) + residuals**2)


class GemanMcClure(AbstractRobustNoise):
    """Normal near zero; a residual far past `reach` scales costs only reach² / 2.

    It has no normalising constant, so the normal's stands in.
    """

    scale: Float[ArrayLike, "..."] = 1.0
    reach: Float[ArrayLike, ""] = 3.0

    def _kept(self, residuals: Float[Array, " n"]) -> Float[Array, " n"]:
        return 1 / (1 + (residuals / self.scale / self.reach) ** 2)

    def log_density(self, residuals: Float[Array, " n"]) -> Float[Array, " n"]:
        return Normal(self.scale).log_density(residuals * jnp.sqrt(self._kept(residuals)))

    def precision(self, residuals: Float[Array, " n"]) -> Float[ArrayLike, "#n"]:
        return jnp.square(self._kept(residuals) / self.scale)


class OutlierMixture(AbstractRobustNoise):
    """Normal, but for a `share` of outliers that are as likely anywhere in a `span` of scales."""

    scale: Float[ArrayLike, "..."] = 1.0
    share: Float[ArrayLike, "..."] = 0.1
    span: Float[ArrayLike, "..."] = 100.0

    def _parts(self, residuals: Float[Array, " n"]) -> tuple[Array, Array]:
        inlier = jnp.log(1 - self.share) + Normal(self.scale).log_density(residuals)
        return inlier, jnp.log(self.share / (self.span * self.scale))

    def log_density(self, residuals: Float[Array, " n"]) -> Float[Array, " n"]:
        return jnp.logaddexp(*self._parts(residuals))

    def outlier_probability(self, residuals: Float[Array, " n"]) -> Float[Array, " n"]:
        inlier, outlier = self._parts(residuals)
        return jax.nn.sigmoid(outlier - inlier)

    def precision(self, residuals: Float[Array, " n"]) -> Float[ArrayLike, "#n"]:
        inlier, outlier = self._parts(residuals)
        return jax.nn.sigmoid(inlier - outlier) / jnp.square(self.scale)
