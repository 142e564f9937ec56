import itertools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import interpolate

from gpjax_mm import kernels as k
from gpjax_mm.errors import InputError

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(14, 3)), RNG.normal(size=(9, 3))
EXAMPLES = RNG.normal(size=(5, 14, 3))
AXES = np.linalg.qr(RNG.normal(size=(3, 3)))[0]
SMOOTH = k.Gaussian(1.5, 2.0)
STEP = k.HalfSpace([0.1, 0, 0], [1, 2, 0], 0.4)

KERNELS = {
    "gaussian": SMOOTH,
    "multi-scale": k.MultiScale([1.0, 0.5], [2.0, 0.7]),
    "linear": k.Linear(0.3, [0.2, 0.0, -1.0]),
    "constant": k.Constant(0.7),
    "wendland": k.Wendland(1.2, 2.5),
    "b-spline": k.BSpline(2.0, 0.8, [0.1, 0.2, 0.3]),
    "multi-scale b-spline": k.MultiScaleBSpline([2.0, 1.0], [2.0, 0.5]),
    **{f"thin plate {p}": k.ThinPlateSpline(1.1, 1.5, [0.1, 0, 0], p) for p in (1, 2, 3)},
    "sample covariance": k.SampleCovariance(X, EXAMPLES),
    "localised": k.localised(k.SampleCovariance(X, EXAMPLES), 2.0),
    "anisotropic": k.Anisotropic(SMOOTH, [2.0, 0.5, 0.0], AXES),
    "mirror": k.MirrorSymmetric(SMOOTH, [1, 1, 0], [0.3, 0, 0]),
    "mirror of a matrix": k.MirrorSymmetric(k.Anisotropic(SMOOTH, [2.0, 1.0, 0.3], AXES)),
    "mirror without flip": k.MirrorSymmetric(k.BSpline(1.0, 1.0, [0.3, 0, 0]), flip=False),
    "warped": k.Warped(SMOOTH, lambda x: x / np.array([1.0, 3.0, 0.5])),
    "mask": k.Mask(k.VertexField(X, RNG.random(14))) * SMOOTH,
    "change point": k.ChangePoint(SMOOTH, k.Anisotropic(SMOOTH, [1.0, 2.0, 3.0]), STEP),
    "function": k.as_kernel(lambda x, y: jnp.outer(jnp.sin(x), jnp.sin(y))),
}
every_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)

combinations = st.recursive(
    st.sampled_from(list(KERNELS.values())),
    lambda parts: st.one_of(
        st.builds(lambda a, b: a + b, parts, parts),
        st.builds(lambda a, b: a * b, parts, parts),
        st.builds(lambda a, factor: factor * a, parts, st.floats(0.01, 10)),
        st.builds(k.MirrorSymmetric, parts),
        st.builds(lambda a: k.Anisotropic(a, [1.0, 0.2, 3.0], AXES), parts),
        st.builds(lambda a, b: k.ChangePoint(a, b, STEP), parts, parts),
    ),
    max_leaves=4,
)


def blocks(kernel, x, y):
    gram = kernel.gram(x, y)
    return gram if gram.ndim == 4 else gram[..., None, None] * np.eye(3)


def assert_is_a_covariance(kernel, points):
    matrix = blocks(kernel, points, points).transpose(0, 2, 1, 3).reshape(points.size, -1)
    slack = 1e-10 * max(np.abs(matrix).max(), 1)
    np.testing.assert_allclose(matrix, matrix.T, atol=slack)
    assert np.linalg.eigvalsh(matrix)[0] > -slack


@every_kernel
@given(seed=st.integers(0, 2**16), spread=st.floats(0.05, 5))
def test_every_kernel_is_symmetric_and_positive_semi_definite(kernel, seed, spread):
    assert_is_a_covariance(kernel, spread * np.random.default_rng(seed).normal(size=(25, 3)))


@given(combinations)
def test_every_combination_is_symmetric_and_positive_semi_definite(kernel):
    assert_is_a_covariance(kernel, np.concatenate([X, Y]))


@every_kernel
def test_one_pair_the_diagonal_and_the_gram_matrix_agree(kernel):
    gram = kernel.gram(X)
    assert isinstance(gram, np.ndarray)
    assert gram.dtype == np.float64
    np.testing.assert_allclose(kernel(X[2], X[5]), gram[2, 5], atol=1e-12)
    np.testing.assert_allclose(kernel.diagonal(X), gram[range(14), range(14)], atol=1e-12)


@every_kernel
def test_gradients_in_jax_match_finite_differences_in_numpy(kernel):
    scalars, rest = eqx.partition(kernel, lambda leaf: isinstance(leaf, float))
    points = np.concatenate([X[:4], Y[:2]])  # Paired with themselves, so some distances are zero.

    def total(step, points):
        moved = eqx.combine(jax.tree.map(lambda value: value * (1 + step), scalars), rest)
        return (moved.gram(points * (1 + step / 2)) ** 2).sum()

    with jax.enable_x64(True):
        value, slope = jax.jit(jax.value_and_grad(total))(0.0, points)
    assert float(value) == pytest.approx(total(0.0, points))
    expected = (total(1e-6, points) - total(-1e-6, points)) / 2e-6
    assert float(slope) == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_closed_forms():
    x, y = np.array([1.0, 2.0, 2.0]), np.array([1.0, 0.0, 2.0])
    assert k.Gaussian(3, 2)(x, y) == pytest.approx(9 / np.e)
    assert k.MultiScale([3, 1], [2, 1])(x, y) == pytest.approx(9 / np.e + np.exp(-4))
    assert k.Linear(2, [1, 1, 1])(x, y) == pytest.approx(4 * (0 - 1 + 1))
    assert k.Wendland(2, 4)(x, y) == pytest.approx(4 * 0.5**6 * (35 / 4 + 9 + 3) / 3)
    assert k.Wendland(2, 1.99)(x, y) == 0


def test_operators_act_on_the_values_and_a_scalar_means_a_multiple_of_the_identity():
    matrix = KERNELS["anisotropic"]
    a, b = SMOOTH.gram(X, Y)[..., None, None], matrix.gram(X, Y)
    np.testing.assert_allclose((SMOOTH + matrix).gram(X, Y), a * np.eye(3) + b)
    np.testing.assert_allclose((matrix * SMOOTH).gram(X, Y), a * b)
    np.testing.assert_allclose((matrix * matrix).gram(X, Y), b * b)
    np.testing.assert_allclose((np.float64(2.5) * matrix).gram(X, Y), 2.5 * b)
    np.testing.assert_allclose(sum([matrix, matrix]).gram(X, Y), 2 * b)


@pytest.mark.parametrize("library", [np, jnp])
def test_a_plain_function_is_a_kernel_in_float64(library):
    def plain(x, y):
        return 1.5**2 * library.exp(-library.sum((x - y) ** 2) / 4)

    expected = SMOOTH.gram(X, Y)
    far = X + 1e6, Y + 1e6
    np.testing.assert_allclose((plain + SMOOTH).gram(*far), 2 * expected, atol=1e-8)
    np.testing.assert_allclose((plain * SMOOTH).gram(*far), expected**2, atol=1e-8)


def test_the_bspline_kernel_is_the_sum_over_its_lattice():
    spline = interpolate.BSpline.basis_element([-2, -1, 0, 1, 2], extrapolate=False)
    lattice = np.array(list(itertools.product(range(-8, 9), repeat=3)))
    kernel = KERNELS["b-spline"]
    features = np.nan_to_num(spline((X[:, None] - kernel.origin) / 0.8 - lattice)).prod(axis=-1)
    np.testing.assert_allclose(kernel.gram(X), 4 * features @ features.T, atol=1e-12)


@pytest.mark.parametrize(("power", "name"), [(1, "linear"), (2, "thin_plate_spline"), (3, "cubic")])
def test_regression_with_a_free_affine_part_is_thin_plate_interpolation(power, name):
    kernel = k.ThinPlateSpline(1.0, 1.5, [0, 0, 0], power) + k.Linear(1e4, [0, 0, 0])
    kernel += k.Constant(1e4)
    predicted = kernel.gram(Y, X) @ np.linalg.solve(kernel.gram(X), EXAMPLES[0])
    expected = interpolate.RBFInterpolator(X, EXAMPLES[0], kernel=name, degree=1)(Y)
    np.testing.assert_allclose(predicted, expected, atol=1e-3)


def test_the_sample_covariance_is_numpys():
    expected = np.cov(EXAMPLES.reshape(5, -1).T).reshape(14, 3, 14, 3).transpose(0, 2, 1, 3)
    np.testing.assert_allclose(KERNELS["sample covariance"].gram(X), expected)


def test_localising_keeps_the_variances_and_cuts_far_correlations():
    local, full = KERNELS["localised"], KERNELS["sample covariance"]
    np.testing.assert_allclose(local.diagonal(X), full.diagonal(X))
    far = np.linalg.norm(X[:, None] - X, axis=-1) > 2
    assert far.any()
    assert not local.gram(X)[far].any()


def test_an_anisotropic_kernel_is_a_matrix_times_a_scalar_kernel():
    matrix = EXAMPLES[0].T @ EXAMPLES[0]
    gram = k.Anisotropic.from_covariance(SMOOTH, matrix).gram(X, Y)
    np.testing.assert_allclose(gram, SMOOTH.gram(X, Y)[..., None, None] * matrix)


def test_the_mirror_kernel_is_the_thesis_face_symmetric_kernel():
    flip = np.diag([-1.0, 1, 1])
    expected = blocks(SMOOTH, X, Y) + blocks(SMOOTH, X, Y @ flip) @ flip
    np.testing.assert_allclose(k.MirrorSymmetric(SMOOTH).gram(X, Y), expected, atol=1e-12)


def test_any_mirrored_kernel_has_only_symmetric_samples():
    normal, point = AXES[0], np.array([0.3, -0.2, 0.5])
    reflection = np.eye(3) - 2 * np.outer(normal, normal)
    kernel = k.MirrorSymmetric(KERNELS["change point"], 5 * normal, point)
    mirrored = kernel.gram((X - point) @ reflection + point, Y)
    np.testing.assert_allclose(mirrored, reflection @ kernel.gram(X, Y), atol=1e-10)


def test_a_change_point_gives_each_side_its_own_independent_kernel():
    other = k.Gaussian(0.5, 40.0)
    kernel = k.ChangePoint(SMOOTH, other, k.HalfSpace([0, 0, 0], [0, 0, 1], 0.1))
    above, below = X + np.array([0, 0, 10]), Y - np.array([0, 0, 10])
    np.testing.assert_allclose(kernel.gram(above), SMOOTH.gram(above), atol=1e-12)
    np.testing.assert_allclose(kernel.gram(below), other.gram(below), atol=1e-12)
    np.testing.assert_allclose(kernel.gram(above, below), 0, atol=1e-12)


@pytest.mark.parametrize(
    ("build", "culprit"),
    [
        (lambda: k.Gaussian(1.0, 0.0), "lengthscale"),
        (lambda: k.Gaussian(np.nan, 1.0), "amplitude"),
        (lambda: k.MultiScale([1, 2], [1]), "2 amplitudes for 1 lengthscales"),
        (lambda: -1 * SMOOTH, "factor"),
        (lambda: k.MirrorSymmetric(SMOOTH, [0, 0, 0]), "normal"),
        (lambda: k.Anisotropic.from_covariance(SMOOTH, np.diag([1, -1, 1])), "semi-definite"),
        (lambda: k.Mask(np.ones(14)), "VertexField"),
        (lambda: k.VertexField(X, np.ones(3)), "14 vertices"),
        (lambda: k.SampleCovariance(X, EXAMPLES[:1]), "two or more"),
        (lambda: k.as_kernel(lambda x, y: x * y).gram(X), "square matrix"),
    ],
)
def test_a_kernel_that_is_no_covariance_is_refused(build, culprit):
    with pytest.raises(InputError, match=culprit):
        build()
