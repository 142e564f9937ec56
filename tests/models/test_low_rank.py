from dataclasses import replace

import jax
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.kernels import Gaussian
from gpjax_mm.models.approximation import low_rank_model
from tests.models.shapes import blob, covariance, dense, skewed_model, weighted_eigenvalues

MESH = blob()
CLICKED = [3, 40, 101]
MODEL = skewed_model(landmarks=Landmarks(["a", "b", "c"], MESH.vertices[CLICKED]))


def rows_of(vertices):
    return (3 * np.asarray(vertices)[:, None] + np.arange(3)).ravel()


def dense_regression(mean, prior, vertices, observed, noise):
    rows = rows_of(vertices)
    blocks = np.einsum("ij,iab->iajb", np.eye(len(noise)), noise).reshape(len(rows), -1)
    gain = np.linalg.solve(prior[np.ix_(rows, rows)] + blocks, prior[rows]).T
    shift = gain @ (observed - mean[vertices]).ravel()
    return mean + shift.reshape(-1, 3), prior - gain @ prior[rows]


@given(seed=st.integers(0, 2**16), count=st.integers(1, 8), own_noise=st.sampled_from([0.0, 0.3]))
def test_conditioning_matches_dense_regression(seed, count, own_noise):
    rng, model = np.random.default_rng(seed), replace(MODEL, noise_variance=own_noise)
    vertices = rng.choice(len(MESH.vertices), count, replace=False)
    observed = model.mean[vertices] + rng.normal(size=(count, 3))
    roots = rng.normal(size=(count, 3, 3)) + 2 * np.eye(3)
    noise = roots @ roots.mT
    options = {"at": MESH.vertices[vertices], "covariance": noise}
    posterior = model.condition(observed, **options)
    mean, spread = dense_regression(
        model.mean, covariance(model), vertices, observed, noise + own_noise * np.eye(3)
    )
    np.testing.assert_allclose(posterior.mean, mean, atol=1e-3)
    np.testing.assert_allclose(covariance(posterior), spread, atol=1e-3)
    np.testing.assert_array_equal(model.posterior_mean(observed, **options), posterior.mean)


def test_regression_on_landmarks_matches_the_full_gaussian_process():
    kernel = Gaussian(5.0, 50.0)
    model = low_rank_model(MESH, kernel, tolerance=1e-6, landmarks=MODEL.landmarks)
    points = MESH.vertices[[101, 3]] + np.array([[4.0, 0, 1], [0, -3, 2]])
    stated = np.array([np.diag([9.0, 0.1, 1.0]), np.zeros((3, 3))])
    posterior = model.condition(Landmarks(["c", "a"], points, stated), sd=2.0)
    noise = np.array([stated[0], 4 * np.eye(3)])
    mean, spread = dense_regression(
        MESH.vertices, dense(kernel, MESH.vertices), [101, 3], points, noise
    )
    np.testing.assert_allclose(posterior.mean, mean, atol=1e-3)
    np.testing.assert_allclose(covariance(posterior), spread, atol=1e-2)


def test_exact_observations_are_met_exactly_even_when_repeated():
    observed = MODEL.mean[[3, 3]] + 2.0
    posterior = MODEL.condition(observed, at=MESH.vertices[[3, 3]], sd=0)
    np.testing.assert_allclose(posterior.mean[3], observed[0], atol=1e-4)
    assert posterior.vertex_variances()[3] < 1e-6


def test_between_vertices_a_shape_keeps_the_offset_and_a_colour_does_not():
    corners, weights = MESH.triangles[17], np.array([0.2, 0.3, 0.5])
    normal = MESH.area_vectors()[17]
    offset = 0.5 * normal / np.linalg.norm(normal)
    points = [weights @ MESH.vertices[corners] + offset]
    mean, basis = MODEL.at(points)
    np.testing.assert_allclose(mean[0], weights @ MODEL.mean[corners] + offset, atol=1e-4)
    np.testing.assert_allclose(basis[0], np.tensordot(weights, MODEL.basis[corners], 1), atol=1e-4)
    for values in (np.random.default_rng(0).random(MESH.vertices.shape), 0 * MESH.vertices):
        mean, _ = replace(MODEL, mean=values).at(points)
        np.testing.assert_allclose(mean[0], weights @ values[corners], atol=1e-4)


def test_coefficients_and_instances_are_inverse():
    coefficients = np.random.default_rng(0).normal(size=(4, MODEL.rank))
    meshes = [MODEL.mesh(row) for row in coefficients]
    np.testing.assert_allclose(MODEL.coefficients(meshes), coefficients, atol=1e-8)
    np.testing.assert_allclose(MODEL.instance(coefficients[0]), meshes[0].vertices, atol=1e-4)
    np.testing.assert_allclose(MODEL.mesh([2]).vertices, MODEL.mean + 2 * MODEL.basis[..., 0])
    np.testing.assert_array_equal(MODEL.mesh().vertices, MODEL.mean)


def test_projection_is_weighted_least_squares_even_with_a_redundant_basis():
    model = replace(MODEL, basis=np.concatenate([MODEL.basis, MODEL.basis[..., :2]], axis=-1))
    roots = np.sqrt(MESH.vertex_weights()).repeat(3)
    design = roots[:, None] * model.basis.reshape(-1, model.rank)
    expected = np.linalg.lstsq(design, roots * (MESH.vertices - model.mean).ravel(), 1e-6)[0]
    np.testing.assert_allclose(model.coefficients(MESH), expected, atol=1e-8)
    np.testing.assert_allclose(model.project(MESH).vertices, model.values(expected))


def test_the_log_density_is_scipys():
    model, coefficients = replace(MODEL, noise_variance=0.7), np.linspace(-1, 2, MODEL.rank)
    normal = stats.multivariate_normal(
        model.mean.ravel(), covariance(model) + 0.7 * np.eye(model.mean.size)
    )
    shapes = np.stack([MESH.vertices, model.values(coefficients)])
    np.testing.assert_allclose(model.log_density(shapes), normal.logpdf(shapes.reshape(2, -1)))
    assert MODEL.log_density(shapes[1]) == pytest.approx(stats.norm.logpdf(coefficients).sum())


def test_samples_have_the_models_variance():
    samples = MODEL.sample(jax.random.key(0), 4000)
    variances = np.sum((samples - MODEL.mean) ** 2, axis=-1).mean(axis=0)
    np.testing.assert_allclose(variances, MODEL.vertex_variances(), rtol=5 * np.sqrt(2 / 4000))


def test_truncating_a_skewed_basis_keeps_its_largest_variances():
    spectrum = weighted_eigenvalues(covariance(MODEL), MESH)
    lost = weighted_eigenvalues(covariance(MODEL) - covariance(MODEL.truncate(3)), MESH)
    np.testing.assert_allclose(lost[:4], spectrum[3:7], rtol=1e-3)
    np.testing.assert_allclose(covariance(MODEL.truncate()), covariance(MODEL), atol=1e-3)
    assert MODEL.truncate(tolerance=1.01 * spectrum[4:].sum() / spectrum.sum()).rank == 4
    assert MODEL.truncate(0).mesh().vertices == pytest.approx(MODEL.mean)


def test_truncating_principal_modes_keeps_the_meaning_of_coefficients():
    model = low_rank_model(MESH, Gaussian(5.0, 50.0))
    np.testing.assert_array_equal(model.truncate(10).basis, model.basis[..., :10])


def test_a_marginal_is_a_block_of_the_covariance():
    region = MESH.vertices[:, 0] >= np.sort(MESH.vertices[CLICKED, 0])[1]
    marginal, rows = MODEL.marginalise(region), rows_of(np.flatnonzero(region))
    np.testing.assert_allclose(covariance(marginal), covariance(MODEL)[np.ix_(rows, rows)])
    part = marginal.reference
    whole = MESH.triangles[region[MESH.triangles].all(axis=1)]
    np.testing.assert_array_equal(part.vertices[part.triangles], MESH.vertices[whole])
    assert marginal.landmarks.ids == tuple(np.array(["a", "b", "c"])[region[CLICKED]])


def test_conditioning_commutes_with_marginalising_to_loose_points():
    observed = Landmarks(["b"], MODEL.mean[[40]] + 1)
    first = MODEL.marginalise([101, 40]).condition(observed, sd=1)
    second = MODEL.condition(observed, sd=1).marginalise([101, 40])
    np.testing.assert_allclose(first.mean, second.mean, atol=1e-4)
    np.testing.assert_allclose(first.basis, second.basis, atol=1e-4)


def test_resampling_commutes_with_subdividing_and_comes_back():
    coefficients = np.ones(MODEL.rank)
    finer = MODEL.resample(Mesh(*trimesh.remesh.subdivide(MESH.vertices, MESH.triangles)))
    expected, _ = trimesh.remesh.subdivide(MODEL.values(coefficients), MESH.triangles)
    np.testing.assert_allclose(finer.values(coefficients), expected, atol=1e-3)
    np.testing.assert_allclose(finer.resample(MESH).basis, MODEL.basis, atol=1e-3)


def test_the_models_kernel_is_its_covariance():
    np.testing.assert_allclose(dense(MODEL.kernel(), MESH.vertices), covariance(MODEL), atol=1e-9)


ONE = Landmarks(["a"], [[0, 0, 0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: MODEL.condition(Landmarks(["a", "x", "y"], np.eye(3)), sd=1),
            "'x', 'y'; it has a",
        ),
        (lambda: replace(MODEL, landmarks=None).condition(ONE, sd=1), "it has none"),
        (lambda: MODEL.condition(ONE), "give `sd` or `covariance`"),
        (lambda: MODEL.condition(ONE, sd=-1), "zero or more"),
        (lambda: MODEL.condition(ONE, covariance=np.diag([1, -1, 1])), "semi-definite"),
        (lambda: MODEL.condition(np.eye(3), sd=1), "give `at`"),
        (lambda: MODEL.condition(np.eye(3) * np.nan, at=np.eye(3), sd=1), "finite"),
        (lambda: MODEL.project(blob(1)), "not in correspondence"),
        (lambda: MODEL.mesh(np.ones(8)), "8 coefficients for a model of rank 7"),
        (lambda: MODEL.marginalise([162]), "0 to 161"),
        (lambda: MODEL.marginalise(np.zeros(162, bool)), "no vertex"),
        (lambda: MODEL.resample(MESH.with_vertices(MESH.vertices + 200)), "same pose and units"),
        (lambda: MODEL.sample(jax.random.key(0), 10**12), "GB of memory"),
    ],
)
def test_a_bad_request_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
