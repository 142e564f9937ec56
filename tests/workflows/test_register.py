import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm.geometry.volume import Volume, transformed
from gpjax_mm.workflows.volume.example import example_map
from tests.geometry.test_volume import stored_as

volumes = mm.volumes
(FIXED, TRUTH), (MOVING, LABELS) = volumes.example_head(1), volumes.example_head()
POINTS = transformed(FIXED.affine, np.argwhere(TRUTH.values > 0))


def error(registration, moved=None, points=POINTS):
    """The mean distance from the known map, in mm; the voxels are 5 mm wide."""
    wanted = transformed(np.eye(4) if moved is None else moved, example_map(1, points))
    return np.linalg.norm(registration.warp.to_moving(points) - wanted, axis=1).mean()


@pytest.fixture(scope="module")
def clean():
    return volumes.register(FIXED, MOVING)


@pytest.fixture(scope="module")
def spread(clean):
    return volumes.uncertainty(clean)


def test_a_known_warp_is_recovered_without_folds(clean):
    affine_error = np.linalg.norm(
        transformed(clean.affine, POINTS) - example_map(1, POINTS), axis=1
    )
    assert error(clean) < min(2.0, 0.6 * affine_error.mean())
    assert clean.warp.jacobian().min() > 0
    np.testing.assert_allclose(clean.warp.to_fixed(clean.warp.to_moving(POINTS)), POINTS, atol=0.05)


def test_axis_order_margins_units_and_nan_change_nothing_and_compile_nothing(clean, compilations):
    padded = np.pad(
        np.where(MOVING.values == 0, np.nan, MOVING.values / 64), 5, constant_values=np.nan
    )
    moving = Volume(padded, MOVING.affine - 25 * (np.arange(4) == 3) * (np.arange(4) < 3)[:, None])
    fixed = stored_as(FIXED, (2, 0, 1), (-1, 1, -1))
    other = volumes.register(fixed, stored_as(moving, (1, 0, 2), (1, -1, 1)))
    assert other.warp.grid.matches(fixed.grid) and not compilations
    np.testing.assert_allclose(
        other.warp.to_moving(POINTS), clean.warp.to_moving(POINTS), atol=0.05
    )


def test_an_oblique_anisotropic_scan_far_away_is_found_without_compiling(clean, compilations):
    pose = np.eye(4)
    pose[:3] = np.c_[Rotation.from_rotvec([1.2, -0.9, 0.5]).as_matrix(), [400, -300, 90]]
    fine = volumes.example_head(spacing=2.5)[0]
    moving = Volume(fine.values[:, :, ::2], pose @ fine.affine * [1, 1, 2, 1])
    assert error(volumes.register(FIXED, moving), pose) < 2.0
    assert not compilations


def test_a_smaller_field_of_view_leaves_the_shared_part_right():
    moving = MOVING.with_values(MOVING.values[:, :26])
    assert error(volumes.register(FIXED, moving), points=POINTS[POINTS[:, 1] < 5]) < 2.2


def test_a_mask_hides_what_only_one_image_has():
    values, mask = MOVING.values.copy(), np.ones(MOVING.grid.shape)
    values[10:22, 26:36, 10:22], mask[9:23, 25:37, 9:23] = (
        np.roll(values, 3, 0)[10:22, 26:36, 10:22],
        0,
    )
    moving, near = MOVING.with_values(values), POINTS[np.abs(POINTS - [-5, 48, 0]).max(axis=1) < 20]
    masked = volumes.register(FIXED, moving, moving_mask=MOVING.with_values(mask))
    assert error(masked, points=near) < 0.5 * error(volumes.register(FIXED, moving), points=near)


def test_another_contrast_is_compared_by_mutual_information():
    contrast = np.interp(MOVING.values, [0, 200, 550, 1100], [0, 1, 0.7, 0.3])
    registration = volumes.register(FIXED, MOVING.with_values(contrast))
    assert registration.problem.similarity == "information"
    assert error(registration) < 2.5


@pytest.mark.parametrize(
    ("moving", "cause"),
    [
        (MOVING.with_values(np.random.default_rng(0).random((30, 30, 30))), "in no pose"),
        (Volume(MOVING.values, np.diag([1e-3, 1e-3, 1e-3, 1]) @ MOVING.affine), "voxel sizes"),
        (MOVING.with_values(np.full((9, 9, 9), np.nan)), "same value everywhere"),
        (MOVING.with_values(MOVING.values[:, :, 15:16]), "three axes"),
    ],
)
def test_volumes_that_cannot_be_registered_name_the_cause(moving, cause):
    with pytest.raises(mm.InputError, match=cause):
        volumes.register(FIXED, moving)


def test_the_sd_covers_the_error_and_is_least_across_edges(clean, spread):
    inside, sd = TRUTH.values > 0, spread.axis_sd()
    misses = np.abs(clean.warp.to_moving(POINTS) - example_map(1, POINTS))
    assert 0.75 < np.mean(misses < 1.645 * sd[:, inside].T) < 0.995
    np.testing.assert_allclose(np.std([w.displacement for w in spread.warps()], 0), sd, atol=1e-3)
    slopes = np.abs(np.gradient(FIXED.values.astype(float)))
    across = inside & (slopes[0] > 150) & (slopes[1] < 50)
    assert sd[0][across].mean() < 0.8 * sd[1][across].mean()


def test_uncertain_labels_are_the_wrong_ones_and_none_is_invented(spread):
    names = np.array([0, -7, 300, 2, 70_000, 5, 9, 11])
    transfer = spread.transfer(LABELS.with_values(names[LABELS.values]))
    assert set(np.unique(transfer.labels.values)) == set(names)
    wrong, sure = transfer.labels.values != names[TRUTH.values], transfer.confidence.values > 0.9
    assert wrong[~sure].mean() > 5 * wrong[sure & (TRUTH.values > 0)].mean()
    np.testing.assert_allclose(sum(transfer.probability(name).values for name in names), 1)
    core = next(row for row in transfer.volumes if row["label"] == 300)
    assert core["low"] < core["median"] < core["high"]
    assert core["median"] == pytest.approx(125 * np.sum(TRUTH.values == 2), rel=0.05)


def test_the_atlas_is_doubted_as_much_as_the_anatomies_differ(clean, spread):
    ours, exact = spread.transfer(LABELS), spread.transfer(LABELS, atlas_error=0)
    for wide, narrow in zip(ours.volumes, exact.volumes, strict=True):
        assert wide["low"] < narrow["low"] < narrow["high"] < wide["high"]
    assert ours.confidence.values.mean() < exact.confidence.values.mean()
    bent = example_map(1, POINTS) - transformed(clean.affine, POINTS)
    assert ours.error == pytest.approx(0.4 * np.sqrt(np.mean(bent**2)), rel=0.25)


def test_the_atlas_error_of_a_small_ball_is_that_of_its_radius():
    inside = np.linalg.norm(np.indices((44, 44, 44)).T - 21.5, axis=3) < 20
    ball = Volume(np.uint8(inside), np.eye(4))
    (row,) = volumes.LabelTransfer(ball, np.arange(2), ball.values[None], 0.2, 1000.0).volumes
    radii = np.cbrt(np.array([row["low"], row["high"]]) * 3 / 4 / np.pi)
    np.testing.assert_allclose(radii, [20 - 1.645 * 0.2, 20 + 1.645 * 0.2], atol=0.03)


def test_fusion_trusts_each_atlas_where_it_resembles_the_image():
    sure, atlases = FIXED.with_values(np.ones(FIXED.grid.shape)), []
    for half in (slice(17), slice(17, None)):
        parts = [FIXED.values.copy(), TRUTH.values.copy()]
        for values in parts:
            values[half] = np.roll(values, 3, axis=1)[half]
        atlases.append(volumes.Atlas(*map(FIXED.with_values, parts), sure))
    fused, share = volumes.fuse(FIXED, atlases)
    wrong = [np.mean(each.values != TRUTH.values) for each in (fused, *(a.labels for a in atlases))]
    assert wrong[0] < 0.2 * min(wrong[1:])
    np.testing.assert_allclose(
        share.values[atlases[0].labels.values == atlases[1].labels.values], 1
    )


def test_real_brains_overlap_as_well_as_by_demons_and_their_labels_are_calibrated(shared):
    folder = shared / "data" / "brains" / "oasis_2mm"
    fixed, moving, truth, labels = (
        volumes.read_volume(folder / f"{subject}_{kind}.nii.gz")
        for kind in ("t1", "labels")
        for subject in (1000, 1001)
    )
    registration = volumes.register(fixed, moving, quick=True)
    transfer = volumes.uncertainty(registration).transfer(labels)
    carried, truth = transfer.labels.values, truth.values
    own, other, found, both = (
        np.bincount(v.ravel(), minlength=256)[1:]
        for v in (truth, labels.values, carried, truth[truth == carried])
    )
    scored = (own >= 100) & (other >= 100)
    assert np.mean(2 * both[scored] / (own + found)[scored]) > 0.61
    assert registration.warp.jacobian().min() > 0
    held = [row["low"] <= 8 * own[row["label"] - 1] <= row["high"] for row in transfer.volumes]
    assert 0.8 < np.mean(held) < 0.97
    stated, right = transfer.confidence.values[truth > 0], (carried == truth)[truth > 0]
    assert stated.mean() == pytest.approx(right.mean(), abs=0.08)
