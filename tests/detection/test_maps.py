import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from jax.flatten_util import ravel_pytree

from gpjax_mm import detectors, photos
from gpjax_mm.errors import InputError
from gpjax_mm.likelihoods.photo.face import Linear

POINTS = np.float32([[-0.5, 0.4, 0], [0.5, 0.4, 0], [0, 0, 0.3], [0, -0.5, 0.1]])
VIEW = photos.FreeView(np.float32([200, 150]))
BLOCKS = {"rotation": [0.1, 0.2, 0.3], "position": [120, 140], "scale": [4], "distance": [2.5]}
PARAMS = {name: np.float32(block) for name, block in (BLOCKS | {"shape": []}).items()}
SQUARE = detectors.Square(120, 140, 130, 0.4)
SD, NOISE, RATES = 2.5, 0.02, detectors.Rates(0.02, 0.1)


@given(
    arrays(float, array_shapes(min_dims=3, max_dims=3, max_side=12), elements=st.floats(-30, 0)),
    st.floats(0.2, 20),
)
def test_max_convolution_equals_brute_force(maps, sd):
    cells = np.indices(maps.shape[1:]).reshape(2, -1).T
    costs = np.sum((cells[:, None] - cells) ** 2, axis=2) / (2 * sd**2)
    expected = np.max(maps.reshape(len(maps), 1, -1) - costs, axis=2).reshape(maps.shape)
    np.testing.assert_allclose(detectors.max_convolve(maps, sd), expected, atol=1e-9)


@pytest.fixture(scope="module")
def pixels():
    return np.asarray(jax.jit(lambda params: VIEW(params).project(POINTS))(PARAMS))


def term_of(*candidates):
    still = Linear(POINTS, np.zeros((4, 3, 0), np.float32))
    return detectors.detection_maps(still, list(candidates), VIEW, NOISE, RATES)


def test_the_term_is_a_mixture_over_candidates_of_detections_and_misses(pixels):
    offsets = np.array([[0, 0], [3, -2], [-5, 4], [30, 0]]), np.array([[2, 2]] * 4)
    pairs = list(zip(offsets, (0.8, 0.1), strict=True))
    term = term_of(*(detectors.Candidate.from_points(pixels + o, SD, p, SQUARE) for o, p in pairs))
    # The max-convolution of two Gaussians is a Gaussian with the sum of their variances.
    responses = np.exp(-0.5 * np.sum(np.square(offsets), axis=2) / (SD**2 + (NOISE * 130) ** 2))
    each = np.array([0.8, 0.1]) * np.prod((0.02 + 0.88 * responses) / 0.02, axis=1)
    value, shares, beliefs = jax.jit(lambda p: (term(p), term.shares(p), term.beliefs(p)))(PARAMS)
    # Whole cells and the spline can only lower a response, each by 1/8 of its curvature an axis.
    variances = (96 / 130 * SD) ** 2, (96 * NOISE) ** 2
    loss = 2 / 8 * (1 / variances[0] + 1 / variances[1] + 1 / sum(variances))
    assert 0 < np.log(each.sum()) - float(value) < 3 * loss
    np.testing.assert_allclose(shares, each / each.sum(), atol=0.02)
    np.testing.assert_allclose(beliefs, 0.88 * responses / (0.02 + 0.88 * responses), atol=0.01)


def test_the_expansion_has_the_gradient_and_nearly_the_curvature_at_the_mode(pixels):
    term = term_of(detectors.Candidate.from_points(pixels + 0.5, SD, 1, SQUARE))
    flat, unravel = ravel_pytree(PARAMS)
    slope = jax.jit(jax.grad(lambda x: term(unravel(x))))
    expansion = jax.jit(lambda params: term.expand(params))(PARAMS)
    np.testing.assert_allclose(expansion.gradient, slope(flat), rtol=1e-3, atol=1e-4)
    step = np.float32(np.eye(len(flat))[1])  # One pixel to the right.
    curvature = (slope(flat - step) - slope(flat + step))[1] / 2
    assert float(expansion.precision[1, 1]) == pytest.approx(float(curvature), rel=0.15)


@pytest.mark.parametrize(
    ("maps", "message"),
    [
        (np.zeros((3, 8, 8)), "names 4 landmarks"),
        (np.full((4, 8, 8), 255), "from 0 to 1"),
        (np.full((4, 8, 8), np.nan), "from 0 to 1"),
    ],
)
def test_faulty_output_of_a_detector_is_named(maps, message):
    with pytest.raises(InputError, match=message):
        detectors.Detections("abcd", [detectors.Candidate(SQUARE, 0.5, maps)])
