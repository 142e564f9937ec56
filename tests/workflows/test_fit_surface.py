import dataclasses

import jax
import numpy as np
import pytest
import trimesh

import gpjax_mm as mm

TARGET, TRUTH = mm.example_bone(1, posed=True)


@pytest.fixture(scope="module")
def fitter(bone_model):
    return mm.SurfaceFitter(bone_model, samples=0)


@pytest.fixture(scope="module")
def sampled(bone_model):
    """The model's own posterior, whose draws `posed_vertices` gives exactly."""
    return mm.fit_surface(bone_model, TARGET, model_error=False, detail=False)


def errors(fit, truth):
    return np.linalg.norm(fit.landmarks.points - truth.points, axis=1)


def test_the_chains_converge_on_the_truth(sampled):
    summary = sampled.summary
    assert (summary["verdict"], summary["warnings"]) == ("good", [])
    assert summary["rhat_max"] < 1.05
    assert summary["ess_min"] >= 200
    assert summary["mean_distance"] < 0.3
    assert errors(sampled, TRUTH).max() < 2


def test_the_sd_is_that_of_the_meshes_of_the_draws(bone_model, sampled):
    flat = {name: block.reshape(-1, block.shape[2]) for name, block in sampled.draws.blocks.items()}
    meshes = jax.vmap(lambda params: mm.posed_vertices(bone_model, params))(flat)
    np.testing.assert_allclose(sampled.sd, np.sqrt(np.var(meshes, axis=0).sum(axis=1)), rtol=0.02)
    assert np.all(np.linalg.norm(meshes.mean(axis=0) - sampled.mesh.vertices, axis=1) < sampled.sd)


def test_the_laplace_sd_is_close_to_the_sampled_one(bone_model, sampled):
    laplace = mm.fit_surface(bone_model, TARGET, samples=0, model_error=False)
    np.testing.assert_allclose(np.median(laplace.sd / sampled.sd), 1, atol=0.2)


@pytest.mark.parametrize("seed", range(2, 8))
def test_any_pose_is_found(fitter, seed):
    target, truth = mm.example_bone(seed, posed=True)
    fit = fitter(target)
    assert fit.summary["verdict"] == "good"
    assert errors(fit, truth).mean() < 2


def test_the_pose_of_a_round_object_is_found():
    sphere = trimesh.creation.icosphere(4)
    places = np.array([[1, 0, 0], [0, 0.8, 0.6], [-0.6, -0.48, 0.64], [0, 0.6, -0.8]])
    squared = np.sum((sphere.vertices[:, None] - places) ** 2, axis=2)
    vertices = (
        50 * sphere.vertices * (1 + np.exp(-squared / 0.15) @ [0.3, -0.2, 0.2, 0.12])[:, None]
    )
    # Equal second moments leave the principal axes with nothing to say.
    ball = mm.Mesh(vertices, sphere.faces)
    values, axes = np.linalg.eigh(np.cov(vertices.T, aweights=ball.vertex_weights()))
    ball = ball.with_vertices(30 * vertices @ axes / np.sqrt(values))
    fitter = mm.SurfaceFitter(mm.generic_model(ball, rank=60), samples=0)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        turn = trimesh.transformations.random_rotation_matrix(rng.random(3))[:3, :3]
        target = ball.with_vertices(ball.vertices * rng.uniform(0.96, 1.04, 3) @ turn)
        assert np.abs(fitter(target).mesh.vertices - target.vertices).max() < 2


def test_a_symmetric_object_is_flagged_until_landmarks_settle_its_pose():
    sphere = trimesh.creation.icosphere(4)
    x, y, z = sphere.vertices.T
    lobes = 0.35 * (x**2 + y**2) * np.cos(2 * np.arctan2(y, x) + 2 * z)
    radii = 1 + lobes + 0.2 * z**3 * np.hypot(x, y)
    screw = mm.Mesh(sphere.vertices * radii[:, None] * [30, 30, 50], sphere.faces)
    marks = mm.Landmarks(TRUTH.ids, screw.vertices[:5])
    fitter = mm.SurfaceFitter(mm.generic_model(screw, marks, rank=60), samples=0)
    (warning,) = fitter(screw).summary["warnings"]
    assert "turned another way" in warning
    half_turned = mm.Landmarks(marks.ids, marks.points * [-1, -1, 1])
    fit = fitter(screw, half_turned)
    assert fit.summary["warnings"] == []
    assert np.abs(fit.mesh.vertices - screw.vertices * [-1, -1, 1]).max() < 1


def test_the_other_side_is_mirrored_on_request_and_named_otherwise(bone_model, fitter):
    target, truth = mm.example_bone(2, posed=True, mirrored=True)
    assert "--mirror" in fitter(target).summary["warnings"][0]
    fit = mm.fit_surface(bone_model, target, mirror=True, samples=0)
    assert fit.summary["mirrored"]
    assert errors(fit, truth).max() < 3
    assert trimesh.Trimesh(fit.mesh.vertices, fit.mesh.triangles).volume > 0


def test_a_model_fitted_to_its_own_mean_stays_there(bone_model, fitter):
    fit = fitter(bone_model.mesh())
    assert np.linalg.norm(fit.mesh.vertices - bone_model.mean, axis=1).max() < 0.1


@pytest.mark.parametrize(("scale", "shift"), [(1e-3, 0), (1, 1e7), (1e3, -1e8)])
def test_units_and_origin_do_not_matter(fitter, scale, shift):
    def moved(mesh):
        return mesh.with_vertices(mesh.vertices * scale + shift)

    model = mm.generic_model(moved(fitter.model.reference), rank=60)
    fit, expected = mm.fit_surface(model, moved(TARGET), samples=0), fitter(TARGET)
    np.testing.assert_allclose(
        (fit.mesh.vertices - shift) / scale, expected.mesh.vertices, atol=0.1
    )
    np.testing.assert_allclose(np.median(fit.sd / scale / expected.sd), 1, atol=0.1)


def test_a_target_in_other_units_is_fitted_in_them_and_named(fitter):
    fit = fitter(TARGET.with_vertices(TARGET.vertices / 1000))
    assert "other units" in fit.summary["warnings"][0]
    np.testing.assert_allclose(fit.mesh.vertices * 1000, fitter(TARGET).mesh.vertices, atol=0.1)


def test_observed_landmarks_pull_the_fit_and_a_wrong_one_is_named(fitter):
    head = TRUTH.select(["head"])
    precise = mm.Landmarks(head.ids, head.points, 0.01 * np.eye(3)[None])
    fit = fitter(TARGET, precise)
    assert errors(fit, TRUTH)[0] < 0.1
    assert np.trace(fit.landmarks.covariances[0]) < 0.04
    swapped = mm.Landmarks(TRUTH.ids, TRUTH.points[[0, 1, 3, 2, 4]])
    assert any("'spur'" in text for text in fitter(TARGET, swapped).summary["warnings"])


def test_collinear_landmarks_are_named(bone_model):
    line = np.outer([-60, -30, 0, 30, 60], [0, 0, 1])
    model = dataclasses.replace(bone_model, landmarks=mm.Landmarks(list("abcde"), line))
    fit = mm.fit_surface(model, bone_model.mesh(), model.landmarks, samples=0)
    assert "'a', 'b', 'c', 'd', 'e' are collinear" in fit.summary["warnings"][0]


@pytest.mark.parametrize("shape", ["icosphere", "box", "annulus", "capsule"])
def test_another_kind_of_object_is_never_a_confident_fit(fitter, shape):
    arguments = {"box": [(40, 50, 170)], "annulus": [40, 60, 20], "capsule": [140, 20]}
    mesh = getattr(trimesh.creation, shape)(*arguments.get(shape, [3, 60]))
    assert fitter(mm.Mesh(mesh.vertices, mesh.faces)).summary["verdict"] == "doubtful"


def test_a_loose_speck_changes_nothing_and_a_spike_is_flagged(fitter):
    speck, count = trimesh.creation.icosphere(1, 2.5), len(TARGET.vertices)
    vertices = np.vstack([TARGET.vertices, speck.vertices + TARGET.centre() + 150])
    fit = fitter(mm.Mesh(vertices, np.vstack([TARGET.triangles, speck.faces + count])))
    np.testing.assert_allclose(fit.mesh.vertices, fitter(TARGET).mesh.vertices, atol=1e-3)
    assert fit.summary["hausdorff"] < 2
    spiked = TARGET.vertices.copy()
    spiked[0] += 100
    assert fitter(TARGET.with_vertices(spiked)).summary["verdict"] == "doubtful"


def test_a_fit_runs_in_double_precision(bone_model):
    with jax.enable_x64(True):
        fit = mm.fit_surface(bone_model, TARGET, samples=40)
    assert fit.draws.blocks["shape"].dtype == np.float64
    assert errors(fit, TRUTH).max() < 2


def test_short_chains_are_flagged(bone_model):
    fit = mm.fit_surface(bone_model, TARGET, samples=42)
    assert fit.draws.blocks["shape"].shape == (2, 21, bone_model.rank)
    assert "not converged" in fit.summary["warnings"][0]


@pytest.mark.parametrize(("kind", "distance"), [("femur", 0.4), ("hip", 0.65)])
def test_real_bones_get_the_right_pose_and_side(shared, kind, distance):
    folder = shared / "data" / f"vsd_{kind}"
    reference, *targets = sorted(folder.glob("meshes/*.ply"))

    def marks(path):
        return mm.read_landmarks(folder / "landmarks" / f"{path.stem}.json")

    model = mm.generic_model(mm.read_mesh(reference), marks(reference))
    fitter = mm.SurfaceFitter(model, mirror=True, samples=0)
    fits = {path: fitter(mm.read_mesh(path)) for path in targets}
    for path, fit in fits.items():
        assert fit.summary["warnings"] == []
        assert fit.summary["mirrored"] == (path.stem[-1] != reference.stem[-1])
        assert errors(fit, marks(path)).mean() < 6
    assert np.median([fit.summary["mean_distance"] for fit in fits.values()]) < distance
