"""One start's way to the mode, in two parts: rival starts are compared after the first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.errors import InputError
from gpjax_mm.inference.residuals import StandardNormal
from gpjax_mm.inference.terms import LogDensity, Params, Posterior
from gpjax_mm.io.images import Photo
from gpjax_mm.likelihoods.photo.face import Linear, form_of
from gpjax_mm.likelihoods.photo.views import View
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.photo.climb import Estimate, Scene, Settings, begin, climb
from gpjax_mm.workflows.photo.start import camera_of
from gpjax_mm.workflows.photo.template import FaceTemplate
from gpjax_mm.workflows.photo.window import Mask, Window, canvas_of

# Each round's share of the observations, and its smoothing in pixels of the canvas.
FIRST_ROUNDS = ((0.3, 2.5), (0.6, 2.0), (1.0, 1.6))
LATER_ROUNDS = ((1.0, 1.3), *[(1.0, 1.0)] * 5)


class Trial(NamedTuple):
    window: Window
    scene: Scene
    estimate: Estimate

    @property
    def evidence(self) -> float:
        """The log density, with the pixels counted against the background's."""
        return float(np.nan_to_num(np.asarray(self.estimate.evidence), nan=-np.inf))


def set_scene(
    template: FaceTemplate,
    photo: Photo,
    start: Params,
    terms: Sequence[LogDensity],
    masks: tuple[Mask, Mask] = (None, None),
) -> Trial:
    """The canvas around a pose, and a first light. Blocks that `start` lacks are zero."""
    face, (view, view_prior) = template.face, camera_of(photo)
    blocks = {name: np.zeros(part.rank) for name, part in template.model.parts.items()}
    params = blocks | {"light": np.zeros(27)} | start
    params = {name: np.asarray(block, np.float32) for name, block in params.items()}
    window = Window.around(np.asarray(compiled(_pixels)(face.vertices, view, params)), photo.size)
    known = Posterior((*map(StandardNormal, blocks), view_prior)) + template.shape_priors
    for term in terms:
        known += term
    scene = Scene(face, view, canvas_of(photo, window, *masks), known)
    return Trial(window, scene, compiled(begin)(face, view, scene.canvas, params))


def try_start(
    template: FaceTemplate,
    photo: Photo,
    start: Params,
    terms: Sequence[LogDensity],
    masks: tuple[Mask, Mask],
    settings: Settings,
) -> Trial:
    window, scene, estimate = set_scene(template, photo, start, terms, masks)
    return Trial(window, scene, climb(scene, estimate, FIRST_ROUNDS, settings))


def finished(trial: Trial, settings: Settings) -> Trial:
    rounds = LATER_ROUNDS if settings.observations else ()
    estimate = climb(trial.scene, trial.estimate, rounds, settings)
    if not np.isfinite(np.asarray(estimate.precision)).all():
        raise InputError("no face was found: the picture is nothing like the model")
    return trial._replace(estimate=estimate)


def _pixels(points: Linear, view: View, params: Params) -> Float[Array, "n 2"]:
    return view(params).project(points(form_of(params)))
