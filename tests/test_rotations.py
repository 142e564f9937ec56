import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gpjax_mm.rotations import rotation_matrix, rotation_vector


@given(st.integers(0, 1000), st.sampled_from([0, 1e-6, 1e-3, 0.5, 2, 3.14, np.pi, 4, 6]))
def test_rotations_agree_with_scipy(seed, angle):
    axis = np.random.default_rng(seed).normal(size=3)
    vector = angle * axis / np.linalg.norm(axis)
    expected = Rotation.from_rotvec(vector).as_matrix()
    np.testing.assert_allclose(rotation_matrix(vector), expected, atol=2e-6)
    back = np.float64(rotation_vector(expected))
    np.testing.assert_allclose(Rotation.from_rotvec(back).as_matrix(), expected, atol=2e-6)
    assert np.linalg.norm(back) <= np.pi + 1e-6


def test_the_derivative_at_the_identity_is_the_cross_product():
    slope = jax.jacrev(lambda w: rotation_matrix(w) @ np.array([1.0, 2, 3]))(np.zeros(3))
    np.testing.assert_allclose(slope, np.cross(np.eye(3), [1, 2, 3]).T)
