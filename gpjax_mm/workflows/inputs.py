"""Reading the files that commands share: a model or reference, and landmarks on a mesh."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.files import blaming
from gpjax_mm.io.frames import landmarks_in_frame_of
from gpjax_mm.io.landmarks import read_landmarks
from gpjax_mm.io.meshes import read_mesh
from gpjax_mm.io.models import is_model_file, read_face_model, read_model
from gpjax_mm.models.face import FaceModel
from gpjax_mm.models.generic import generic_model
from gpjax_mm.models.low_rank import LowRankGP

Notify = Callable[[str], None]


def landmarks_on(mesh: Mesh, path: Path, notify: Notify) -> Landmarks:
    landmarks, notes = landmarks_in_frame_of(mesh, read_landmarks(path), str(path))
    for note in notes:
        notify(note)
    return landmarks


def load_model(path: Path, landmarks: Path | None, notify: Notify) -> LowRankGP:
    """A model file, or a mesh with the generic prior. `landmarks` replace the model's own."""
    model = read_model(path) if is_model_file(path) else _generic(path)
    return _with_landmarks(model, landmarks, notify)


def load_face_model(path: Path, landmarks: Path | None, notify: Notify) -> FaceModel:
    """The same with the file's expressions and colours."""
    model = read_face_model(path) if is_model_file(path) else FaceModel(_generic(path))
    return dataclasses.replace(model, shape=_with_landmarks(model.shape, landmarks, notify))


def _generic(path: Path) -> LowRankGP:
    reference = read_mesh(path)
    with blaming(path):
        return generic_model(reference)


def _with_landmarks(model: LowRankGP, path: Path | None, notify: Notify) -> LowRankGP:
    if path is None:
        return model
    return dataclasses.replace(model, landmarks=landmarks_on(model.reference, path, notify))
