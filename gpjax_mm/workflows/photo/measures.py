"""From a fit's parameters and draws to what its user asks: pose, landmarks, mesh and colours."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.inference.terms import Params
from gpjax_mm.io.images import Photo
from gpjax_mm.likelihoods.photo.face import Linear, form_of
from gpjax_mm.likelihoods.photo.views import View
from gpjax_mm.models.memory import row_blocks
from gpjax_mm.rendering.camera import Camera
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.result import PhotoFit
from gpjax_mm.workflows.photo.scenes import angles_of, scene_of
from gpjax_mm.workflows.photo.template import FaceTemplate
from gpjax_mm.workflows.photo.texture import vertex_colours
from gpjax_mm.workflows.photo.trial import Trial
from gpjax_mm.workflows.results import Draws

_MEASURED = 800  # Any number of draws is brought to this many, so that one program serves.
# In eye distances: a landmark's place on the model is not quite its place on every face.
_DEFINITION_SD = 0.012


class Measures(NamedTuple):
    """`camera` sees the model in its own frame and units. Each of `figures` has an `_sd` too."""

    camera: Camera
    figures: dict[str, float]
    pixels: Float[np.ndarray, "k 2"]
    covariances: Float[np.ndarray, "k 2 2"]
    sd: Float[np.ndarray, " n"]


def assemble(
    template: FaceTemplate, photo: Photo, trial: Trial, draws: Draws, given: Landmarks | None
) -> PhotoFit:
    """The result, but for the verdict in its summary."""
    (window, scene, estimate), ids = trial, template.landmark_ids
    params, labels = jax.device_get((estimate.params, estimate.labels))
    camera, figures, pixels, covariances, sd = _measure(template, scene.view, params, draws)
    mesh = template.model.mesh(params["shape"], params.get("expression", ()))
    found, gaps = Landmarks(ids, pixels, covariances), None
    if given is not None:
        gaps = np.linalg.norm(found.select(given.ids).points - given.points[:, :2], axis=1)
    summary = {
        "verdict": None,
        **figures,
        "mean_distance": None if gaps is None else float(gaps.mean()),
        "hausdorff": None if gaps is None else float(gaps.max()),
        "median_sd": float(np.median(sd)),
        **draws.figures,
    }
    contrast = float(np.asarray(scene.canvas.transform.contrast))
    return PhotoFit(
        photo=photo,
        mesh=Mesh(mesh.vertices @ camera.rotation.T + camera.translation, mesh.triangles),
        sd=sd,
        colours=vertex_colours(trial, photo)[: len(sd)],
        landmarks=found if ids else None,
        labels=labels,
        params=params,
        render_parameters=scene_of(camera, photo.size, params, contrast),
        draws=draws,
        summary=summary,
        scene=scene,
        window=window,
    )


def _measure(template: FaceTemplate, view: View, mode: Params, draws: Draws) -> Measures:
    def after_mode(best: Array, drawn: np.ndarray) -> np.ndarray:
        flat = drawn.reshape(drawn.shape[0] * drawn.shape[1], -1)
        return np.vstack([best, flat[np.arange(_MEASURED) * len(flat) // _MEASURED]])

    batch = jax.tree.map(after_mode, mode, draws.blocks)
    cameras, pixels, forms = jax.device_get(compiled(_seen)(template.face.landmarks, view, batch))
    angles = np.degrees(angles_of(np.asarray(cameras.rotation, np.float64)))
    angles = angles[0] + (angles - angles[0] + 180) % 360 - 180
    frame, diagonal = template.frame, 2 * np.linalg.norm(cameras.principal[0])
    values = dict(zip(("yaw", "pitch", "roll"), angles.T, strict=True)) | {
        "distance": frame.unit * np.linalg.norm(cameras.translation, axis=1),
        "focal_length": cameras.focal * np.hypot(36, 24) / diagonal,
    }
    figures = {}
    for name, series in values.items():
        figures |= {name: float(series[0]), f"{name}_sd": float(series[1:].std())}

    turn, shift, focal, principal = (np.asarray(field[0], float) for field in cameras)
    turn = turn @ frame.axes
    camera = Camera._make((turn, frame.unit * shift - turn @ frame.origin, focal, principal))
    offsets = pixels[1:] - pixels[1:].mean(axis=0, dtype=float)
    covariances = np.einsum("dki,dkj->kij", offsets, offsets) / _MEASURED
    covariances += (_DEFINITION_SD * np.exp(mode["scale"][0])) ** 2 * np.eye(2)
    return Measures(camera, figures, pixels[0], covariances, _vertex_sds(template, forms[1:]))


def _seen(landmarks: Linear, view: View, batch: Params) -> tuple[Camera, Array, Array]:
    def one(params: Params) -> tuple[Camera, Array, Array]:
        return view(params), view(params).project(landmarks(form_of(params))), form_of(params)

    return jax.vmap(one)(batch)


def _vertex_sds(template: FaceTemplate, forms: Float[np.ndarray, "draws rank"]) -> np.ndarray:
    root = np.transpose(np.linalg.qr(forms - forms.mean(axis=0), mode="r")) / len(forms) ** 0.5
    basis = np.asarray(template.face.vertices.basis)[: len(template.model.shape.mean)]
    blocks = (basis[rows] for rows in row_blocks(len(basis), 3 * len(root)))
    squares = [np.sum(np.tensordot(block, root, 1) ** 2, axis=(1, 2)) for block in blocks]
    return template.frame.unit * np.sqrt(np.concatenate(squares))
