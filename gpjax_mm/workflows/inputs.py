"""Reading the files that commands share: a model or reference, and landmarks on a mesh."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.files import blaming
from gpjax_mm.io.frames import landmarks_in_frame_of
from gpjax_mm.io.landmarks import read_landmarks
from gpjax_mm.io.meshes import read_mesh
from gpjax_mm.io.models import is_model_file, read_model
from gpjax_mm.models.anatomy import understood
from gpjax_mm.models.generic import generic_model
from gpjax_mm.models.low_rank import LowRankGP

Notify = Callable[[str], None]


def landmarks_on(mesh: Mesh, path: Path, notify: Notify) -> Landmarks:
    landmarks, notes = landmarks_in_frame_of(mesh, read_landmarks(path), str(path))
    for note in notes:
        notify(note)
    return landmarks


def detected_landmarks(
    model: LowRankGP, path: Path, mesh: Mesh, seed: int, notify: Notify
) -> Landmarks | None:
    """Those of a face that is seen in a scan's colours, if the model is one of faces."""
    if model.landmarks is None or not understood(model.landmarks.ids, model.landmarks.points):
        return None
    # Imported here so that a bone's fit does not wait for them.
    from gpjax_mm.io.scans import read_scan
    from gpjax_mm.workflows.detection.scans import align_scan

    try:
        scan = read_scan(path, mesh)
        found = align_scan(model, scan, seed=seed) if scan.is_coloured else None
    except InputError as error:
        notify(f"{path}: it is placed by its shape alone, since {error}")
        return None
    return found and found.landmarks


def load_model(path: Path, landmarks: Path | None, notify: Notify) -> LowRankGP:
    """A model file, or a mesh with the generic prior. `landmarks` replace the model's own."""
    if is_model_file(path):
        model = read_model(path)
    else:
        reference = read_mesh(path)
        with blaming(path):
            model = generic_model(reference)
    if landmarks is None:
        return model
    return dataclasses.replace(model, landmarks=landmarks_on(model.reference, landmarks, notify))
