"""What the first rounds of a fit tell the detector.

A detector answers for every landmark, also for those that it cannot see, and what covers a face
pulls the others astray. The fit knows which are hidden, and can paint the face over the cover.
"""

import dataclasses

import jax
import numpy as np
from jaxtyping import Float
from scipy import ndimage
from scipy.spatial.distance import cdist

from gpjax_mm.detection.candidates import Candidate, Detector
from gpjax_mm.detection.network_detector import NetworkDetector
from gpjax_mm.detection.squares import as_image
from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.inference.terms import Posterior
from gpjax_mm.workflows.detection.findings import Finding, Search
from gpjax_mm.workflows.detection.poses import detection_maps
from gpjax_mm.workflows.photo.climb import Settings, climb
from gpjax_mm.workflows.photo.result import PORTRAIT_SIZE, portrait_of
from gpjax_mm.workflows.photo.start import frontness
from gpjax_mm.workflows.photo.texture import sight_of
from gpjax_mm.workflows.photo.trial import Trial
from gpjax_mm.workflows.photo.window import enlarged

# The rounds after each look. Those after the last are the fit's own.
_ROUNDS = (((0.6, 2.0), (1.0, 1.6), (1.0, 1.3)), ())
_SURROUNDINGS = 0.08  # What a detector needs to see around a landmark, in eye distances.
_PLAIN, _GUESSED = 0.8, 0.1  # The trust that needs no change, and that in a hidden landmark.
# Cosines of the turn. Below the first, painting the model in would only confirm its errors.
_SURE_FRONT, _LEAST_FRONT = 0.8, 0.38


def looked_again(search: Search, face: Finding, detector: Detector, settings: Settings) -> Trial:
    """The face's trial, with each map trusted as far as its landmark is seen."""
    candidate, term, trial = face.candidate, face.term, face.trial
    assert term is not None and trial is not None
    for rounds in _ROUNDS:
        seen = _seen(trial, np.asarray(term.points.mean))
        # Detectors are trained near the front, and draw all points of a turned face towards it.
        front = max(frontness(trial.estimate.params["rotation"]), _LEAST_FRONT)
        trust = np.asarray(np.maximum(seen, _GUESSED) * front**4, np.float32)
        if trust.min() > _PLAIN:
            break
        if isinstance(detector, NetworkDetector) and seen.min() < _PLAIN and front > _SURE_FRONT:
            candidate = _uncovered(detector, search, trial, candidate) or candidate
        maps = detection_maps(term.points, [candidate], term.view)  # pyright: ignore
        old, term = term, dataclasses.replace(maps, trust=on_device(trust))
        terms = tuple(term if each is old else each for each in trial.scene.terms.terms)
        scene = dataclasses.replace(trial.scene, terms=Posterior(terms))
        trial = Trial(trial.window, scene, climb(scene, trial.estimate, rounds, settings))
    return trial


def _seen(trial: Trial, points: Float[np.ndarray, "k 3"]) -> Float[np.ndarray, " k"]:
    """From 0 to 1: how much of each point's surroundings faces the camera and is not covered."""
    sight, vertices = sight_of(trial), np.asarray(trial.scene.face.vertices.mean)
    squares = cdist(points, vertices, "sqeuclidean")
    near = np.exp((squares.min(axis=1, keepdims=True) - squares) / (2 * _SURROUNDINGS**2))
    shown = near * sight.facing / near.sum(axis=1, keepdims=True)
    facing = shown.sum(axis=1)
    clear = (shown @ sight.read(np.asarray(trial.estimate.labels)[..., 0]) + 1e-3) / (facing + 1e-3)
    return np.interp(clear, [0.4, 0.85], [0, 1]) * np.minimum(2 * facing, 1)


def _uncovered(
    detector: NetworkDetector, search: Search, trial: Trial, candidate: Candidate
) -> Candidate | None:
    """The candidate, found anew in a picture that shows the model wherever the face is covered."""
    window, scene, estimate = trial
    model = portrait_of(scene, jax.device_get(estimate.params))
    cover = ndimage.gaussian_filter(np.asarray(estimate.covered) - estimate.is_face, 1.5)
    cover = enlarged(np.minimum(2.5 * cover, 1), PORTRAIT_SIZE)
    share, seen = model[..., 3:] * cover[..., None], window.cut(search.photo.pixels, PORTRAIT_SIZE)
    step = window.side / PORTRAIT_SIZE
    picture = as_image(share * model[..., :3] + (1 - share) * seen)
    if (found := detector.again(picture, candidate.square.within(window.origin, step))) is None:
        return None
    square = found.square.within(-window.origin / step, 1 / step)
    return dataclasses.replace(candidate, square=square, maps=found.maps[search.rows])
