"""A fitted photograph, and the pictures of it."""

import functools
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.inference.terms import Params
from gpjax_mm.io.images import Photo
from gpjax_mm.io.render_parameters import RenderParameters
from gpjax_mm.likelihoods.photo.canvas import Canvas
from gpjax_mm.likelihoods.photo.face import Face
from gpjax_mm.likelihoods.photo.views import View
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.climb import Scene
from gpjax_mm.workflows.photo.window import CANVAS_SIZE, Window, enlarged
from gpjax_mm.workflows.results import Draws

PORTRAIT_SIZE = 3 * CANVAS_SIZE
# Of the classes, in their order: face, occluder, beard and hair.
CLASS_COLOURS = np.array([[0, 158, 115], [213, 94, 0], [0, 114, 178], [240, 228, 66]]) / 255


@dataclass(frozen=True)
class PhotoFit:
    """A face model fitted to a photograph.

    `mesh` is in the camera's frame and the model's units, and `sd` is that of its shape alone.
    `colours` are the photograph's without its shading, and the model's where it shows no face.
    `landmarks` are in pixels. `labels` are the probabilities of the classes over `window`.
    `params` is the mode, and `summary` the content of summary.json.
    """

    photo: Photo
    mesh: Mesh
    sd: Float[np.ndarray, " n"]
    colours: Float[np.ndarray, "n 3"]
    landmarks: Landmarks | None
    labels: Float[np.ndarray, "size size 4"]
    params: dict[str, np.ndarray]
    render_parameters: RenderParameters
    draws: Draws
    summary: dict[str, Any]
    scene: Scene
    window: Window

    def portrait(self, **changes: np.ndarray) -> Float[np.ndarray, "size size 4"]:
        """The fit within `window` as RGBA, with any of its blocks replaced."""
        params = self.params | {name: np.asarray(b, np.float32) for name, b in changes.items()}
        return portrait_of(self.scene, params)

    @functools.cached_property
    def best_portrait(self) -> Float[np.ndarray, "size size 4"]:
        return self.portrait()

    @functools.cached_property
    def portrait_labels(self) -> Float[np.ndarray, "size size 4"]:
        """`labels` at the portrait's size, and zero where the model does not reach."""
        layers = [enlarged(layer, PORTRAIT_SIZE) for layer in np.moveaxis(self.labels, -1, 0)]
        return np.stack(layers, axis=-1) * self.best_portrait[..., 3:]

    def render(self) -> UInt8[np.ndarray, "height width 3"]:
        """The model on black, in the photograph's frame."""
        return self.window.paste(self.best_portrait[..., :3])

    def mask(self) -> UInt8[np.ndarray, "height width"]:
        """255 times the probability that a pixel shows the face."""
        return self.window.paste(self.portrait_labels[..., 0])

    def classes(self) -> UInt8[np.ndarray, "height width 3"]:
        """The classes' colours, mixed by their probabilities."""
        return self.window.paste(self.portrait_labels @ CLASS_COLOURS)

    def overlay(self) -> UInt8[np.ndarray, "height width 3"]:
        """The photograph, with the model wherever it shows the face."""
        model, is_face = self.best_portrait[..., :3], self.portrait_labels[..., 0]
        return self.window.blend(model, is_face, self.photo)


def portrait_of(scene: Scene, params: dict[str, np.ndarray]) -> Float[np.ndarray, "size size 4"]:
    return np.asarray(compiled(_portrait)(scene.face, scene.view, scene.canvas, params))


def _portrait(face: Face, view: View, canvas: Canvas, params: Params) -> Float[Array, "s s 4"]:
    rendering = canvas.render(face, view, params, PORTRAIT_SIZE)
    return jnp.concatenate([rendering.image, rendering.mask[..., None]], axis=-1)
