"""Everything that fits from detections has the same 11 landmarks, and shares its programs."""

import dataclasses
import json

import numpy as np
import pytest

import gpjax_mm as mm
from gpjax_mm import detectors, photos
from gpjax_mm.cli.main import run
from gpjax_mm.detection.clutter import backdrop
from gpjax_mm.errors import InputError
from gpjax_mm.workflows.detection import competition, poses
from gpjax_mm.workflows.photo.start import camera_of

EYES = 126  # Pixels between the example's outer eye corners.


@pytest.fixture(scope="module")
def model():
    return photos.example_face()


@pytest.fixture(scope="module")
def example(model):
    return photos.example_photo(model, covered=False)


@pytest.fixture(scope="module")
def clutter():
    return np.asarray(backdrop((), 384, np.random.default_rng(3)))


def error_of(landmarks, truth, shift=0):
    gaps = landmarks.select(truth.ids).points - truth.points - [shift, 0]
    return np.linalg.norm(gaps, axis=1).mean() / EYES


def giving(ids, *candidates):
    return lambda pixels: detectors.Detections(ids, candidates)


def test_the_posterior_overrules_the_strongest_candidate_and_the_strongest_peaks(
    model, example, clutter
):
    truth, rng = example.true_landmarks, np.random.default_rng(0)
    true = detectors.Candidate.from_points(truth.points, 2, 0.4)
    # Every map but the first has a stronger peak at another landmark, and that one is silent.
    maps = np.maximum(0.6 * true.maps, true.maps[rng.permutation(11)])
    maps[0] = 0
    candidates = (
        detectors.Candidate.from_points(truth.points + [384, 0], 2, 0.99),  # noqa: RUF005
        detectors.Candidate.from_points(rng.uniform(100, 300, (11, 2)), 2, 0.7),
        dataclasses.replace(true, maps=maps),
    )
    fitter = photos.PhotoFitter(model, detector=giving(truth.ids, *candidates))
    fit = fitter(photos.Photo(np.hstack([example.photo.pixels, clutter])))
    fates = {each.candidate.probability: each.fate for each in fit.search.findings}
    assert fates == {0.4: "face", 0.99: "picture", 0.7: "maps"}
    assert error_of(fit.landmarks, truth) < 0.02
    assert fit.beliefs[0] < 0.1 < 0.9 < fit.beliefs[1:].min()
    assert (fit.summary["verdict"], fit.summary["method"]) == ("good", "mcmc")
    page = photos.photo_page("x", fit)
    assert all(words in page for words in ("refuted by the picture", "no pose explains", "8: 0"))


def test_twins_are_both_listed_and_share_the_posterior_by_their_evidence(model, example):
    truth, pixels = example.true_landmarks, example.photo.pixels
    pair = [detectors.Candidate.from_points(truth.points + [x, 0], 2, 0.9) for x in (0, 384)]  # noqa: RUF005
    fitter = photos.PhotoFitter(model, samples=0, detector=giving(truth.ids, *pair, pair[0]))
    search = fitter.find(photos.Photo(np.hstack([pixels, pixels])))
    assert [each.fate for each in search.findings] == ["face", "face", "duplicate"]
    with pytest.raises(InputError, match="no face 3: the picture shows 2"):
        fitter.fit_face(search, 3)

    view, prior = camera_of(search.photo)
    points = fitter.template.face.landmarks
    term = poses.detection_maps(points._replace(basis=points.basis[..., :0]), pair, view, 0.022)
    modes = [poses.best_pose(poses.only(term, row), prior, pair[row]) for row in (0, 1)]
    shares = competition.compete(term, prior, modes, np.log([3.0, 1.0]))
    np.testing.assert_allclose(shares, [0.75, 0.25], atol=0.07)


def test_hair_and_occluder_maps_are_the_prior_of_the_segmentation(model, example):
    truth, top = example.true_landmarks, np.float32(np.indices((10, 10))[0] < 3)
    plain = detectors.Candidate.from_points(truth.points, 2)

    def shares(**maps):
        detector = giving(truth.ids, dataclasses.replace(plain, **maps))
        fit = photos.PhotoFitter(model, samples=0, detector=detector)(example.photo)
        return fit.portrait_labels[:110].sum(axis=(0, 1))

    without = shares()
    assert shares(hair=top)[3] > 2 * without[3]
    assert shares(occluder=top)[0] < without[0]


def test_detections_on_an_occluder_do_not_pull_the_fit(model, example):
    photo, _, truth, _ = example
    pixels, points = photo.pixels.copy(), truth.points.copy()
    mouth = [truth.ids.index(name) for name in ("48", "51", "54", "57")]
    (left, top), (right, bottom) = np.int32(np.quantile(points[mouth], [0, 1], axis=0))
    pixels[top - 22 : bottom + 22, left - 22 : right + 22] = (30, 60, 160)
    points[mouth, 1] += 7
    detector = giving(truth.ids, detectors.Candidate.from_points(points, 2))
    fit = photos.PhotoFitter(model, samples=0, detector=detector)(photos.Photo(pixels))
    trust = np.asarray(fit.scene.terms.terms[-1].trust)
    assert trust[mouth].max() < 0.15 < 0.6 < trust[truth.ids.index("42")]
    assert error_of(fit.landmarks, truth.select(["48", "51", "54", "57"])) < 3 / EYES


def test_a_detected_face_that_is_turned_far_is_doubtful(model):
    photo, _, truth, _ = photos.example_photo(model, 3, yaw=-60, covered=False)
    detector = giving(truth.ids, detectors.Candidate.from_points(truth.points, 2))
    summary = photos.PhotoFitter(model, samples=0, detector=detector)(photo).summary
    assert summary["verdict"] == "doubtful"
    assert "give --target-landmarks" in summary["warnings"][0]


def test_a_detector_trained_on_renders_fits_every_face_and_names_a_picture_without(
    tmp_path, monkeypatch, capsys, model, example, clutter
):
    monkeypatch.chdir(tmp_path)
    names = [f"point {name}" for name in model.shape.landmarks.ids]
    own = mm.Landmarks(names, model.shape.landmarks.points)
    mm.write_model("m.h5", model)
    assert run(["train-detector", "m.h5", "-o", "d.npz", "--variants", "300"]) == 0
    other = photos.example_photo(model, 1, yaw=-15, covered=False)
    photos.write_image("two.png", np.hstack([example.photo.pixels, other.photo.pixels]))
    photos.write_image("none.png", clutter)
    words = ["fit-image", "m.h5", "none.png", "two.png", "-o", "out", "--detector", "d.npz"]
    assert run([*words, "--samples", "0", "--face", "all", "--no-report"]) == 1
    printed = capsys.readouterr()
    assert "none.png: no face was found" in printed.err
    assert "face 1 of 2" in printed.out
    for folder, face in zip(
        ("out/two", "out/two/face-2"),
        json.loads((tmp_path / "out/two/summary.json").read_text())["faces"],
        strict=True,
    ):
        truth, shift = (other, 384) if face["x"] > 384 else (example, 0)
        found = mm.read_landmarks(f"{folder}/landmarks.json")
        assert error_of(found, truth.true_landmarks, shift) < 0.03

    mm.write_landmarks("own.json", own)
    assert run([*words, "--landmarks", "own.json"]) == 1
    assert "m.h5: the model lacks the detector's landmarks 8, 30," in capsys.readouterr().err


def test_training_on_pictures_uses_their_landmarks_and_masks(
    tmp_path, monkeypatch, capsys, example
):
    monkeypatch.chdir(tmp_path)
    photos.write_image("in/a.png", example.photo.pixels)
    photos.write_image("hair/a.png", np.float32(np.indices((96, 96))[0] < 25))
    photos.write_image("masks/a.png", np.float32(example.true_mask))
    words = ["train-detector", "in", "-o", "d.npz", "--variants", "60", "--ids", "37", "46", "49"]
    assert run(words) == 2
    truth = example.true_landmarks
    from_one = [*(str(int(name) + 1) for name in truth.ids[:-1]), "68"]
    mm.write_landmarks("in/a.json", mm.Landmarks(from_one, truth.points))
    assert run([*words, "nose", "--target-landmarks", "in"]) == 1
    assert "a.json: no landmark is named 'nose'" in capsys.readouterr().err
    assert (
        run([*words, "55", "--target-landmarks", "in", "--hair", "hair", "--masks", "masks"]) == 0
    )
    found = detectors.read_detector("d.npz")(example.photo.pixels)
    assert (found.ids, found.ibug) == (("36", "45", "48", "54"), True)
    best, truth = found.candidates[0], truth.select(found.ids)
    assert np.median(np.linalg.norm(best.peaks() - truth.points, axis=1)) < 0.1 * EYES
    assert best.hair[:4, 30:42].mean() > 0.5 > best.hair[30:42, 30:42].mean()
