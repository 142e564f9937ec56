"""Fitting one photograph with the defaults: a picture in, a judged result in its frame out."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gpjax_mm.detection.candidates import Detector
from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.inference.terms import LogDensity, Params
from gpjax_mm.io.images import Photo
from gpjax_mm.likelihoods.photo.landmarks import ImageLandmarks
from gpjax_mm.models.face import FaceModel
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.detection.choice import load_detector
from gpjax_mm.workflows.detection.faces import find_faces
from gpjax_mm.workflows.detection.findings import DetectedFit, Search, detected_fit
from gpjax_mm.workflows.detection.second_look import looked_again
from gpjax_mm.workflows.parallel import single_threaded_blas
from gpjax_mm.workflows.photo import verdict
from gpjax_mm.workflows.photo.climb import OBSERVATIONS, Settings
from gpjax_mm.workflows.photo.measures import assemble
from gpjax_mm.workflows.photo.result import PhotoFit
from gpjax_mm.workflows.photo.sampling import draw
from gpjax_mm.workflows.photo.start import start_from
from gpjax_mm.workflows.photo.template import prepare_face
from gpjax_mm.workflows.photo.trial import Trial, finished, try_start
from gpjax_mm.workflows.photo.window import Mask
from gpjax_mm.workflows.verdict import chain_doubts, landmark_doubts


class PhotoFitter:
    """A model prepared once, to be called on any number of photographs, from any thread.

    `samples` is as for surfaces. `observations` says how many independent ones the pixels hold in
    a square as wide as the eyes; 0 fits the other terms alone. Without `occlusion`, every pixel
    under the model counts as face. `detector` finds the face where no landmarks are given.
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
        detector: Detector | None = None,
    ) -> None:
        for name, value in {"samples": samples or 0, "observations": observations}.items():
            if not 0 <= value < np.inf:
                raise InputError(f"`{name}` must be finite and not negative, got {value}")
        self.template = prepare_face(model)
        self.samples, self.seed, self.settings = samples, seed, Settings(observations, occlusion)
        self.detector = detector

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
        nothing covers the face at a pixel, and that hair does. With neither landmarks nor starts,
        the most probable of the detected faces is fitted.
        """
        began, given = time.perf_counter(), None
        if landmarks is not None:
            pose, given = start_from(self.template, photo, landmarks)
            terms, starts = [given, *terms], [pose, *starts]
        if not starts:
            search = self.find(photo, terms=terms, visible=visible, hair=hair)
            return self.fit_face(search, 1, progress)
        trials = (self.trial(photo, start, terms, visible, hair) for start in starts)
        best, doubts = finished(max(trials, key=lambda trial: trial.evidence), self.settings), []
        if given is not None:
            offsets = compiled(ImageLandmarks.offsets)(given, best.estimate.params)
            doubts = landmark_doubts(self.template.landmark_ids, np.linalg.norm(offsets, axis=1))
        return self._conclude(photo, best, doubts, progress, began, landmarks)

    @single_threaded_blas()
    def find(
        self,
        photo: Photo,
        *,
        terms: Sequence[LogDensity] = (),
        visible: Mask = None,
        hair: Mask = None,
    ) -> Search:
        """The detector's candidates, as the model judges them."""
        return find_faces(self.template, photo, *self._finding(), terms, (visible, hair), self.seed)

    def _finding(self) -> tuple[Detector, Settings]:
        # Even a fit of the other terms alone needs the pixels to tell which candidates are faces.
        settings = self.settings._replace(observations=self.settings.observations or OBSERVATIONS)
        return self.detector or load_detector(), settings

    @single_threaded_blas()
    def fit_face(
        self,
        search: Search,
        number: int = 1,
        progress: Callable[[float], None] = lambda share: None,
    ) -> DetectedFit:
        """One of the faces that were found, counted from 1 for the most probable."""
        face, began = search.face(number), time.perf_counter() - search.seconds
        best = finished(looked_again(search, face, *self._finding()), self.settings)
        beliefs = face.beliefs(best.estimate.params)
        doubts = verdict.detection_doubts(beliefs, best.estimate.params)
        fit = self._conclude(search.photo, best, doubts, progress, began)
        return detected_fit(fit, search, number, beliefs)

    def _conclude(
        self,
        photo: Photo,
        best: Trial,
        doubts: list[str],
        progress: Callable[[float], None],
        began: float,
        landmarks: Landmarks | None = None,
    ) -> PhotoFit:
        """`doubts` are those about the landmarks or the detections."""
        quality = verdict.image_figures(best.scene, best.estimate)
        if self.settings.observations:
            doubts = verdict.image_doubts(quality, jax.device_get(best.estimate.params)) + doubts
        draws = draw(best.estimate, self.samples, self.seed, progress, extend=not doubts)
        doubts += chain_doubts(draws)

        fit = assemble(self.template, photo, best, draws, landmarks)
        verdict_word, seconds = "doubtful" if doubts else "good", time.perf_counter() - began
        fit.summary.update(quality, verdict=verdict_word, seconds=seconds, warnings=doubts)
        return fit

    def trial(
        self,
        photo: Photo,
        start: Params,
        terms: Sequence[LogDensity] = (),
        visible: Mask = None,
        hair: Mask = None,
    ) -> Trial:
        """The first rounds from one pose. Its `evidence` can be compared with another's."""
        return try_start(self.template, photo, start, terms, (visible, hair), self.settings)


def fit_photo(
    model: FaceModel | LowRankGP, photo: Photo, landmarks: Landmarks | None = None, **options: Any
) -> PhotoFit:
    """Fit one photograph, with the options of `PhotoFitter`."""
    return PhotoFitter(model, **options)(photo, landmarks)
