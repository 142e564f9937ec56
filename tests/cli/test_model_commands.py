import json
import subprocess
import sys

import numpy as np
import pytest
import trimesh

import gpjax_mm as mm


@pytest.fixture
def bones(tmp_path):
    for seed in range(6):
        mm.write_mesh(tmp_path / f"bones/{seed}.ply", mm.example_bone(seed, subdivisions=3)[0])
    mm.write_landmarks(tmp_path / "marks.json", mm.example_bone()[1])
    return sorted((tmp_path / "bones").iterdir())


@pytest.mark.parametrize(("count", "options", "rank"), [(1, ["--rank", 25], 25), (6, [], 5)])
def test_a_built_model_is_described_and_fitted(
    command, bones, scan, tmp_path, count, options, rank
):
    model, marks = tmp_path / "built.h5", ("--landmarks", tmp_path / "marks.json")
    assert command("build", *bones[:count], "-o", model, *marks, *options)[0] == 0
    assert (tmp_path / "built.h5.html").exists()
    facts = json.loads(command("info", model, "--json")[1])
    assert (facts["kind"], facts["rank"], facts["vertices"]) == ("model", rank, 642)
    assert f"rank: {rank}" in command("info", model)[1]
    assert command("fit", model, scan("new.ply", 3), "-o", tmp_path, "--samples", 0)[0] == 0
    target, carried = (
        mm.read_mesh(tmp_path / "new.ply"),
        mm.read_landmarks(tmp_path / "new/landmarks.json"),
    )
    assert mm.locate(target, mm.read_mesh(tmp_path / "new/fit.ply").vertices).distances.mean() < 0.6
    assert carried.ids == mm.example_bone()[1].ids
    assert mm.locate(target, carried.points).distances.max() < 2


def painted(path, seed, **pose):
    """A bone whose red, green and blue fade with the distance from three of its landmarks."""
    mesh, marks = mm.example_bone(seed, **pose)
    colours = np.exp(-np.linalg.norm(mesh.vertices[:, None] - marks.points[:3], axis=2) / 40)
    mm.write_mesh(path, mesh, colours)
    return path


def test_raw_scans_are_registered_with_their_colours_and_a_stranger_is_left_out(
    command, bones, scan, tmp_path
):
    left, truth = mm.example_bone(4, posed=True, mirrored=True)
    trimesh.creation.icosphere(3, 60).export(tmp_path / "ball.ply")
    scans = [
        bones[0],
        scan("a.stl", 1),
        tmp_path / "ball.ply",
        painted(tmp_path / "b.ply", 2, posed=True),
        painted(tmp_path / "left.ply", 4, posed=True, mirrored=True),
    ]
    options = ("--register", "--mirror", "--landmarks", tmp_path / "marks.json", "--no-report")
    status, _, errors = command("build", *scans, "-o", tmp_path / "built.h5", *options)
    assert status == 0
    stranger, learned = errors.splitlines()
    assert stranger.split()[1] == str(tmp_path / "ball.ply")
    assert "learned from 2 of 5" in learned
    expected = mm.photos.read_vertex_colours(painted(tmp_path / "first.ply", 0, subdivisions=3))
    colours = mm.photos.read_face_model(tmp_path / "built.h5").colour.mean
    assert np.abs(colours - expected).mean() < 0.1 * expected.std()
    model = mm.read_model(tmp_path / "built.h5")
    assert model.rank == 3
    fit = mm.fit_surface(model, left, mirror=True, samples=0)
    assert fit.summary["mean_distance"] < 0.2
    np.testing.assert_allclose(fit.landmarks.points, truth.points, atol=2)


def test_colours_come_from_vertices_and_textures_but_not_from_one_coat(command, bones, tmp_path):
    meshes = list(map(mm.read_mesh, bones[:3]))
    given = np.random.default_rng(0).integers(0, 256, meshes[0].vertices.shape) / 255
    mm.write_mesh(bones[0], meshes[0], given)
    mm.write_mesh(bones[1], meshes[1], 0 * given + 0.75)
    uv = (meshes[2].vertices[:, 1:] - meshes[2].vertices[:, 1:].min(axis=0)) / np.ptp(
        meshes[2].vertices[:, 1:], axis=0
    )
    ramp = np.linspace(0, 1, 256)
    texture = np.dstack([*np.meshgrid(ramp, ramp[::-1]), np.zeros((256, 256))])  # Shows u and v.
    mm.photos.write_image(bones[2].with_name("2_texture.png"), texture)
    np.save(bones[2].with_name("2_triangle_uv.npy"), uv[meshes[2].triangles])
    assert command("build", *bones[:3], "-o", tmp_path / "a.h5", "--no-report")[0] == 0
    colour = mm.photos.read_face_model(tmp_path / "a.h5").colour
    examples = np.array([given, np.pad(uv, ((0, 0), (0, 1)))])
    np.testing.assert_allclose(colour.mean, examples.mean(axis=0), atol=0.005)
    np.testing.assert_allclose(colour.values(colour.coefficients(examples)), examples, atol=0.005)
    assert command("build", bones[1], bones[3], "-o", tmp_path / "a.h5", "--no-report")[0] == 0
    assert mm.photos.read_face_model(tmp_path / "a.h5").colour is None


def test_meshes_out_of_correspondence_are_refused_with_the_remedy(command, bones, scan, tmp_path):
    for other in (scan("finer.ply"), scan("unnumbered.stl")):
        status, _, errors = command("build", bones[0], other, "-o", tmp_path / "built.h5")
        assert status == 1
        assert other.name in errors
        assert "fit one reference to every mesh" in errors
    assert not (tmp_path / "built.h5").exists()


def test_samples_follow_the_model_and_the_seed(command, bone_model, model, tmp_path):
    def shapes(name, *options):
        assert command("sample", model, "-o", tmp_path / name, "--no-report", *options)[0] == 0
        return np.array(
            [mm.read_mesh(path).vertices for path in sorted((tmp_path / name).iterdir())]
        )

    drawn = shapes("many", "-n", 40)
    coefficients = bone_model.coefficients(drawn)
    assert abs(coefficients.var() - 1) < 4 * np.sqrt(2 / coefficients.size)
    np.testing.assert_array_equal(shapes("again", "-n", 2), drawn[:2])
    assert not np.allclose(shapes("other", "-n", 2, "--seed", 1), drawn[:2])
    expected = [bone_model.mean + sd * bone_model.basis[..., 1] for sd in (2, -1.5)]
    np.testing.assert_allclose(shapes("modes", "--modes", 2, "--sd", -1.5, 2), expected, atol=1e-4)


@pytest.mark.parametrize("options", [[], ["--modes", 61], ["-n", 1, "--sd", 2]])
def test_a_wrong_request_for_samples_has_status_two(command, model, tmp_path, options):
    assert command("sample", model, "-o", tmp_path, *options)[0] == 2


def test_help_loads_no_heavy_library():
    script = "import sys, gpjax_mm.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
