import csv
import json
import os
import sys

import arviz
import numpy as np
import pytest
import trimesh

import gpjax_mm as mm

QUICK = ("--samples", 0)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def test_the_demo_writes_every_promised_file(command, tmp_path):
    status, output, _ = command("demo", "-o", tmp_path)
    assert status == 0
    assert "2 good" in output
    folder = tmp_path / "left_bone"
    figures, truth = summary(folder), mm.example_bone(2, posed=True, mirrored=True)[1]
    assert figures["warnings"] == []
    assert 0 < figures["mean_distance"] < figures["hausdorff"] < 1
    assert 0.4 < figures["acceptance"] < 0.9
    carried = mm.read_landmarks(folder / "landmarks.json")
    np.testing.assert_allclose(carried.points, truth.points, atol=2)
    assert np.all(np.linalg.eigvalsh(carried.covariances) > 0)
    vertices = trimesh.load(folder / "fit.ply", process=False).metadata["_ply_raw"]["vertex"]
    assert len(vertices["data"]) == len(mm.example_bone()[0].vertices)
    assert np.median(vertices["data"]["sd"]) == pytest.approx(figures["median_sd"], rel=1e-4)
    draws = arviz.from_netcdf(folder / "posterior.nc")
    assert draws.posterior["shape"].dims[:2] == ("chain", "draw")
    assert float(arviz.rhat(draws)["shape"].max()) <= figures["rhat_max"] + 1e-6 < 1.05
    assert float(arviz.ess(draws)["shape"].min()) >= figures["ess_min"] - 1e-3 >= 199.99
    assert "left_bone" in (folder / "report.html").read_text()
    assert "left_bone/report.html" in (tmp_path / "index.html").read_text()


def test_bad_targets_get_one_line_each_and_the_rest_are_written(command, model, scan, tmp_path):
    good, bad = scan("good.obj"), tmp_path / "bad"
    bad.mkdir()
    contents = {
        "empty.ply": b"",
        "cut.stl": scan("whole.stl").read_bytes()[:5000],
        "prose.ply": b"Dear colleague,",
        "nan.obj": b"v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3\n",
        "index.obj": b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n",
        "line.obj": b"v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n",
    }
    for name, content in contents.items():
        (bad / name).write_bytes(content)
    out = tmp_path / "out"
    status, _, errors = command("fit", model, bad, tmp_path / "absent.ply", good, "-o", out, *QUICK)
    assert status == 1
    lines = errors.splitlines()
    assert len(lines) == len(contents) + 1
    for name in [*contents, "absent.ply"]:
        assert sum(line.count(name) for line in lines) == 1
    assert summary(out / "good")["verdict"] == "good"
    with (out / "summary.csv").open(encoding="utf-8-sig") as file:
        assert [row["verdict"] for row in csv.DictReader(file)] == ["failed"] * 7 + ["good"]


def test_a_doubt_reaches_the_terminal_the_summary_and_the_report(command, model, tmp_path):
    trimesh.creation.icosphere(3, 60).export(tmp_path / "ball.stl")
    status, _, errors = command("fit", model, tmp_path / "ball.stl", "-o", tmp_path, *QUICK)
    assert status == 0
    assert summary(tmp_path / "ball")["verdict"] == "doubtful"
    for text in (
        errors,
        *((tmp_path / "ball" / f).read_text() for f in ("summary.json", "report.html")),
    ):
        assert "another kind of object" in text


def test_targets_with_one_stem_never_overwrite_each_other(command, model, scan, tmp_path):
    names = ["a/bone.ply", "b/bone.ply", "b/bone.obj", "c/a/Bone.ply", "summary.csv.ply"]
    targets, out = [scan(name, seed) for seed, name in enumerate(names)], tmp_path / "out"
    assert command("fit", model, *targets, "-o", out, *QUICK)[0] == 0
    later = [scan("d/x.ply", 6), scan("e/x.ply", 7)]
    for target in later:
        assert command("fit", model, target, "-o", out, *QUICK)[0] == 0
    sources = [summary(path.parent)["source"] for path in out.glob("*/summary.json")]
    assert sorted(sources) == sorted(map(str, targets + later))


def test_a_run_resumes_and_redoes_only_what_is_unfinished_or_changed(
    command, model, scan, tmp_path, monkeypatch
):
    targets, out = [scan(f"{name}.ply", seed) for seed, name in enumerate("abcd")], tmp_path / "out"

    def kept(*options):
        status, output, _ = command("fit", model, *targets, "-o", out, *QUICK, *options)
        assert status == 0
        return sorted(line[0] for line in output.splitlines() if "kept" in line)

    assert kept() == []
    first = (out / "a/fit.ply").read_bytes()
    with monkeypatch.context() as patch:
        patch.delattr("gpjax_mm.workflows.surface.files.load_model")  # Nothing needs it now.
        assert kept() == list("abcd")
    (out / "a/summary.json").unlink()
    (out / "b/posterior.nc").write_bytes(b"half")
    scan("c.ply", 9)
    assert kept() == ["d"]
    assert (out / "a/fit.ply").read_bytes() == first
    del targets[1:]
    assert kept("--seed", 1) == []
    assert summary(out / "a")["settings"]["seed"] == 1
    assert kept("--seed", 1, "--no-report") == []
    assert not (out / "a/report.html").exists()
    mm.write_model(model, mm.generic_model(mm.example_bone(5)[0], rank=60))
    assert kept("--seed", 1, "--no-report") == []
    assert not (out / "a/landmarks.json").exists()


def test_draws_depend_on_the_seed_and_the_target_alone(command, model, scan, tmp_path):
    one, other = scan("one.ply", 1), scan("other.ply", 2)

    def draws(name, *arguments):
        command("fit", model, *arguments, "-o", tmp_path / name, "--samples", 18, "--no-report")
        return arviz.from_netcdf(tmp_path / name / "one/posterior.nc").posterior["shape"].values

    alone = draws("alone", one)
    np.testing.assert_array_equal(draws("second", other, one), alone)
    assert not np.allclose(draws("seeded", one, "--seed", 1), alone)


def test_target_landmarks_are_matched_by_stem(command, model, scan, tmp_path):
    truth = mm.example_bone(1, posed=True)[1].select(["spur"])
    precise = mm.Landmarks(truth.ids, truth.points, 1e-3 * np.eye(3)[None])
    mm.write_landmarks(tmp_path / "clicks/ONE.json", precise)
    targets, clicks = (
        (scan("one.ply"), scan("two.ply")),
        ("--target-landmarks", tmp_path / "clicks"),
    )
    status, _, errors = command("fit", model, *targets, *clicks, "-o", tmp_path, *QUICK)
    assert status == 0
    assert "two.ply" in errors
    carried = mm.read_landmarks(tmp_path / "one/landmarks.json").select(["spur"])
    np.testing.assert_allclose(carried.points, truth.points, atol=0.02)


def test_a_users_own_files_are_left_alone(command, model, scan, tmp_path):
    target, clicked = scan("data/one/one.ply"), tmp_path / "data/one/landmarks.json"
    clicked.write_text("precious")
    status, _, errors = command("fit", model, target, "-o", tmp_path / "data", *QUICK)
    assert (status, clicked.read_text()) == (0, "precious")
    assert "one_one" in errors
    assert summary(tmp_path / "data/one_one")["verdict"] == "good"


def test_refitting_one_target_keeps_the_others_in_the_table(command, model, scan, tmp_path):
    targets = [scan("one.ply"), scan(os.fsdecode(b"=f\xe9mur.ply"), 2)]
    sys.stdout.reconfigure(errors="backslashreplace")
    for chosen in (targets, targets[:1]):
        assert command("fit", model, *chosen, "-o", tmp_path / "out", *QUICK)[0] == 0
    assert len((tmp_path / "out/summary.csv").read_text().splitlines()) == 3
    assert "%3Df%E9mur/report.html" in (tmp_path / "out/index.html").read_text()


def test_an_unusable_output_is_refused_before_any_fit(command, model, scan):
    target = scan("one.ply")
    status, _, errors = command("fit", model, target, "-o", target / "inside")
    assert status == 1
    assert "cannot write to this folder" in errors


@pytest.mark.parametrize(("content", "cause"), [(None, "no such file"), (b"text", "not a model")])
def test_a_bad_model_gets_one_line(command, scan, tmp_path, content, cause):
    model, targets = tmp_path / "model.h5", (scan("one.ply"), scan("two.ply"))
    if content:
        model.write_bytes(content)
    status, output, errors = command("fit", model, *targets, "-o", tmp_path / "out")
    assert (status, output, errors.count("\n")) == (1, "", 1)
    assert errors.startswith(f"error: {model}: {cause}")


def test_an_input_is_never_overwritten(command, model, scan, tmp_path):
    target, fitted = scan("one.ply"), tmp_path / "out/one/fit.ply"
    assert command("fit", model, target, "-o", tmp_path / "out", *QUICK)[0] == 0
    before = fitted.read_bytes()
    status, _, errors = command("fit", fitted, target, "-o", tmp_path / "out", *QUICK)
    assert status == 2
    assert "would be overwritten" in errors
    assert fitted.read_bytes() == before


@pytest.mark.parametrize(
    "arguments", [[], ["fit"], ["fit", "a", "b", "-o", "c", "--samples", "-1"]]
)
def test_a_wrong_call_has_status_two(command, arguments):
    assert command(*arguments)[0] == 2
