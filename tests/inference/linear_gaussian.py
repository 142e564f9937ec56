"""A linear-Gaussian problem whose posterior is known in closed form."""

import jax.numpy as jnp
import numpy as np

from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.noise import Normal
from gpjax_mm.inference.residuals import LeastSquares, StandardNormal

NOISE = 1.5
DESIGN = np.random.default_rng(0).normal(size=(6, 5))
OBSERVED = DESIGN @ np.array([1.0, -0.5, 0.8, 1.5, -1.0])
PRECISION = np.eye(5) + DESIGN.T @ DESIGN / NOISE**2
COVARIANCE = np.linalg.inv(PRECISION)
MEAN = COVARIANCE @ DESIGN.T @ OBSERVED / NOISE**2


def blocks(vector):
    return {"rotation": jnp.asarray(vector[..., :3]), "shape": jnp.asarray(vector[..., 3:])}


def flat(params):
    return jnp.concatenate([params["rotation"], params["shape"]], axis=-1)


def misfit(params):
    return jnp.sum(DESIGN * flat(params), axis=1) - OBSERVED


def prior():
    return StandardNormal("rotation") + StandardNormal("shape")


def likelihood():
    return LeastSquares(misfit, Normal(NOISE))


def posterior():
    return prior() + likelihood()


def exact():
    return Laplace(blocks(MEAN), jnp.asarray(PRECISION))


def origin():
    return blocks(np.zeros(5))


def assert_moments(draws, mean=MEAN, covariance=COVARIANCE, count=None):
    """Within 4.5 standard errors of `count` independent normal draws, entry by entry."""
    draws = np.asarray(draws, float)
    count, variances = count or len(draws), np.diag(covariance)
    np.testing.assert_array_less(abs(draws.mean(axis=0) - mean), 4.5 * np.sqrt(variances / count))
    errors = np.sqrt((np.outer(variances, variances) + covariance**2) / count)
    np.testing.assert_array_less(abs(np.cov(draws.T) - covariance), 4.5 * errors)
