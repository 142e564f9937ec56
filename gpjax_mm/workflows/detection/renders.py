"""Training examples from a model alone: random instances, poses and lights."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Array
from scipy.spatial.transform import Rotation

from gpjax_mm.detection.examples import Example
from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.inference.terms import Params
from gpjax_mm.io.images import as_bytes
from gpjax_mm.likelihoods.photo.face import Face, form_of
from gpjax_mm.likelihoods.photo.views import FreeView
from gpjax_mm.models.face import FaceModel
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.rendering.light import ColourTransform, lamp
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.template import prepare_face

_SIZE = 224
_TURNS = np.array([20, 45, 0])  # The largest pitch, yaw and roll, in degrees.
_FILLED = 0.3  # The share of the picture that the landmarks span.


def rendered_examples(
    model: FaceModel | LowRankGP, ids: Sequence[str], count: int, seed: int = 0
) -> list[Example]:
    """Seen from about the front: a face's own, and for other objects from +z with y up."""
    template, rng = prepare_face(model), np.random.default_rng(seed)
    if not template.landmark_ids:
        raise InputError("the model has no landmarks to detect; give --landmarks")
    places = np.asarray(template.face.landmarks.mean)
    middle = (chosen := Landmarks(template.landmark_ids, places).select(ids).points).mean(axis=0)
    scale = _FILLED * _SIZE / np.ptp(chosen[:, :2], axis=0).max()
    rows, examples = [template.landmark_ids.index(name) for name in ids], []
    for _ in range(count):
        turn = Rotation.from_euler("xyz", _TURNS * rng.uniform(-1, 1, 3), degrees=True)
        params = {name: rng.standard_normal(p.rank) for name, p in template.model.parts.items()}
        params["colour"] *= 0.5
        params |= {
            "rotation": turn.as_rotvec(),
            "position": _SIZE / 2 - scale * turn.apply(middle)[:2] * [1, -1],
            "scale": np.log([scale]),
            "distance": np.log(rng.uniform([6], [25])),
        }
        light = np.array([rng.uniform(-1.2, 1.2), rng.uniform(-0.3, 1.2), 1])
        image, mask, points = map(np.asarray, compiled(_picture)(template.face, params, light))
        examples.append(Example(as_bytes(image), points[rows], mask.astype(np.float32)))
    return examples


def _picture(face: Face, params: Params, toward: Array) -> tuple[Array, Array, Array]:
    camera = FreeView(np.full(2, _SIZE / 2, np.float32))(params)  # pyright: ignore
    lit = params | {"light": lamp(toward).ravel()}
    rendering = face.render(lit, camera, (_SIZE, _SIZE), ColourTransform())
    return rendering.image, rendering.mask, camera.project(face.landmarks(form_of(params)))
