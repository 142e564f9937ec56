import json

import h5netcdf
import numpy as np
import pytest
import SimpleITK as sitk

import gpjax_mm as mm
from gpjax_mm.cli.main import run
from gpjax_mm.workflows.volume.example import example_map, write_example
from tests.report.conftest import browser, open_page  # noqa: F401

volumes = mm.volumes
POINTS = np.array([[20.0, 10, 5], [-25, -10, -15], [0, -45, -20], [5, 40, 20]])
LPS = np.array([-1, -1, 1])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_example(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="module")
def results(files, tmp_path_factory):
    output, (subject, atlas, labels) = tmp_path_factory.mktemp("results"), files
    mm.write_landmarks(
        marks := output / "marks.fcsv", mm.Landmarks("abcd", POINTS * LPS, None, "LPS")
    )
    words = ["register", subject, atlas, "--labels", labels, "--landmarks", marks, "-o", output]
    assert run([*map(str, words)]) == 0
    return output / "atlas"


def test_simpleitk_reproduces_the_image_and_the_labels(files, results):
    field = sitk.ReadImage(results / "displacement.nii.gz", sitk.sitkVectorFloat64)
    transform, fixed = sitk.DisplacementFieldTransform(field), sitk.ReadImage(files[0])
    cases = (("warped", files[1], sitk.sitkLinear), ("labels", files[2], sitk.sitkNearestNeighbor))
    for name, source, interpolator in cases:
        theirs = sitk.Resample(
            sitk.ReadImage(source, sitk.sitkFloat32), fixed, transform, interpolator
        )
        ours = sitk.ReadImage(results / f"{name}.nii.gz", sitk.sitkFloat32)
        assert np.mean(np.abs(sitk.GetArrayFromImage(ours - theirs)) > 0.1) < 1e-4


def test_the_summary_and_the_landmarks_state_their_uncertainty(results):
    summary = json.loads((results / "summary.json").read_text())
    assert (summary["verdict"], summary["method"], summary["folded_voxels"]) == (
        "good",
        "laplace",
        0,
    )
    assert volumes.read_volume(results / "sd.nii.gz").values[17, 21, 16] > 0.1
    carried = mm.read_landmarks(results / "landmarks.json")
    assert carried.space == "LPS" and (np.linalg.eigvalsh(carried.covariances) > 0).all()
    np.testing.assert_allclose(carried.points * LPS, example_map(1, POINTS), atol=3)


def test_the_page_shows_its_slices_and_admits_the_approximation(results, open_page):  # noqa: F811
    page = open_page((results / "report.html").read_text("utf-8"))
    assert page.evaluate("[...document.images].filter(i => i.naturalWidth > 100).length") == 27
    assert "approximation" in page.inner_text("#verdict")
    assert page.locator("#labels tbody tr").count() == 7


def test_chains_follow_observed_landmarks_and_admit_being_short(files, command, tmp_path):
    wanted = example_map(1, POINTS) + np.outer([1, 0, 0, 0], [0, 4, 0])
    mm.write_landmarks(tmp_path / "fixed.csv", mm.Landmarks("abcd", POINTS))
    mm.write_landmarks(
        tmp_path / "moving.json", mm.Landmarks("abcd", wanted, [0.04 * np.eye(3)] * 4)
    )
    marks = ["--landmarks", tmp_path / "fixed.csv", "--target-landmarks", tmp_path / "moving.json"]
    words = ["register", *files[:2], *marks, "--samples", 16, "--no-report"]
    assert "give --space" in command(*words, "-o", tmp_path)[2]
    status, _, errors = command(*words, "--space", "RAS", "-o", tmp_path)
    assert status == 0 and "have not converged" in errors
    summary = json.loads((tmp_path / "atlas" / "summary.json").read_text())
    assert summary["method"] == "mcmc" and summary["acceptance"] > 0.3
    with h5netcdf.File(tmp_path / "atlas" / "posterior.nc") as file:
        assert file["posterior/shape"].shape[:2] == (4, 4)
    carried = mm.read_landmarks(tmp_path / "atlas" / "landmarks.json")
    np.testing.assert_allclose(carried.points, wanted, atol=1)
    assert np.trace(carried.covariances, axis1=1, axis2=2).max() < 0.5


def test_a_saved_warp_carries_images_and_never_blends_labels(files, results, command, tmp_path):
    field, out = results / "displacement.nii.gz", tmp_path / "out.nii"
    for source, name in zip(files[1:], ("warped", "labels"), strict=True):
        assert command("warp", field, source, "-o", out)[0] == 0
        expected = volumes.read_volume(results / f"{name}.nii.gz").values
        np.testing.assert_allclose(volumes.read_volume(out).values, expected, atol=0.01)
    back = ["warp", field, results / "labels.nii.gz", "--inverse", "-o", out]
    assert "--grid" in command(*back)[2]
    assert command(*back, "--grid", files[1])[0] == 0
    assert np.mean(volumes.read_volume(out).values == volumes.read_volume(files[2]).values) > 0.97
    assert command("warp", field, out, "-o", out)[0] == 2


def test_a_saved_warp_carries_meshes_and_landmarks_in_their_own_system(results, command, tmp_path):
    field = results / "displacement.nii.gz"
    mm.write_mesh(tmp_path / "a.ply", mm.Mesh(example_map(1, POINTS) * LPS, [[0, 1, 2]], "LPS"))
    assert command("warp", field, tmp_path / "a.ply", "-o", tmp_path / "b.ply")[0] == 0
    np.testing.assert_allclose(mm.read_mesh(tmp_path / "b.ply").vertices, POINTS * LPS, atol=3)
    assert command("warp", field, results / "landmarks.json", "-o", tmp_path / "b.json")[0] == 0
    np.testing.assert_allclose(
        mm.read_landmarks(tmp_path / "b.json").points, POINTS * LPS, atol=0.5
    )


def test_a_bad_atlas_fails_alone_and_the_others_are_fused(files, results, command, tmp_path):
    paths = [tmp_path / "second.nii", tmp_path / "second_labels.nii", tmp_path / "coarse.nii"]
    made = (*volumes.example_head(2), volumes.example_head(spacing=6)[1])
    for path, volume in zip(paths, made, strict=True):
        volumes.write_volume(path, volume)
    labels = ["--labels", paths[2], "--labels", paths[1]]
    words = ["register", *files[:2], paths[0], "--no-report", "-o", tmp_path]
    assert command(*words, *labels[:2])[0] == 2
    status, _, errors = command(*words, *labels)
    assert status == 1 and "coarse.nii: labels must lie on the image's grid" in errors
    assert command("fuse", files[0], results, tmp_path / "second", "-o", tmp_path)[0] == 0
    truth = volumes.example_head(1)[1].values
    fused, *single = (
        np.mean(volumes.read_labels(path).values == truth)
        for path in (
            tmp_path / "fused_labels.nii.gz",
            results / "labels.nii.gz",
            tmp_path / "second" / "labels.nii.gz",
        )
    )
    assert fused > max(single)
