import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.interpolation import resampled, trilinear
from gpjax_mm.geometry.volume import Grid, Volume, transformed
from gpjax_mm.geometry.warp import Warp

OBLIQUE = np.eye(4)
OBLIQUE[:3] = np.c_[Rotation.from_rotvec([0.2, -0.1, 0.3]).as_matrix() * [1, 1.5, 3], [5, -9, 20]]


def stored_as(volume, order, flips):
    """The same image in another axis order, by nibabel."""
    import nibabel

    image = nibabel.Nifti1Image(volume.values, volume.affine, dtype=volume.values.dtype)
    image = image.as_reoriented(np.c_[order, flips])
    return Volume(np.asarray(image.dataobj), image.affine)


@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([-1, 1])] * 3))
def test_any_axis_order_is_undone(order, flips):
    volume = Volume(np.arange(60, dtype=np.int16).reshape(3, 4, 5), OBLIQUE)
    other = stored_as(volume, order, flips)
    np.testing.assert_array_equal(other.reordered().values, volume.values)
    np.testing.assert_allclose(other.reordered().affine, OBLIQUE, atol=1e-5)
    np.testing.assert_array_equal(volume.on_grid_of(other, "labels").values, other.values)


def test_a_grid_half_a_voxel_away_is_another_grid():
    volume = Volume(np.zeros((3, 4, 5)), np.eye(4))
    with pytest.raises(InputError, match="labels must lie on the image's grid"):
        Volume(volume.values, np.eye(4) + np.eye(4, k=3) / 2).on_grid_of(volume, "labels")


def test_trilinear_values_and_slopes_are_scipys():
    rng = np.random.default_rng(0)
    image = rng.random((5, 6, 7), np.float32)
    at = (rng.integers(-2, 8, (3, 200)) + rng.uniform(0.05, 0.95, (3, 200))).astype(np.float32)

    def reference(at):
        return ndimage.map_coordinates(image, at, float, order=1, mode="nearest")

    slopes = jax.jit(jax.grad(lambda at: trilinear(image, list(at)).sum()))(at)
    np.testing.assert_allclose(jax.jit(trilinear)(image, list(at)), reference(at), atol=3e-3)
    for slope, nudge in zip(slopes, 0.01 * np.eye(3)[..., None], strict=True):
        np.testing.assert_allclose(slope, (reference(at + nudge) - reference(at)) / 0.01, atol=5e-3)


def test_resampling_keeps_a_smooth_image_in_place():
    def image(grid):
        return np.sin(np.tensordot([0.1, 0.05, 0.07], grid.coordinates(), 1))

    grid = Grid((30, 24, 16), OBLIQUE)
    finer = grid.recut(40, margin=-0.1)
    result = resampled(Volume(image(grid), OBLIQUE), finer)
    np.testing.assert_allclose(result.values, image(finer), atol=1e-3)


@given(st.integers(0, 1000), st.sampled_from([1, -1]))
def test_the_jacobian_and_the_inverse_of_an_affine_warp_are_exact(seed, handedness):
    rng, grid = np.random.default_rng(seed), Grid((6, 7, 8), OBLIQUE * [handedness, 1, 1, 1])
    affine = np.eye(4)
    affine[:3] = np.c_[Rotation.random(None, rng).as_matrix() * [0.7, 1, 1.2], rng.normal(0, 50, 3)]
    warp, points = Warp(grid, grid.coordinates(affine - np.eye(4))), rng.normal(0, 30, (20, 3))
    np.testing.assert_allclose(warp.jacobian(), 0.84, rtol=1e-3)
    np.testing.assert_allclose(warp.to_moving(points), transformed(affine, points), atol=1e-2)
    np.testing.assert_allclose(warp.to_fixed(transformed(affine, points)), points, atol=1e-2)


def test_a_warp_that_stretches_threefold_is_inverted():
    grid = Grid((40, 40, 12), np.eye(4))
    x, y, _ = grid.coordinates()
    bump = 2 * np.exp(-((x - 20) ** 2 + (y - 20) ** 2) / 30)
    warp = Warp(grid, np.stack([(x - 20) * bump, 2 * bump, np.sin(x / 5)]))
    assert warp.jacobian().min() > 0 and warp.jacobian().max() > 2.8
    points = np.array(list(itertools.product(np.linspace(-3, 42, 31), repeat=2)))
    points = np.c_[points, np.full(len(points), 5)]
    np.testing.assert_allclose(warp.to_fixed(warp.to_moving(points)), points, atol=0.02)
