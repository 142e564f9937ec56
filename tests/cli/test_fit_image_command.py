"""What `fit-image` does with files and folders. A stand-in fits, and sees three faces anywhere."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gpjax_mm as mm
from gpjax_mm.io.atomic import write_text
from gpjax_mm.workflows.photo import files

FIGURES = {"yaw": 0, "yaw_sd": 1, "visible": 1, "rhat_max": None, "seconds": 0}


class Fitter:
    template = SimpleNamespace(landmark_ids=())

    def __call__(self, photo, landmarks, progress, visible):
        return self.fit_face(self.find(photo, visible), 1, progress)

    def find(self, photo, visible):
        return SimpleNamespace(faces=range(3), mask=None if visible is None else visible.mean())

    def fit_face(self, search, number, progress):
        verdict, warnings = ("doubtful", ["Blurred."]) if number == 3 else ("good", [])
        own = {"verdict": verdict, "warnings": warnings, "face": number, "mask": search.mask}
        return SimpleNamespace(summary=FIGURES | own)


@pytest.fixture
def fit_image(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "_fitter", lambda *_: Fitter())
    monkeypatch.setattr(files, "save_photo_fit", lambda to, fit: write_text(to / "fit.ply", "fit"))
    write_text("model.h5", "model")
    for shade, name in enumerate("ab"):
        mm.photos.write_image(f"{name}.png", np.full((4, 4), shade / 2))
    fixed = ("-o", "out", "--no-report", "--detector", "forests")
    return lambda *words: command("fit-image", "model.h5", *words, *fixed)


def summary(folder):
    return json.loads(Path("out", folder, "summary.json").read_text())


def test_further_faces_go_with_the_result_that_they_belong_to(fit_image):
    assert fit_image("a.png", "--face", "all")[0] == 0
    assert [summary(folder)["face"] for folder in ("a", "a/face-2", "a/face-3")] == [1, 2, 3]
    assert (summary("a")["verdict"], summary("a")["warnings"]) == ("doubtful", ["face-3: Blurred."])
    assert "kept" in fit_image("a.png", "--face", "all")[1]
    own = {"face-3/notes.txt", "face-2 copy 2/fit.ply", "face-4/fit.ply"}
    for name in own:
        write_text(f"out/a/{name}", "mine")
    assert fit_image("a.png", "--face", 2)[0] == 0
    assert summary("a")["face"] == 2
    assert not Path("out/a/face-2").exists()
    assert {path.relative_to("out/a").as_posix() for path in Path("out/a").glob("*/*")} == own
    assert "kept" in fit_image("a.png", "--face", 2)[1]
    Path("out/a/fit.ply").unlink()
    Path("out/a/fit.ply").symlink_to("nowhere")
    assert fit_image("a.png", "--face", 2)[0] == 0
    assert Path("out/a/fit.ply").read_text() == "fit"


def test_a_picture_with_landmarks_does_not_depend_on_the_detector(fit_image):
    mm.write_landmarks("clicks/a.json", mm.Landmarks("abc", np.eye(3)[:, :2]))
    assert fit_image("a.png", "--target-landmarks", "clicks")[0] == 0
    for face in (1, 2):
        output = fit_image("a.png", "b.png", "--target-landmarks", "clicks", "--face", face)[1]
        assert [line[0] for line in output.splitlines() if "kept" in line] == ["a"]
        assert (summary("b")["detector"], summary("b")["face"]) == ("forests", face)


def test_a_picture_has_one_mask_and_is_never_its_own(fit_image):
    for name in ("masks/a.bmp", "masks/b.png", "masks/B.tif", "a.bmp"):
        mm.photos.write_image(name, np.ones((4, 4)))
    status, _, errors = fit_image("a.png", "b.png", "--masks", "masks")
    assert (status, summary("a")["mask"]) == (1, 1)
    assert errors == "error: b.png: both masks/B.tif and masks/b.png match it; keep one\n"
    assert fit_image("a.png", "b.png", "--masks", ".")[0] == 0
    assert (summary("a")["mask"], summary("b")["mask"]) == (1, None)
