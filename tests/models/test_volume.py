import numpy as np
import pytest

import gpjax_mm as mm
from gpjax_mm.geometry.volume import Grid, transformed
from gpjax_mm.geometry.warp import Warp
from gpjax_mm.models.volume import affine_model, dense_model, separable_model
from gpjax_mm.workflows.volume.deform import grown, without_folds

BOX = Grid((20, 24, 28), np.diag([3.0, 2.5, 2.0, 1.0]))


@pytest.mark.parametrize(
    "kernel", [mm.Gaussian(2.0, 12.0) + mm.Gaussian(1.0, 7.0), mm.Wendland(1.5, 24.0)]
)
def test_the_separable_covariance_is_the_kernels_away_from_the_faces(kernel):
    points = BOX.centre + np.random.default_rng(0).uniform(-9, 9, (12, 3))
    model = separable_model(BOX, kernel)
    basis = np.einsum("na,nb,nc,abc->nabc", *model.at(points).functions, model.sd).reshape(12, -1)
    np.testing.assert_allclose(basis @ basis.T, kernel.gram(points), atol=0.02)


def test_the_dense_covariance_is_the_kernels_at_its_voxels():
    box, kernel = BOX.recut(5), mm.Gaussian(2.0, 50.0)
    basis = dense_model(box, kernel, 150).basis
    points = box.coordinates().reshape(3, -1).T
    first, second = basis[0].reshape(125, -1), basis[1].reshape(125, -1)
    np.testing.assert_allclose(first @ first.T, kernel.gram(points), atol=0.02)
    np.testing.assert_allclose(first @ second.T, 0, atol=1e-5)


def test_grids_points_and_coarser_models_see_one_field():
    model = separable_model(BOX, mm.Gaussian(2.0, 12.0))
    coarse = np.random.default_rng(0).standard_normal((3, 6, 6, 6), np.float32)
    grid = BOX.recut(7, margin=0.2)
    on_grid = np.stack(model.coarsened(6).on(grid)(coarse))
    at_points = model.at(grid.coordinates().reshape(3, -1).T)(grown(coarse, model.power.shape))
    np.testing.assert_allclose(on_grid.reshape(3, -1).T, at_points, atol=1e-4)
    assert np.abs(on_grid).max() > 1 and not on_grid[:, [0, -1]].any()


@pytest.mark.parametrize("kernel", [mm.BSpline(1.0, 10.0), mm.Linear(0.1, np.zeros(3))])
def test_a_kernel_that_varies_in_space_is_sent_to_the_dense_model(kernel):
    with pytest.raises(mm.InputError, match="dense_model"):
        separable_model(BOX, kernel)


def test_the_affine_model_spans_the_affine_maps():
    rng, model = np.random.default_rng(0), affine_model(BOX, shift=5.0, turn=0.3, strain=0.1)
    points = transformed(BOX.affine, rng.uniform(0, 19, (30, 3)))
    modes = np.stack([model.at(points)(unit).ravel() for unit in np.eye(12)], axis=1)
    wanted = (points @ rng.normal(size=(3, 3)) + 4).ravel()
    np.testing.assert_allclose(modes @ np.linalg.lstsq(modes, wanted)[0], wanted, atol=1e-3)


def test_folds_are_removed_and_a_sound_warp_is_left_alone():
    model = separable_model(BOX, mm.Gaussian(3.0, 30.0) + mm.Gaussian(2.0, 6.0))
    rough = np.random.default_rng(0).standard_normal(model.power.shape, np.float32)
    before, after = (np.stack(model.on(BOX)(c)) for c in (rough, without_folds(model, rough, BOX)))
    assert Warp(BOX, before).jacobian().min() < 0 < Warp(BOX, after).jacobian().min()
    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.7
    np.testing.assert_array_equal(without_folds(model, rough / 20, BOX), rough / 20)
