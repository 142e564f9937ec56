"""Fragments, clutter, clouds and lesions, under a model learned from a few other bones."""

import json

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm.cli.main import run
from gpjax_mm.geometry.detail import NormalField
from gpjax_mm.geometry.topology import merged, without_unused
from tests.geometry.test_repair import FAULTS, spoiled

BONE, TRUTH = mm.example_bone(40)
HEIGHT = BONE.vertices[:, 2]


@pytest.fixture(scope="module")
def model():
    examples = [mm.example_bone(seed)[0] for seed in range(10)]
    return mm.pca_model(examples, landmarks=mm.example_bone()[1])


@pytest.fixture(scope="module")
def fitter(model):
    return mm.SurfaceFitter(model, partial=True, samples=0, spans=[["head", "inner_condyle"]])


def posed(mesh, seed):
    return mesh.with_vertices(mesh.vertices @ Rotation.random(rng=seed).as_matrix() + 100 * seed)


def piece(kept):
    return without_unused(mm.Mesh(BONE.vertices, BONE.triangles[kept[BONE.triangles].all(axis=1)]))


def errors(fit, truth):
    return np.linalg.norm(fit.mesh.vertices - truth.vertices, axis=1)


@pytest.mark.parametrize(("seed", "kept"), [(1, HEIGHT > 0), (2, HEIGHT < -35), (3, HEIGHT > 35)])
def test_a_fragment_in_any_pose_is_completed_within_its_sd(fitter, seed, kept):
    fit = fitter(posed(piece(kept), seed))
    gaps, summary = errors(fit, posed(BONE, seed)), fit.summary
    assert summary["warnings"] == []
    assert np.mean(fit.fields["observed"] == kept) > 0.93
    assert summary["mean_distance"] < 0.05
    assert np.median(fit.sd[~kept]) > 2 * np.median(fit.sd[kept])
    assert np.all(gaps < 3 * fit.sd)
    assert np.median(fit.sd[~kept]) < 15
    length = np.linalg.norm(TRUTH.points[0] - TRUTH.points[3])
    low, high = (summary[f"distance(head, inner_condyle)_{end}"] for end in ("low", "high"))
    assert abs(length - (low + high) / 2) < high - low < 50


def test_measurements_agree_with_a_peer_and_with_the_draws(fitter):
    fit = fitter(piece(HEIGHT > 0))
    peer = trimesh.Trimesh(fit.mesh.vertices, fit.mesh.triangles)
    both = fit.measure(lambda mesh, landmarks: [mm.area(mesh), mm.volume(mesh)])
    np.testing.assert_allclose(both.value, [peer.area, peer.volume])
    for end, values in {"": both.value, "_low": both.low, "_high": both.high}.items():
        np.testing.assert_allclose(
            [fit.summary[f"area{end}"], fit.summary[f"volume{end}"]], values, 0.01
        )
    spread = fit.measure(lambda mesh, landmarks: mesh.vertices).draws.var(axis=0).sum(axis=1)
    np.testing.assert_allclose(np.sqrt(spread), fit.sd, rtol=0.2)


def test_the_stored_coefficients_give_the_closest_shapes_of_the_model(model, fitter):
    fit = fitter(piece(HEIGHT > 0))
    whole = fit.measure(lambda mesh, landmarks: mesh.vertices).draws[0]
    draw = {name: block[0, 0] for name, block in fit.draws.blocks.items()}
    assert (draw["shape"].size, draw["model_error"].size) == (model.rank, 300 - model.rank)
    assert np.linalg.norm(mm.posed_vertices(model, draw) - whole, axis=1).mean() < 2


def test_without_the_option_a_fragment_is_fitted_as_one_and_flagged(model, fitter):
    target = posed(piece(HEIGHT > -55), 4)
    fit = mm.fit_surface(model, target, samples=0)
    assert "--partial" in fit.summary["warnings"][0]
    np.testing.assert_allclose(fit.mesh.vertices, fitter(target).mesh.vertices, atol=1e-6)


def test_a_spoiled_fragment_gives_the_clean_result(fitter):
    clean = piece(HEIGHT > 0)
    fit = fitter(spoiled(clean, set(FAULTS) - {"fins"}, np.random.default_rng(0)))
    np.testing.assert_allclose(fit.mesh.vertices, fitter(clean).mesh.vertices, atol=0.05)


def test_a_finer_scan_is_no_surer(fitter):
    target = piece(HEIGHT > 0)
    finer = mm.Mesh(
        *trimesh.remesh.subdivide(*trimesh.remesh.subdivide(target.vertices, target.triangles))
    )
    np.testing.assert_allclose(np.median(fitter(finer).sd / fitter(target).sd), 1, atol=0.1)


def test_clutter_is_named_and_does_not_move_the_fit(fitter):
    plate = trimesh.creation.box((4, 150, 150)).subdivide().subdivide()
    scan = merged([BONE, mm.Mesh(plate.vertices - [50, 0, 0], plate.faces)])
    fit = fitter(posed(scan, 5))
    np.testing.assert_array_equal(
        fit.target_outlier > 0.5, np.arange(len(scan.vertices)) >= len(HEIGHT)
    )
    assert errors(fit, posed(BONE, 5)).mean() < 1


def test_a_point_cloud_is_fitted(fitter):
    points = trimesh.sample.sample_surface(
        trimesh.Trimesh(BONE.vertices, BONE.triangles), 5000, seed=0
    )
    fit = fitter(posed(mm.Mesh(points[0], np.empty((0, 3))), 6))
    assert fit.summary["observed"] > 0.97
    assert errors(fit, posed(BONE, 6)).mean() < 1


def test_a_plain_chip_says_that_it_cannot_be_placed(fitter):
    fit = fitter(piece((np.abs(HEIGHT) < 15) & (BONE.vertices[:, 0] > 5)))
    assert any("too small" in text for text in fit.summary["warnings"])
    assert np.median(errors(fit, BONE) / fit.sd) < 3


def test_a_fragment_in_metres_is_named(fitter):
    target = piece(HEIGHT > 35)
    fit = fitter(target.with_vertices(target.vertices / 1000))
    assert "0.001 times" in fit.summary["warnings"][0]
    np.testing.assert_allclose(1000 * fit.mesh.vertices, fitter(target).mesh.vertices, atol=0.5)


def test_a_piece_in_other_units_than_the_first_is_named(fitter):
    with pytest.raises(mm.InputError, match="piece 2 seems to be in other units"):
        fitter([BONE, BONE.with_vertices(BONE.vertices / 1000)])


def test_another_kind_of_object_is_no_good_fragment(fitter):
    box = trimesh.creation.box((40, 50, 60))
    assert fitter(mm.Mesh(box.vertices, box.faces)).summary["verdict"] == "doubtful"


@pytest.mark.parametrize("height", [0, 5, -5])
def test_a_lesion_is_found_and_the_healthy_shape_restored(model, height):
    centre = BONE.vertices[np.argmin(np.linalg.norm(BONE.vertices - [0, 17, 5], axis=1))]
    bell = np.exp(-np.sum((BONE.vertices - centre) ** 2, axis=1) / 9**2)
    fit = mm.fit_surface(model, NormalField(BONE).moved(height * bell), pathology=True, samples=0)
    assert len(fit.summary["lesions"]) == len(fit.summary["warnings"]) == bool(height)
    assert mm.locate(fit.mesh, BONE.vertices[bell > 0.3]).distances.max() < 0.8
    for lesion in fit.summary["lesions"]:
        assert abs(lesion["height"] - height) < 1
        assert fit.fields["lesion"][bell > 0.7].all()
        assert not fit.fields["lesion"][bell < 0.02].any()


def test_chains_on_a_fragment_converge_around_its_laplace_approximation(model, fitter):
    target = posed(piece(HEIGHT > 35), 3)
    fit, laplace = mm.fit_surface(model, target, partial=True), fitter(target)
    assert (fit.summary["method"], fit.summary["warnings"]) == ("mcmc", [])
    np.testing.assert_allclose(np.median(fit.sd / laplace.sd), 1, atol=0.25)
    draws = fit.measure(lambda mesh, landmarks: mesh.vertices[HEIGHT > 45]).draws
    assert mm.locate(target, draws[::20].reshape(-1, 3)).distances.mean() < 0.5


def test_the_command_joins_pieces_and_measures(model, fitter, tmp_path):
    top, bottom = posed(piece(HEIGHT > 10), 1), posed(piece(HEIGHT < -20), 2)
    mm.write_model(tmp_path / "model.h5", model)
    for name, mesh in {"top.ply": top, "bottom.stl": bottom}.items():
        mm.write_mesh(tmp_path / name, mesh)
    files = [str(tmp_path / name) for name in ("model.h5", "top.ply", "bottom.stl")]
    options = ["--together", "--samples", "0", "--angle", "head", "spur", "tubercle"]
    assert run(["fit", *files, *options, "-o", str(tmp_path / "out")]) == 0
    summary = json.loads((tmp_path / "out/top/summary.json").read_text())
    assert summary["median_sd"] < fitter(top).summary["median_sd"]
    motion = np.array(summary["motions"][1])
    joined = bottom.vertices @ motion[:3, :3].T + motion[:3, 3]
    fit = mm.read_mesh(tmp_path / "out/top/fit.ply")
    assert mm.locate(fit, joined).distances.mean() < 0.1
    offsets = np.linalg.norm(joined - posed(piece(HEIGHT < -20), 1).vertices, axis=1)
    assert offsets.mean() < 15
    head, tubercle, spur = TRUTH.points[:3]
    angle = np.degrees(
        trimesh.geometry.vector_angle([trimesh.unitize([head - spur, tubercle - spur])])
    )
    assert abs(summary["angle(head, spur, tubercle)"] - angle[0]) < 2
    assert "volume_low" in (tmp_path / "out/summary.csv").read_text()
    assert (tmp_path / "out/top/outliers.ply").is_file()
