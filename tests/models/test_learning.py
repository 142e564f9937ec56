import jax
import numpy as np
import optax
import pytest
from scipy import stats

from gpjax_mm.kernels import Anisotropic, Gaussian, Linear
from gpjax_mm.models.learning import learn_hyperparameters, log_marginal_likelihood
from tests.models.shapes import ROTATION, blob, dense

MESH = blob()
TRUTH = Gaussian(3.0, 30.0)


def draws(kernel, noise_sd, count=20):
    """From the dense process, so that no approximation is involved."""
    matrix = dense(kernel, MESH.vertices) + noise_sd**2 * np.eye(MESH.vertices.size)
    normal = np.random.default_rng(0).normal(size=(count, len(matrix)))
    return (normal @ np.linalg.cholesky(matrix).T).reshape(count, -1, 3)


@pytest.mark.parametrize("kernel", [TRUTH, Anisotropic(TRUTH, [1.0, 2.0, 0.5], ROTATION)])
def test_the_marginal_likelihood_is_scipys(kernel):
    points, deviations = MESH.vertices[:20], draws(kernel, 0.5, 3)[:, :20]
    normal = stats.multivariate_normal(cov=dense(kernel, points) + 0.25 * np.eye(60))
    with jax.enable_x64(True):
        value = float(log_marginal_likelihood(kernel, points, deviations, 0.5))
    assert value == pytest.approx(normal.logpdf(deviations.reshape(3, -1)).sum())


@pytest.mark.parametrize(("scale", "shift"), [(1.0, 1e6), (1e-3, 0.0)])
def test_learning_recovers_the_kernel_that_made_the_examples(scale, shift):
    mesh = MESH.with_vertices(scale * MESH.vertices + shift)
    deviations = scale * draws(TRUTH, 0.2)
    learned = learn_hyperparameters(Gaussian(scale, 90 * scale), mesh, mesh.vertices + deviations)
    assert learned.converged
    # Sixty draws at 162 points leave standard errors of about 2% or less.
    assert learned.kernel.amplitude == pytest.approx(3.0 * scale, rel=0.06)
    assert learned.kernel.lengthscale == pytest.approx(30.0 * scale, rel=0.03)
    assert learned.noise_sd == pytest.approx(0.2 * scale, rel=0.05)
    with jax.enable_x64(True):
        at_truth = log_marginal_likelihood(
            Gaussian(3 * scale, 30 * scale), mesh.vertices, deviations, 0.2 * scale
        )
    # Twice the gain is χ² with three degrees of freedom.
    assert 0 <= learned.log_likelihood - float(at_truth) < 8


def test_any_optimiser_learns_a_matrix_kernel_and_leaves_the_fixed_parts():
    linear = Linear(0.01, MESH.centre())
    examples = MESH.vertices + draws(Anisotropic(TRUTH, [2.0, 1.0, 0.5]) + linear, 0.2, 40)
    learned = learn_hyperparameters(
        Anisotropic(TRUTH, [1, 1, 1]) + linear,
        MESH,
        examples,
        fixed=lambda kernel: (kernel.left.kernel, kernel.right.amplitude),
        points=40,
        optimiser=optax.adam(0.1),
    )
    np.testing.assert_allclose(learned.kernel.left.scales, [2.0, 1.0, 0.5], rtol=0.1)
    assert learned.kernel.left.kernel.lengthscale == 30.0
    assert learned.kernel.right.amplitude == 0.01
    np.testing.assert_array_equal(learned.kernel.right.centre, MESH.centre())
