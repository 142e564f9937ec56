import json
import shutil
import zipfile

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage, signal

import gpjax_mm as mm
from gpjax_mm import detectors, photos
from gpjax_mm.detection import boosting
from gpjax_mm.detection.forest import Windows, all_cells
from gpjax_mm.detection.network import Layer, Network
from gpjax_mm.errors import InputError
from gpjax_mm.io.networks import installed_networks
from gpjax_mm.workflows.detection import choice
from gpjax_mm.workflows.detection.matching import match_ids

needs_networks = pytest.mark.skipif(not installed_networks(), reason="MediaPipe is not installed")
FACE = np.array([[-45.0, 30, 0], [45, 30, 0], [-25, -40, 10], [25, -40, 10]])


def test_a_forest_of_arrays_predicts_as_lightgbm_does():
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.integers(3, size=20), rng.integers(-4, 5, (20, 2))])
    windows = Windows.at(rng.integers(256, size=(3, 40, 50), dtype=np.uint8), all_cells(40, 50), 4)
    values = windows.read(features)
    labels = (values[:, 0] > 200) | (values[:, 1] > values[:, 2])
    forest = boosting.grow(features, values, labels, 30, 4)
    settings = boosting._SETTINGS | {"max_depth": 4, "num_leaves": 16}
    peer = lightgbm.train(settings, lightgbm.Dataset(np.float32(values), np.float32(labels)), 30)
    expected = peer.predict(values, raw_score=True)
    np.testing.assert_allclose(forest(windows), expected, atol=0.01)
    hasty = forest.cascade(windows, 100)
    assert 100 <= np.isfinite(hasty).sum() < 300
    np.testing.assert_allclose(hasty[hasty > -np.inf], expected[hasty > -np.inf], atol=0.01)


def test_network_layers_agree_with_scipy():
    rng = np.random.default_rng(0)
    picture, dense, single = (rng.random(s, "f4") for s in [(8, 6, 2), (4, 3, 3, 2), (1, 3, 3, 2)])
    layers = (
        Layer("conv_2d", (0,), (dense, np.ones(4, "f4")), stride=2, same=True),
        Layer("depthwise_conv_2d", (0,), (single, np.zeros(2, "f4")), same=True),
        Layer("resize_bilinear", (0,), ()),
    )
    mixed, apart, doubled = Network(layers, (1, 2, 3))(picture)
    edged = np.pad(picture, ((0, 1), (0, 1), (0, 0)))
    expected = signal.correlate(edged, dense[3], "valid")[::2, ::2, 0] + 1
    np.testing.assert_allclose(mixed[..., 3], expected, rtol=1e-5)
    expected = signal.correlate(picture[..., 1], single[0, ..., 1], "same")
    np.testing.assert_allclose(apart[..., 1], expected, rtol=1e-5)
    expected = ndimage.zoom(picture, (2, 2, 1), order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(doubled, expected, rtol=1e-5)


@given(st.floats(90, 110), st.floats(90, 110), st.floats(30, 120), st.floats(-3, 3))
def test_a_square_cuts_and_pastes_where_its_places_say(x, y, side, angle):
    square, place = detectors.Square(x, y, side, angle), np.array([0.3, 0.6])
    gaps = np.indices((200, 220)).T + 0.5 - square.pixels(place)[::-1]
    blob = np.exp(-np.sum(gaps**2, axis=2).T / (0.08 * side) ** 2, dtype="f4")
    cut = np.asarray(square.cut(Image.fromarray(blob), 40))
    np.testing.assert_allclose(np.add(ndimage.center_of_mass(cut), 0.5)[::-1], 40 * place, atol=0.1)
    assert np.abs(square.paste(cut, (220, 200), 220) - blob).max() < 0.2


@pytest.mark.parametrize("kind", ["forests", pytest.param(None, marks=needs_networks)])
def test_the_ready_detectors_find_a_rolled_face_from_another_camera(shared, kind):
    path, detector = shared / "data/face_photos/lisa/lisa3.jpg", detectors.load_detector(kind)
    found = detector(photos.read_image(path).pixels)
    truth, best = mm.read_landmarks(path.with_suffix(".json")), found.candidates[0]
    gaps = mm.Landmarks(found.ids, best.peaks()).select(truth.ids).points - truth.points
    eyes = np.linalg.norm(np.diff(truth.select(["36", "45"]).points, axis=0))
    assert np.median(np.linalg.norm(gaps, axis=1)) < 0.04 * eyes
    assert best.hair[:3, 28:44].mean() > 0.5 > 5 * best.hair[32:44, 28:44].mean()


@needs_networks
def test_the_networks_find_a_face_that_lies_on_its_side(shared):
    pixels = photos.read_image(shared / "data/face_photos/astronaut.png").pixels
    turned = (detectors.face_networks()(np.rot90(pixels, turns)) for turns in (0, 1))
    (x, y), after = (each.candidates[0].peaks().T for each in turned)
    assert np.abs(after - [y, 512 - x]).mean() < 1


@pytest.mark.parametrize("kind", ["forests", None])
@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (64, 48)])
def test_blank_pictures_of_any_shape_give_no_likely_candidate(kind, shape):
    found = detectors.load_detector(kind)(np.full((*shape, 3), 0.5))
    assert max((each.probability for each in found.candidates), default=0) < 0.3


def test_without_the_networks_the_forests_serve_and_say_so(monkeypatch):
    monkeypatch.setattr(choice, "installed_networks", lambda: None)
    notes = []
    assert choice.chosen_detector(None, notes.append)[1] == "forests"
    assert "mediapipe" in notes[0]


@needs_networks
def test_a_folder_of_networks_is_checked(tmp_path):
    with pytest.raises(InputError, match="has no face_detection"):
        detectors.load_detector(tmp_path)
    for path in installed_networks().glob("face_*/*.tflite"):
        shutil.copy(path, tmp_path)
    assert len(detectors.load_detector(tmp_path).ids) == 20
    (tmp_path / "face_landmark.tflite").write_bytes(b"other")
    with pytest.raises(InputError, match=r"face_landmark\.tflite: this is not"):
        detectors.load_detector(str(tmp_path))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": np.frombuffer(json.dumps({"format_version": 9}).encode(), "u1")}, "is 9"),
        ({"layout": np.array([{}])}, "allow_pickle"),
        ({"whole.leaves": np.zeros((2, 2))}, "'whole' is damaged"),
    ],
)
def test_a_damaged_detector_file_is_named(tmp_path, change, message):
    np.savez(path := tmp_path / "bad.npz", **dict(np.load(choice.FORESTS)) | change)
    with pytest.raises(InputError, match=f"bad.npz: .*{message}"):
        detectors.read_detector(path)


def test_a_detector_file_that_is_cut_off_or_huge_is_refused(tmp_path, monkeypatch):
    (path := tmp_path / "bad.npz").write_bytes(choice.FORESTS.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        detectors.read_detector(path)
    monkeypatch.setattr("gpjax_mm.io.detectors.MAX_BYTES", 2**20)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.npy", bytes(2**21))
    with pytest.raises(InputError, match="more than 1 MB"):
        detectors.read_detector(path)


def test_ibug_numbers_are_matched_by_their_meaning():
    from_one = ("37", "46", "49", "55", "68")
    found = match_ids(["8", "54", "48", "45", "36"], True, from_one, np.vstack([FACE, FACE[:1]]))
    assert found == ([1, 2, 3, 4], [3, 2, 1, 0], ["8"])


def test_ids_that_the_model_lacks_are_named():
    with pytest.raises(InputError, match="lacks the detector's landmarks tip, heel, and a pose"):
        match_ids(["a", "tip", "b", "heel"], False, tuple("abcd"), FACE)
    with pytest.raises(InputError, match="as on no face"):
        match_ids(ids := ("36", "45", "48", "54"), True, ids, FACE[[0, 1, 3, 2]])
