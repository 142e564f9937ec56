"""What a photograph shows of each vertex of its fit."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import ndimage

from gpjax_mm.inference.terms import Params
from gpjax_mm.io.images import Photo
from gpjax_mm.likelihoods.photo.canvas import Canvas
from gpjax_mm.likelihoods.photo.face import Face, form_of, light_of
from gpjax_mm.likelihoods.photo.views import View
from gpjax_mm.rendering.light import irradiance
from gpjax_mm.rendering.render import facing, vertex_normals
from gpjax_mm.rotations import rotate
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.trial import Trial

_SIZE = 320


class Sight(NamedTuple):
    """`places` are shares of the window. `facing` is 0 for a hidden or grazing vertex."""

    places: Float[np.ndarray, "n 2"]
    facing: Float[np.ndarray, " n"]
    albedo: Float[np.ndarray, "n 3"]
    shading: Float[np.ndarray, "n 3"]

    def read(self, values: Float[np.ndarray, "size size"]) -> Float[np.ndarray, " n"]:
        """A map of the window, at the vertices."""
        return ndimage.map_coordinates(values, self.places.T[::-1] * len(values) - 0.5, order=1)


def sight_of(trial: Trial) -> Sight:
    scene, params = trial.scene, trial.estimate.params
    return Sight(*jax.device_get(compiled(_sight)(scene.face, scene.view, scene.canvas, params)))


def vertex_colours(trial: Trial, photo: Photo) -> Float[np.ndarray, "n 3"]:
    """Under even light: the photograph's where it shows them, and else the model's."""
    _, facing, albedo, shading = sight = sight_of(trial)
    weights = facing * sight.read(trial.estimate.is_face)
    layers = np.moveaxis(trial.window.cut(photo.pixels, _SIZE), -1, 0)
    usual = (weights @ shading + 1e-3) / (weights.sum() + 1e-3)
    unshaded = np.stack([*map(sight.read, layers)], axis=1) / np.maximum(shading / usual, 0.3)
    return (weights[:, None] * unshaded + (1 - weights[:, None]) * albedo * usual).clip(0, 1)


def _sight(face: Face, view: View, canvas: Canvas, params: Params) -> tuple[Array, ...]:
    camera, vertices = canvas.camera(view, params, _SIZE), face.vertices(form_of(params))
    cosine, unhidden = facing(vertices, face.triangles, camera, (_SIZE, _SIZE))
    normals = rotate(camera.rotation, vertex_normals(vertices, face.triangles))
    return (
        camera.project(vertices) / _SIZE,
        unhidden * jnp.clip((cosine - 0.2) / 0.3, 0, 1),
        canvas.transform(face.albedo(params["colour"])),
        irradiance(normals, light_of(params)),
    )
