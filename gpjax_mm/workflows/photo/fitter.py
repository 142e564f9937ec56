"""Fitting one photograph with the defaults: a picture in, a judged result in its frame out."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.random as jr
import numpy as np
from jaxtyping import Array, Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.inference.terms import LogDensity, Params, Posterior
from gpjax_mm.io.images import Photo
from gpjax_mm.likelihoods.photo.face import Linear, form_of
from gpjax_mm.likelihoods.photo.landmarks import ImageLandmarks
from gpjax_mm.likelihoods.photo.views import View
from gpjax_mm.models.face import FaceModel
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows.chains import laplace_draws, run_chains
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.fit import CHAINS, WARMUP, chain_layout, start_chain
from gpjax_mm.workflows.parallel import single_threaded_blas
from gpjax_mm.workflows.photo import verdict
from gpjax_mm.workflows.photo.climb import (
    OBSERVATIONS,
    ROUNDS,
    Estimate,
    Scene,
    begin,
    climb,
    coefficient_priors,
)
from gpjax_mm.workflows.photo.measures import measure, texture
from gpjax_mm.workflows.photo.result import PhotoFit
from gpjax_mm.workflows.photo.scenes import scene_of
from gpjax_mm.workflows.photo.start import camera_of, start_from
from gpjax_mm.workflows.photo.template import prepare_face
from gpjax_mm.workflows.photo.window import Window, canvas_of
from gpjax_mm.workflows.results import Draws
from gpjax_mm.workflows.verdict import chain_doubts, landmark_doubts

Mask = Float[np.ndarray, "height width"] | None
_LENGTHS = (150, 200, 250, 300, 400, 600)  # Draws for each chain at which convergence is checked.
_TRIAL_ROUNDS = 3  # Rival starts are compared after this many.


class PhotoFitter:
    """A model prepared once, to be called on any number of photographs, from any thread.

    `samples` is as for surfaces. `observations` says how many independent ones the pixels hold in
    a square as wide as the eyes; 0 fits the other terms alone. Without `occlusion`, every pixel
    under the model counts as face.
    """

    @single_threaded_blas()
    def __init__(
        self,
        model: FaceModel | LowRankGP,
        *,
        samples: int | None = None,
        seed: int = 0,
        observations: float = OBSERVATIONS,
        occlusion: bool = True,
    ) -> None:
        if (samples is not None and samples < 0) or not 0 <= observations < np.inf:
            raise InputError(
                f"`samples` and `observations` must not be negative: {samples}, {observations}"
            )
        self.template = prepare_face(model)
        self.samples, self.seed = samples, seed
        self.observations, self.occlusion = observations, occlusion

    @single_threaded_blas()
    def __call__(
        self,
        photo: Photo,
        landmarks: Landmarks | None = None,
        progress: Callable[[float], None] = lambda share: None,
        *,
        terms: Sequence[LogDensity] = (),
        starts: Sequence[Params] = (),
        visible: Mask = None,
        hair: Mask = None,
    ) -> PhotoFit:
        """`terms` join the posterior, and `starts` are poses that compete with the landmarks'.

        `visible` and `hair` span the picture at any resolution. They are prior probabilities that
        nothing covers the face at a pixel, and that hair does.
        """
        began, template = time.perf_counter(), self.template
        given = None
        if landmarks is not None:
            pose, given = start_from(template, photo, landmarks)
            terms, starts = [given, *terms], [pose, *starts]
        if not starts:
            raise InputError("no landmarks say where the face is; give --target-landmarks")
        trials = [self.trial(photo, start, terms, visible, hair) for start in starts]
        scores = np.nan_to_num([float(trial[2].evidence or 0) for trial in trials], nan=-np.inf)
        window, scene, estimate = trials[int(np.argmax(scores))]
        estimate = climb(scene, estimate, ROUNDS[_TRIAL_ROUNDS:], self.observations, self.occlusion)
        params = jax.device_get(estimate.params)
        if not all(np.isfinite(block).all() for block in params.values()):
            raise InputError("no face was found: the picture is nothing like the model")

        quality = verdict.image_figures(scene, estimate)
        doubts = verdict.image_doubts(quality, params) if self.observations else []
        if given is not None:
            offsets = compiled(ImageLandmarks.offsets)(given, params)
            doubts += landmark_doubts(template.landmark_ids, np.linalg.norm(offsets, axis=1))
        draws = self._draw(estimate, progress, extend=not doubts)
        doubts += chain_doubts(draws)

        camera, figures, pixels, covariances, sd = measure(template, scene.view, params, draws)
        mesh = template.model.mesh(params["shape"], params.get("expression", ()))
        mesh = type(mesh)(mesh.vertices @ camera.rotation.T + camera.translation, mesh.triangles)
        labels = np.asarray(estimate.labels)
        is_face = labels[..., 0] * np.asarray(estimate.covered)
        colours = texture(scene.face, scene.view, scene.canvas, params, photo, window, is_face)
        ids = template.landmark_ids
        summary = {
            "verdict": "doubtful" if doubts else "good",
            **figures,
            **quality,
            "median_sd": float(np.median(sd)),
            "mean_distance": None,
            "hausdorff": None,
            "method": draws.method,
            "rhat_max": draws.rhat_max,
            "ess_min": draws.ess_min,
            "acceptance": draws.acceptance,
            "seconds": time.perf_counter() - began,
            "warnings": doubts,
        }
        if landmarks is not None:
            found = Landmarks(ids, pixels).select(landmarks.ids).points
            gaps = np.linalg.norm(found - landmarks.points[:, :2], axis=1)
            summary |= {"mean_distance": float(gaps.mean()), "hausdorff": float(gaps.max())}
        contrast = float(np.asarray(scene.canvas.transform.contrast))
        return PhotoFit(
            photo=photo,
            mesh=mesh,
            sd=sd,
            colours=colours[: len(sd)],
            landmarks=Landmarks(ids, pixels, covariances) if ids else None,
            labels=labels,
            params=params,
            render_parameters=scene_of(camera, photo.size, params, contrast),
            draws=draws,
            summary=summary,
            scene=scene,
            window=window,
        )

    def trial(
        self, photo: Photo, start: Params, terms: Sequence[LogDensity], visible: Mask, hair: Mask
    ) -> tuple[Window, Scene, Estimate]:
        """The first rounds from one pose. Its `evidence` can be compared with another's."""
        face, (view, view_prior) = self.template.face, camera_of(photo)
        ranks = {name: part.rank for name, part in self.template.model.parts.items()} | {
            "light": 27
        }
        params = {name: np.zeros(rank) for name, rank in ranks.items()} | start
        params = {name: np.asarray(block, np.float32) for name, block in params.items()}
        window = Window.around(
            np.asarray(compiled(_pixels)(face.vertices, view, params)), photo.size
        )
        known = sum(terms, coefficient_priors(params) + view_prior)
        assert isinstance(known, Posterior)
        scene = Scene(face, view, canvas_of(photo, window, visible, hair), known)
        # The light is estimated again once the other terms have had their say on the shape.
        rough = climb(scene, compiled(begin)(scene, params), ROUNDS[:1], 0, self.occlusion)
        estimate, rounds = compiled(begin)(scene, rough.params), ROUNDS[:_TRIAL_ROUNDS]
        return window, scene, climb(scene, estimate, rounds, self.observations, self.occlusion)

    def _draw(
        self, estimate: Estimate, progress: Callable[[float], None], *, extend: bool
    ) -> Draws:
        approximation = compiled(_approximation)(estimate.params, estimate.precision)
        if self.samples == 0 or estimate.posterior is None:
            return laplace_draws(approximation, self.seed)
        chains, length = chain_layout(self.samples or 0)
        lengths = [length] if self.samples else _LENGTHS[: None if extend else 1]
        proposal, steps = ICP(estimate.posterior, approximation), chains * (WARMUP + lengths[0])
        keys = list(jr.split(jr.key(self.seed), CHAINS))[:chains]
        states = [compiled(start_chain)(proposal, approximation, key) for key in keys]
        return run_chains(
            estimate.posterior, proposal, states, lengths, lambda done: progress(done / steps)
        )


def _pixels(points: Linear, view: View, params: Params) -> Float[Array, "n 2"]:
    return view(params).project(points(form_of(params)))


def _approximation(mode: Params, precision: Array) -> Laplace:
    return Laplace(mode, precision)


def fit_photo(
    model: FaceModel | LowRankGP, photo: Photo, landmarks: Landmarks, **options: Any
) -> PhotoFit:
    """Fit one photograph, with the options of `PhotoFitter`."""
    return PhotoFitter(model, **options)(photo, landmarks)
