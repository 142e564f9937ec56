import jax
import numpy as np
import pytest

from gpjax_mm.models.metrics import compactness, generalisation, specificity
from tests.models.shapes import covariance, skewed_model, weighted_eigenvalues

MODEL = skewed_model()
WEIGHTS = MODEL.reference.vertex_weights()
NOISE = np.random.default_rng(0).normal(size=(5, *MODEL.mean.shape))
EXAMPLES = MODEL.sample(jax.random.key(0), 5) + NOISE


def test_specificity_is_the_brute_force_distance_to_the_nearest_example():
    samples = MODEL.sample(jax.random.key(1), 50)
    distances = np.sqrt(np.sum((samples[:, None] - EXAMPLES) ** 2, axis=-1) @ WEIGHTS)
    measured = specificity(MODEL, EXAMPLES, jax.random.key(1), samples=50)
    assert measured == pytest.approx(distances.min(axis=1).mean())


def test_generalisation_is_the_least_squares_residual():
    roots = np.sqrt(WEIGHTS).repeat(3)[:, None]
    design = roots * MODEL.basis.reshape(-1, MODEL.rank)
    squares = np.linalg.lstsq(design, roots * NOISE.reshape(5, -1).T)[1]
    assert generalisation(MODEL, EXAMPLES) == pytest.approx(np.sqrt(squares).mean())


def test_a_model_without_modes_is_as_good_as_its_mean():
    still = MODEL.truncate(0)
    distances = np.sqrt(np.sum((EXAMPLES - MODEL.mean) ** 2, axis=-1) @ WEIGHTS)
    assert generalisation(still, EXAMPLES) == pytest.approx(distances.mean())
    assert specificity(still, EXAMPLES, jax.random.key(0)) == pytest.approx(distances.min())


def test_compactness_accumulates_the_dense_spectrum():
    spectrum = weighted_eigenvalues(covariance(MODEL), MODEL.reference)[: MODEL.rank]
    np.testing.assert_allclose(compactness(MODEL), np.cumsum(spectrum) / spectrum.sum())
