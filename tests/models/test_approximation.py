import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from gpjax_mm import kernels as k
from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.models import approximation, karhunen_loeve
from gpjax_mm.models.approximation import approximation_error, low_rank_model, scalar_basis
from gpjax_mm.models.free_form import control_points, free_form_model
from tests.models.shapes import ROTATION, blob, covariance, dense, weighted_eigenvalues

MESH, FINE = blob(), blob(4)
SMOOTH = k.Gaussian(5.0, 50.0)
KERNELS = [
    SMOOTH + k.Gaussian(1.0, 15.0) + k.Linear(0.05, MESH.centre()),
    k.MultiScaleBSpline([8.0, 3.0], [40.0, 20.0]),
    k.ThinPlateSpline(3.0, 40.0, MESH.centre()),
    k.MirrorSymmetric(SMOOTH),
    k.Anisotropic(SMOOTH, [1.0, 0.0, 0.2], ROTATION),
    k.ChangePoint(SMOOTH, k.Gaussian(2.0, 20.0), k.HalfSpace([0, 0, 0], [1, 0, 0], 5.0)),
]


@pytest.mark.parametrize("method", ["cholesky", "nystrom"])
@given(kernel=st.sampled_from(KERNELS), tolerance=st.sampled_from([0.3, 0.05, 0.01, 1e-3, 1e-5]))
def test_the_covariance_meets_its_tolerance_against_the_dense_one(method, kernel, tolerance):
    model = low_rank_model(MESH, kernel, tolerance=tolerance, method=method)
    full = dense(kernel, MESH.vertices)
    spectrum = weighted_eigenvalues(full, MESH)
    trace_norm = np.abs(weighted_eigenvalues(full - covariance(model), MESH)).sum() / spectrum.sum()
    assert trace_norm <= tolerance + 1e-6
    assert approximation_error(model, kernel) == pytest.approx(trace_norm, abs=1e-6)
    fewest = np.searchsorted(np.cumsum(spectrum), (1 - tolerance) * spectrum.sum()) + 1
    assert model.rank <= 1.25 * fewest + 6


def test_modes_found_on_a_sample_are_orthogonal_ordered_and_nearly_optimal():
    model = low_rank_model(FINE, KERNELS[0], rank=90)
    weights = FINE.vertex_weights()
    gram = np.tensordot(weights[:, None, None] * model.basis, model.basis, ((0, 1), (0, 1)))
    exact = weighted_eigenvalues(KERNELS[0].gram(FINE.vertices), FINE).repeat(3)
    assert model.basis.dtype == np.float32
    np.testing.assert_allclose(gram, np.diag(gram.diagonal()), atol=1e-5 * gram[0, 0])
    assert np.all(np.diff(gram.diagonal()) < 1e-6)
    np.testing.assert_allclose(gram.diagonal()[:24], exact[:24], rtol=0.02)
    assert approximation_error(model, KERNELS[0]) < 1.25 * exact[90:].sum() / exact.sum()


@pytest.mark.parametrize(("scale", "shift"), [(1.0, 0.0), (1e-3, 0.0), (1.0, 1e6)])
def test_the_model_is_the_same_in_any_pose_and_unit(scale, shift):
    def build(mesh):
        lengths = mesh.radius() * np.array([1.5, 0.5])
        kernel = k.MultiScale(0.1 * lengths, lengths) + k.Linear(0.05, mesh.centre())
        return low_rank_model(mesh, kernel).basis / mesh.radius()

    moved = FINE.with_vertices(scale * FINE.vertices @ ROTATION + shift)
    np.testing.assert_allclose(build(moved), build(FINE), atol=1e-6)


def test_unused_vertices_change_nothing_and_duplicates_move_together():
    extra = np.concatenate([FINE.vertices, FINE.vertices[:5], [[900.0, 0, 0]]])
    model = low_rank_model(Mesh(extra, FINE.triangles), KERNELS[0])
    np.testing.assert_allclose(model.basis[:-6], low_rank_model(FINE, KERNELS[0]).basis, atol=1e-5)
    np.testing.assert_allclose(model.basis[-6:-1], model.basis[:5], atol=1e-5)


def test_the_spectrum_belongs_to_the_surface_and_not_to_its_vertices():
    corners = MESH.vertices[MESH.triangles].reshape(-1, 3)
    soup = Mesh(corners, np.arange(len(corners)).reshape(-1, 3))
    one_end = np.flatnonzero(FINE.vertices[FINE.triangles[:, 0], 0] > 30)
    uneven = Mesh(*trimesh.remesh.subdivide(FINE.vertices, FINE.triangles, one_end)[:2])
    for first, second in [(MESH, soup), (FINE, uneven)]:
        a, b = (low_rank_model(mesh, SMOOTH, rank=30).mode_variances() for mesh in (first, second))
        np.testing.assert_allclose(a, b, rtol=0.02)


def test_a_kernel_on_a_few_vertices_of_a_fine_mesh_is_found():
    weights = np.zeros(len(FINE.vertices))
    weights[np.argsort(FINE.vertex_weights())[:2]] = 1
    kernel = k.Mask(k.VertexField(FINE.vertices, weights)) * SMOOTH
    model = low_rank_model(FINE, kernel, tolerance=1e-5)
    np.testing.assert_allclose(model.vertex_variances(), 75 * weights, atol=1e-3)


def test_a_short_kernel_meets_its_tolerance_beyond_the_first_sample(monkeypatch):
    monkeypatch.setattr(karhunen_loeve, "_SMALLEST_SAMPLE", 100)
    kernel = k.Gaussian(1.0, 20.0)
    assert approximation_error(low_rank_model(FINE, kernel), kernel) <= 0.01


def test_rank_is_exact_and_max_rank_keeps_whole_sets_of_axes():
    assert low_rank_model(MESH, KERNELS[0], rank=20).rank == 20
    assert low_rank_model(MESH, KERNELS[3], rank=20).rank == 20
    assert low_rank_model(MESH, KERNELS[0], tolerance=1e-4, max_rank=20).rank == 18


@pytest.mark.parametrize("mesh", [MESH, FINE])
def test_a_kernel_of_finite_rank_gives_only_its_own_modes(mesh):
    kernel = k.Linear(0.1, mesh.centre())
    model = low_rank_model(mesh, kernel, rank=60)
    assert model.rank == 9
    assert approximation_error(model, kernel) < 1e-6


def test_the_scalar_basis_is_the_models_along_each_axis():
    functions, model = scalar_basis(MESH, SMOOTH), low_rank_model(MESH, SMOOTH)
    np.testing.assert_array_equal(
        np.kron(functions, np.eye(3)).reshape(-1, 3, model.rank), model.basis
    )


def test_a_plain_function_and_a_mean_give_a_model_of_other_values():
    def plain(x, y):
        return 25 * jnp.exp(-jnp.sum((x - y) ** 2) / 2500)

    grey = np.full((len(MESH.vertices), 1), 0.5)
    model = low_rank_model(MESH, plain, mean=grey, tolerance=1e-6)
    np.testing.assert_allclose(covariance(model), SMOOTH.gram(MESH.vertices), atol=0.01)


def test_memory_is_of_the_order_of_the_basis():
    mesh = blob(6)
    tracemalloc.start()
    model = low_rank_model(mesh, KERNELS[0], rank=150)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * model.basis.nbytes


def test_free_form_deformation_is_its_kernel_and_reproduces_affine_maps():
    kernel = k.BSpline(2.0, 45.0, [1.0, 2.0, 3.0])
    model, controls = free_form_model(MESH, kernel), control_points(MESH, kernel)
    np.testing.assert_allclose(covariance(model), dense(kernel, MESH.vertices), atol=1e-5)
    moved = model.mesh(((controls @ ROTATION - controls) / 2.0).ravel())
    np.testing.assert_allclose(moved.vertices, MESH.vertices @ ROTATION, atol=1e-3)


def test_a_request_too_big_for_memory_is_refused_with_its_size():
    cloud = Mesh(np.random.default_rng(0).random((1_000_000, 3)), np.empty((0, 3)))
    with pytest.raises(InputError, match=r"rank 900,000 on 1,000,000 vertices needs 21,600.0 GB"):
        low_rank_model(cloud, SMOOTH, rank=900_000)


@pytest.mark.parametrize("lengthscale", [0.05, 25.0])
def test_a_tolerance_out_of_reach_is_refused_unless_the_rank_is_capped(monkeypatch, lengthscale):
    monkeypatch.setattr(approximation, "_UNASKED_RANK_LIMIT", 60)
    kernel = k.Gaussian(1.0, lengthscale)
    with pytest.raises(InputError, match="check the kernel's lengths"):
        low_rank_model(MESH, kernel)
    assert approximation_error(low_rank_model(MESH, kernel, max_rank=60), kernel) > 0.01


@pytest.mark.parametrize(
    ("kernel", "options", "message"),
    [
        (SMOOTH, {"tolerance": 5}, "share of the variance"),
        (SMOOTH, {"rank": 0}, "at least 1"),
        (SMOOTH, {"method": "svd"}, "nystrom"),
        (k.Gaussian(0.0, 1.0), {}, "no variance"),
        (k.Anisotropic(SMOOTH, [1.0, 1.0]), {}, "2 components"),
        (lambda x, y: 1 + jnp.sum((x - y) ** 2), {}, "positive semi-definite"),
        (lambda x, y: jnp.exp(-jnp.sum((x - y - 1) ** 2) / 900), {}, "not symmetric"),
        (lambda x, y: jnp.where(jnp.all(x == y), 1.0, jnp.nan), {}, "not finite"),
    ],
)
def test_a_bad_request_is_refused(kernel, options, message):
    with pytest.raises(InputError, match=message):
        low_rank_model(MESH, kernel, **options)
