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


def test_raw_scans_are_registered_and_a_stranger_is_left_out(command, bones, scan, tmp_path):
    left, truth = mm.example_bone(4, posed=True, mirrored=True)
    mm.write_mesh(tmp_path / "left.obj", left)
    trimesh.creation.icosphere(3, 60).export(tmp_path / "ball.ply")
    scans = [
        bones[0],
        scan("a.stl", 1),
        scan("b.ply", 2),
        tmp_path / "left.obj",
        tmp_path / "ball.ply",
    ]
    options = ("--register", "--mirror", "--landmarks", tmp_path / "marks.json", "--no-report")
    status, _, errors = command("build", *scans, "-o", tmp_path / "built.h5", *options)
    assert status == 0
    assert [line.split()[1] for line in errors.splitlines()] == [str(tmp_path / "ball.ply")]
    model = mm.read_model(tmp_path / "built.h5")
    assert model.rank == 3
    fit = mm.fit_surface(model, left, mirror=True, samples=0)
    assert fit.summary["mean_distance"] < 0.2
    np.testing.assert_allclose(fit.landmarks.points, truth.points, atol=2)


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
