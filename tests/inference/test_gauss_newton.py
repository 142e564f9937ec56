import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from scipy.stats import multivariate_normal

import gpjax_mm as mm
from gpjax_mm.inference.gauss_newton import gauss_newton
from gpjax_mm.inference.laplace import smoothed_laplace


@jax.jit
def solve_linear(matrix, data):
    likelihood = mm.LeastSquares(lambda p: matrix @ p["shape"] - data, mm.Normal(0.5))
    posterior = mm.StandardNormal("shape") + likelihood
    mode, _ = gauss_newton(posterior, {"shape": jnp.zeros(4)}, jnp.ones(3))
    normal = mm.laplace(posterior, mode)
    return normal, smoothed_laplace(posterior, normal), smoothed_laplace(posterior, mode)


@given(st.integers(0, 10_000))
def test_a_linear_gaussian_posterior_is_found_exactly(seed):
    rng = np.random.default_rng(seed)
    matrix, data, point = rng.normal(size=(7, 4)), rng.normal(size=7), rng.normal(size=4)
    covariance = np.linalg.inv(np.eye(4) + 4 * matrix.T @ matrix)
    mean = covariance @ matrix.T @ data * 4
    for normal in solve_linear(matrix, data):
        np.testing.assert_allclose(normal.mean["shape"], mean, atol=1e-4)
        np.testing.assert_allclose(normal.covariance, covariance, atol=1e-4)
        expected = multivariate_normal(mean, covariance).logpdf(point)
        np.testing.assert_allclose(normal.log_prob({"shape": point}), expected, rtol=1e-3)


def test_damping_rescues_steps_that_overshoot():
    def residuals(x):
        return jnp.arctan(jnp.array([x[0] - 1, x[1] + x[0]]))  # Plain Newton diverges from afar.

    posterior = mm.Posterior((mm.LeastSquares(lambda p: residuals(p["x"])),))
    mode, _ = gauss_newton(posterior, {"x": jnp.array([5.0, 3.0])}, jnp.ones(40))
    np.testing.assert_allclose(mode["x"], least_squares(residuals, [0.9, -0.9]).x, atol=1e-3)


def test_smoothing_sees_through_ripples():
    def rippled(params):
        return params["x"] + 0.03 * jnp.sin(100 * params["x"])

    posterior, mode = mm.LeastSquares(rippled), {"x": jnp.zeros(30)}
    normal = mm.laplace(posterior, mode)
    np.testing.assert_allclose(np.diag(normal.covariance), 1 / 16, rtol=1e-3)
    smoothed = smoothed_laplace(posterior, normal).covariance
    assert 0.5 < np.median(np.diag(smoothed)) < 2
    np.testing.assert_allclose(smoothed_laplace(posterior, mode).covariance, smoothed, rtol=1e-2)
