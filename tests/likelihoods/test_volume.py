import equinox as eqx
import numpy as np
import pytest
from scipy import ndimage, stats

import gpjax_mm as mm
from gpjax_mm.geometry.volume import Volume, transformed
from gpjax_mm.geometry.warp import Warp, moved

volumes = mm.volumes
RNG = np.random.default_rng(0)
AFFINE = np.eye(4) + np.vstack([RNG.normal(0, 0.02, (3, 4)), np.zeros(4)])
SMOOTH = ndimage.gaussian_filter(RNG.normal(size=(20, 20, 20)), 1.5)
MOVING = Volume(SMOOTH / np.ptp(SMOOTH), np.diag([2.0, 2.0, 2.0, 1.0]))
GRID = MOVING.grid.recut(16, margin=-0.15)
MODEL = volumes.separable_model(GRID.recut(8, margin=0.2), mm.Gaussian(1.5, 15.0))
TRUTH = {"shape": RNG.standard_normal(MODEL.power.shape, np.float32)}
SHIFTS = np.stack(MODEL.on(GRID)(TRUTH["shape"]))
WARP = Warp(GRID, moved(AFFINE, GRID.coordinates() + SHIFTS) - GRID.coordinates())
FIXED = WARP.resample(MOVING)

value = eqx.filter_jit(lambda term, params: term(params))


def test_the_squared_difference_is_the_noises_density_within_the_mask():
    errors, mask = RNG.normal(0, 0.1, GRID.shape), FIXED.with_values(RNG.random(GRID.shape) < 0.5)
    noisy, noise = FIXED.with_values(FIXED.values + errors), mm.StudentT(0.05)
    term = volumes.squared_difference(
        MODEL, noisy, MOVING, cell=3.0, noise=noise, affine=AFFINE, mask=mask
    )
    costs = stats.t.logpdf(errors, 4, scale=0.05) - stats.t.logpdf(0, 4, scale=0.05)
    expected = costs[mask.values].sum() * GRID.voxel_volume / 27
    assert value(term, TRUTH) == pytest.approx(expected, rel=1e-3)


def test_a_local_linear_relation_reaches_the_correlations_ceiling():
    fixed = FIXED.with_values(7 - 30 * FIXED.values)
    term = volumes.cross_correlation(MODEL, fixed, MOVING, cell=3.0, window=3.0, affine=AFFINE)
    ceiling = -0.5 * np.log(1 - 0.9) * (GRID.size / 3) ** 3
    assert 0.93 * ceiling < value(term, TRUTH) < ceiling
    assert value(term, {"shape": 0 * TRUTH["shape"]}) < 0.6 * ceiling


def test_the_mutual_information_of_two_classes_is_their_entropy():
    classes = MOVING.with_values((MOVING.values > 0.05).astype(float))
    model, zero = (
        volumes.separable_model(classes.grid, mm.Gaussian(1.0, 15.0)),
        np.zeros((3, 1, 1, 1)),
    )
    share, shuffled = classes.values.mean(), RNG.permutation(classes.values.ravel())
    nats = [
        value(volumes.mutual_information(model, fixed, classes, cell=40.0), {"shape": zero})
        for fixed in map(classes.with_values, (1 - classes.values, shuffled.reshape(20, 20, 20)))
    ]
    np.testing.assert_allclose(nats, [stats.entropy([share, 1 - share]), 0], atol=5e-3)


def test_the_cost_of_folding_follows_the_jacobian():
    jacobian = Warp(GRID, 3 * SHIFTS).jacobian()[1:-1, 1:-1, 1:-1]
    expected = -np.sum(np.maximum(0.8 - jacobian, 0) ** 3)
    assert jacobian.min() < 0
    term = volumes.unfolded(MODEL, GRID, weight=16**3)
    assert value(term, {"shape": 3 * TRUTH["shape"]}) == pytest.approx(expected, rel=1e-3)


def test_landmarks_are_matched_by_id_and_weighed_by_their_sd():
    points = transformed(GRID.affine, [[2, 3, 4], [9, 9, 1], [5, 12, 13]])
    targets = WARP.to_moving(points) + np.outer([0, 1, 0], AFFINE[:3, :3] @ [3, 0, 4])
    pair = mm.Landmarks("abc", points), mm.Landmarks("xba", targets[::-1])
    term = volumes.landmark_pairs(MODEL, *pair, sd=2.0, affine=AFFINE)
    assert np.linalg.norm(term.residuals(TRUTH).values) == pytest.approx(2.5, abs=1e-3)
