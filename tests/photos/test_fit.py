"""Everything that fits the example face is here, so that its programs are compiled once."""

import dataclasses
import json
import re

import h5py
import jax
import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

import gpjax_mm as mm
from gpjax_mm import photos
from gpjax_mm.cli.main import run
from gpjax_mm.inference.metropolis import mh_init, mh_run
from gpjax_mm.inference.residuals import AbstractResidualTerm
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.example import write_photo_example
from gpjax_mm.workflows.photo.trial import finished


@pytest.fixture(scope="module")
def model():
    return photos.example_face()


@pytest.fixture(scope="module")
def fitter(model):
    return photos.PhotoFitter(model, samples=0)


@pytest.fixture(scope="module")
def example(model):
    return photos.example_photo(model)


@pytest.fixture(scope="module")
def fit(fitter, example):
    return fitter(example.photo, example.landmarks)


def error_of(landmarks, truth):
    return np.linalg.norm(landmarks.select(truth.ids).points - truth.points, axis=1).mean()


def overlap(mask, truth):
    return np.sum((mask > 127) & truth) / np.sum((mask > 127) | truth)


def test_the_command_writes_a_converged_fit_in_the_frame_that_the_user_sees(
    tmp_path, example, model
):
    face, picture, clicked = write_photo_example(tmp_path)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright = Image.open(picture).crop((0, 0, 384, 500))
    # The optical axis has moved with the centre, so only the yaw keeps its true value.
    upright.rotate(90, expand=True).save(picture := tmp_path / "<b>.jpg", exif=exif, quality=95)
    clicked.rename(tmp_path / "<b>.json")
    (tmp_path / "broken.png").write_bytes(b"nothing")
    words = [face, picture, tmp_path / "broken.png", "--target-landmarks", tmp_path]
    assert run(["fit-image", *map(str, words), "-o", str(tmp_path / "out")]) == 1

    folder = tmp_path / "out/<b>"
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["verdict"], summary["method"]) == ("good", "mcmc")
    assert abs(summary["yaw"] - 20) < 3 * summary["yaw_sd"] < 6
    with h5py.File(folder / "posterior.nc") as file:
        assert file["posterior/shape"].shape[::2] == (4, model.shape.rank)
    found = mm.read_landmarks(folder / "landmarks.json")
    assert error_of(found, example.true_landmarks) < 1.5
    assert np.linalg.eigvalsh(found.covariances).min() > 0
    mask = np.asarray(Image.open(folder / "mask.png"))
    assert mask.shape == (500, 384)
    assert overlap(mask[:384], example.true_mask) > 0.94
    for name in ("render", "overlay"):
        gaps = np.asarray(Image.open(folder / f"{name}.png"), float) - np.asarray(upright)
        assert np.abs(gaps[mask > 250]).mean() < 5

    scene = photos.read_render_parameters(folder / "fit.rps")
    vertices = scene.to_eye(model.mesh(scene.shape, scene.expression).vertices)
    np.testing.assert_allclose(mm.read_mesh(folder / "fit.ply").vertices, vertices, atol=0.01)
    again = 255 * np.asarray(photos.render_scene(model, scene).image)
    assert np.abs(again - np.asarray(Image.open(folder / "render.png")))[mask > 250].mean() < 1
    assert photos.read_vertex_colours(folder / "fit.ply").std(axis=0).min() > 0.03
    page = (folder / "report.html").read_text()
    assert "<b>" not in page
    assert len(re.findall('src="data:image/jpeg', page)) == 16


def test_pixels_improve_on_landmarks_and_segmentation_on_none(model, example, fit):
    def error(**options):
        other = photos.fit_photo(model, example.photo, example.landmarks, samples=0, **options)
        return error_of(other.landmarks, example.true_landmarks)

    ours = error_of(fit.landmarks, example.true_landmarks)
    assert ours < error(observations=0) / 2
    assert ours < error(occlusion=False)


@pytest.mark.parametrize(("yaw", "distance"), [(0, 250), (-55, 3000)])
def test_near_and_turned_faces_fit_without_compiling(
    model, fitter, fit, compilations, yaw, distance
):
    photo, clicked, truth, _ = photos.example_photo(model, 3, yaw=yaw, distance=distance)
    result = fitter(photo, clicked)
    assert not compilations
    assert result.summary["verdict"] == "good"
    for angle, true in {"yaw": yaw, "pitch": 5, "roll": -4}.items():
        assert abs(result.summary[angle] - true) < 3 * result.summary[f"{angle}_sd"] < 10
    assert error_of(result.landmarks, truth) < 2
    assert (result.summary["distance"] < 320) == (distance == 250)


@pytest.mark.parametrize("change", ["grey", "dark", "large", "upside down"])
def test_the_kind_of_picture_does_not_change_the_fit(fitter, example, fit, change):
    pixels, points, expected = example.photo.pixels, example.landmarks.points, fit.landmarks.points
    zoom = 8 if change == "large" else 1
    if change == "upside down":
        pixels, points, expected = pixels[::-1, ::-1], 384 - points, 384 - expected
    elif change == "grey":
        pixels = np.asarray(Image.fromarray(pixels).convert("L").convert("RGB"))
    else:
        pixels = pixels // 4 if change == "dark" else pixels.repeat(zoom, 0).repeat(zoom, 1)
    result = fitter(photos.Photo(pixels), mm.Landmarks(example.landmarks.ids, zoom * points))
    assert result.summary["verdict"] == "good"
    assert np.linalg.norm(result.landmarks.points / zoom - expected, axis=1).mean() < 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: p[[1, 0, 2, 4, 3]], "mirrored"),
        (lambda p: p * [1, -1] + [0, 384], "upside down"),
        (lambda p: p + np.outer([0, 1, 0, 0, 0], [300, 0]), "'45' lie outside"),
        (lambda p: p / 384, "give pixels"),
        (lambda p: np.column_stack([p, p[:, 0]]), "in 3D"),
        (lambda p: p[:2], "at least 3"),
    ],
)
def test_faulty_landmarks_are_named(fitter, example, change, cause):
    points = change(example.landmarks.points)
    with pytest.raises(mm.InputError, match=cause):
        fitter(example.photo, mm.Landmarks(example.landmarks.ids[: len(points)], points))


@pytest.mark.parametrize("kind", ["black", "noise", "pattern"])
def test_a_picture_without_a_face_is_flagged(fitter, example, kind):
    pixels = {
        "black": np.zeros((384, 384, 3)),
        "noise": np.random.default_rng(0).random((384, 384, 3)),
        "pattern": np.tile(example.photo.pixels[:, :48, ::-1], (1, 8, 1)),
    }[kind]
    summary = fitter(photos.Photo(pixels), example.landmarks).summary
    assert summary["verdict"] == "doubtful"
    assert summary["warnings"][0].startswith("No face was found")


def test_a_beard_and_hair_get_their_own_classes_and_a_prior_mask_is_heeded(model, fitter):
    photo, clicked, _, face = photos.example_photo(model, 1, yaw=0, covered=False)
    pixels, rows = photo.pixels.copy(), np.indices(face.shape)[0]
    beard, hair = face & (rows > 285), face & (rows < 85)
    pixels[beard], pixels[hair] = (70, 50, 40), (45, 35, 30)
    visible = np.ones((48, 48))
    visible[20:28, 10:18] = 0
    result = fitter(photos.Photo(pixels), clicked, visible=visible)
    labels = [
        result.window.paste(layer) / 255 for layer in np.moveaxis(result.portrait_labels, 2, 0)
    ]
    assert labels[2][beard].mean() > 0.7
    assert labels[3][hair].mean() > 0.7
    assert labels[0][170:215, 95:135].mean() < 0.3


def test_the_right_start_beats_a_false_one(fitter, example, fit):
    pose = {name: fit.params[name] for name in ("rotation", "position", "scale", "distance")}
    false = pose | {"position": pose["position"] + [-110, 90]}
    clicked = fit.scene.terms.terms[-1]
    terms = [dataclasses.replace(clicked, weights=0 * clicked.weights)]  # This compiles nothing.
    result = fitter(example.photo, terms=terms, starts=[false, pose])
    assert error_of(result.landmarks, example.true_landmarks) < 1.5


def test_the_anchored_jacobian_is_that_of_its_residuals(fitter, example, fit):
    trial = fitter.trial(example.photo, fit.params, fit.scene.terms.terms[-1:])
    term = finished(trial, fitter.settings).estimate.posterior.terms[-2]
    both = compiled(lambda t, p: (t.linearise(p), AbstractResidualTerm.linearise(t, p)))
    (_, ours), (_, automatic) = both(term, fit.params)
    for name, block in automatic.items():
        np.testing.assert_allclose(np.reshape(ours[name], block.shape), block, atol=2e-3, rtol=1e-3)


def test_without_a_background_model_the_face_shrinks(fit):
    face, view, canvas = fit.scene.face, fit.scene.view, fit.scene.canvas
    noise = np.random.default_rng(0).normal(0, 0.1, canvas.image.shape)
    canvas = canvas._replace(image=np.float32(canvas.image) + np.float32(noise))
    outside = 1 - fit.best_portrait[1::3, 1::3, 3]
    # Ignoring the other pixels is as if they were all explained perfectly.
    ignored, constant = (np.full_like(outside, photos.constant_background(0.1, k)) for k in (0, 3))
    histogram = jax.jit(photos.histogram_background)(canvas.image, outside)
    terms = [
        photos.IndependentPixels(face, view, canvas, 0.1, b) for b in (ignored, constant, histogram)
    ]
    terms.append(
        photos.CollectivePixels(face, view, canvas._replace(visible=fit.labels[..., 0]), 0.1)
    )
    density = compiled(lambda term, scale: term(fit.params | {"scale": scale}))
    zooms = np.linspace(-0.6, 0.3, 10, dtype=np.float32)
    best = [max(zooms, key=lambda z: density(term, fit.params["scale"] + z)) for term in terms]
    np.testing.assert_allclose(best, [-0.6, 0, 0, 0], atol=1e-6)


def test_the_light_regression_is_the_lights_conditional_with_its_true_ratio(fit):
    scene = fit.scene
    pixels = photos.IndependentPixels(scene.face, scene.view, scene.canvas, weight=0.002)
    prior = photos.LightPrior(exposure=np.ones(3, np.float32))

    @compiled
    def step(pixels, key):
        moved, log_ratio = photos.LightRegression(pixels, prior)(key, fit.params)
        return (pixels + prior)(moved) - (pixels + prior)(fit.params), log_ratio

    # An exact conditional is always accepted, so the ratio cancels the gain.
    gains, ratios = np.transpose([step(pixels, jax.random.key(seed)) for seed in range(4)])
    assert np.ptp(gains) > 2
    np.testing.assert_allclose(gains, -ratios, atol=0.02)


def test_the_thesis_chain_climbs_towards_the_mode(fit):
    scene = fit.scene
    pixels = photos.IndependentPixels(scene.face, scene.view, scene.canvas)
    prior = photos.LightPrior(exposure=np.ones(3, np.float32))
    start = fit.params | {
        "light": np.float32(prior.mean).ravel(),
        "position": fit.params["position"] + 4,
    }
    proposal = photos.block_walk(start, photos.LightRegression(pixels, prior), scene.terms)
    posterior = scene.terms + prior + pixels

    def walk(posterior, proposal):
        return mh_run(
            posterior, proposal, mh_init(posterior, proposal, jax.random.key(0), start, 400), 400
        )

    state, _, densities = compiled(walk)(posterior, proposal)
    assert densities[-1] > densities[0] + 1000
    assert np.abs(state.params["position"] - fit.params["position"]).max() < 3


def test_landmarks_in_two_calibrated_cameras_give_the_pose(fitter):
    points, ids = fitter.template.face.landmarks, fitter.template.landmark_ids
    truth = {"rotation": np.array([0.1, 0.3, -0.2]), "translation": np.array([0.3, -0.1, 0.5])}
    world = (
        Rotation.from_rotvec(truth["rotation"]).apply(np.array(points.mean)) + truth["translation"]
    )
    terms = []
    for yaw, names in [(-0.6, ["36", "48"]), (0.6, ["45", "54", "30"])]:
        turn = Rotation.from_rotvec([0, yaw, 0]).as_matrix()
        eye = world @ turn.T - [0, 0, 8]
        pixels = mm.Landmarks(ids, 300 + 900 * eye[:, :2] / eye[:, 2:] * [-1, 1]).select(names)
        camera = photos.Camera(turn, np.array([0, 0, -8.0]), np.array(900.0), np.full(2, 300.0))
        terms.append(
            photos.image_landmarks(points, ids, pixels, photos.CalibratedView(camera), 1.0)
        )
    mean = {"shape": np.zeros(points.basis.shape[-1], np.float32)}
    posterior = (terms[0] + terms[1]).with_fixed(mean)
    mode = mm.maximize(posterior, {name: np.zeros(3) for name in truth})
    for name, value in truth.items():
        np.testing.assert_allclose(mode[name], value, atol=1e-3)


def test_real_photographs_fit_with_a_model_of_shape_alone(shared):
    ict = np.load(shared / "data/ict_face/ict_face.npz")
    mean, known = mm.Mesh(ict["mean"], ict["triangles"]), shared / "data/ict_face/mean.json"
    modes = np.float32(ict["identity_modes"][:40]).transpose(1, 2, 0)
    fitter = photos.PhotoFitter(
        mm.LowRankGP(mean, mean.vertices, modes, mm.read_landmarks(known)), samples=0
    )
    errors = []
    for name in ("composite/m_african", "lisa/lisa4", "zoom/30cm"):
        path = shared / f"data/face_photos/{name}.jpg"
        truth = mm.read_landmarks(path.with_suffix(".json"))
        result = fitter(photos.read_image(path), truth.select(["36", "45", "33", "48", "54"]))
        assert result.summary["verdict"] == "good"
        eyes = np.linalg.norm(np.diff(truth.select(["36", "45"]).points, axis=0))
        errors.append(
            error_of(result.landmarks, truth.select(["8", "39", "42", "51", "57"])) / eyes
        )
    assert np.mean(errors) < 0.04
