import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gpjax_mm as mm

RESIDUALS = np.array([-40.0, -3.0, -0.2, 0.7, 6.0], np.float32)


@pytest.mark.parametrize("kind", [mm.Normal, mm.StudentT, mm.GemanMcClure, mm.OutlierMixture])
@given(scale=st.floats(0.5, 20))
def test_the_precision_is_the_slope_over_the_residual(kind, scale):
    noise = kind(scale)
    slope = jax.grad(lambda r: noise.log_density(r).sum())(RESIDUALS)
    np.testing.assert_allclose(noise.precision(RESIDUALS) * RESIDUALS, -slope, 2e-3, 1e-6)


def test_the_densities_are_the_textbook_ones():
    student = stats.t.logpdf(RESIDUALS, 3, scale=2)
    np.testing.assert_allclose(mm.StudentT(2.0, 3.0).log_density(RESIDUALS), student, 1e-5)
    squares = (RESIDUALS / 2) ** 2
    saturating = stats.norm.logpdf(0, scale=2) - 3**2 / 2 * squares / (3**2 + squares)
    np.testing.assert_allclose(mm.GemanMcClure(2.0, 3.0).log_density(RESIDUALS), saturating, 1e-5)
    inlier, outlier = 0.8 * stats.norm.pdf(RESIDUALS, scale=2), 0.2 / 100
    mixture = mm.OutlierMixture(2.0, share=0.2, span=50.0)
    np.testing.assert_allclose(np.exp(mixture.log_density(RESIDUALS)), inlier + outlier, 1e-5)
    probability = mixture.outlier_probability(RESIDUALS)
    np.testing.assert_allclose(probability, outlier / (inlier + outlier), 1e-5)


@pytest.mark.parametrize("kind", [mm.StudentT, mm.GemanMcClure, mm.OutlierMixture])
def test_a_robust_mean_ignores_outliers_and_names_them(kind):
    data = np.r_[np.linspace(-1, 1, 21), 60, 70, 80].astype(np.float32)
    term = mm.LeastSquares(lambda params: data - params["mean"], kind())
    mean = mm.maximize(term, {"mean": np.array([0.8])})["mean"]
    assert abs(mean[0]) < 0.02
    assert list(np.flatnonzero(kind().outlier_probability(data - mean) > 0.5)) == [21, 22, 23]
