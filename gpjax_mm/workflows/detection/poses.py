"""From a candidate's maps to the pose of the mean face that they support best."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Scalar
from scipy.spatial.transform import Rotation

from gpjax_mm.detection.candidates import Candidate
from gpjax_mm.detection.squares import Square
from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.inference.gauss_newton import gauss_newton
from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.terms import Params, Posterior
from gpjax_mm.likelihoods.photo.detection_maps import DetectionMaps, Rates, Tables, tables_of
from gpjax_mm.likelihoods.photo.face import Linear
from gpjax_mm.likelihoods.photo.views import USUAL_DISTANCE, FreeView, ViewPrior
from gpjax_mm.workflows.compilation import compiled

# The landmarks' noise as shares of a square's side: for the mean face, and for a fitted one.
RIGID_SD, FITTED_SD = 0.022, 0.008
_ANGLES = np.radians([(pitch, yaw) for yaw in range(-75, 76, 15) for pitch in (-25, 0, 25)])
_PAIRS, _STEPS = 500, 12


class Pose(NamedTuple):
    """`peak` is the log density at its mean. `support` runs from 0 for silent maps to 1."""

    around: Laplace
    peak: Scalar
    support: Scalar


def detection_maps(
    points: Linear,
    candidates: list[Candidate],
    view: FreeView,
    sd: float = FITTED_SD,
    rates: Rates = Rates(),  # noqa: B008
) -> DetectionMaps:
    """The term for candidates whose maps are those of `points`."""
    maps, corners = zip(*((each.maps, each.square.corners()) for each in candidates), strict=True)
    probabilities = np.array([each.probability for each in candidates])
    tables = tables_of(np.array(maps), np.array(corners), probabilities, sd)
    return DetectionMaps(points, view, *on_device((tables, rates, np.ones(len(points.mean)))))


def only(term: DetectionMaps, row: int) -> DetectionMaps:
    """The term given that this candidate is the true one."""
    tables = Tables(*(np.asarray(field)[row : row + 1] for field in term.tables))  # pyright: ignore
    return dataclasses.replace(term, tables=on_device(tables))


def best_pose(term: DetectionMaps, prior: ViewPrior, candidate: Candidate) -> Pose:
    """`term` has this candidate alone, and points that no coefficient moves."""
    start = _guess(np.asarray(term.points.mean), candidate, np.asarray(term.tables.log_maps)[0])
    return jax.device_get(compiled(_climb)(term, prior, start))


def _guess(
    points: Float[np.ndarray, "k 3"], candidate: Candidate, log_maps: Float[np.ndarray, "k s s"]
) -> dict[str, np.ndarray]:
    """Pairs of landmarks are drawn from the maps, and all maps judge the poses that they give."""
    rng, (count, size, _) = np.random.default_rng(0), log_maps.shape
    totals = np.cumsum(candidate.maps.reshape(count, -1).astype(float) ** 2 + 1e-12, axis=1)
    cells = np.array([np.searchsorted(each, each[-1] * rng.random(_PAIRS)) for each in totals])
    drawn = cells % size + 1j * (cells // size) + (0.5 + 0.5j)
    first, pair = rng.integers(count, size=_PAIRS), np.arange(_PAIRS)
    second = (first + rng.integers(1, count, size=_PAIRS)) % count

    turned = points @ Rotation.from_euler("xy", _ANGLES).as_matrix().mT @ [1, -1j, 0]
    spans = turned[:, first] - turned[:, second] + 1e-9
    factors = (drawn[first, pair] - drawn[second, pair]) / spans
    shifts = drawn[first, pair] - factors * turned[:, first]
    placed = factors[..., None] * turned[:, None] + shifts[..., None]
    rows, columns = (part.clip(0, size - 1).astype(int) for part in (placed.imag, placed.real))
    scores = np.log(np.exp(log_maps) + 0.01)[np.arange(count), rows, columns].sum(axis=2)
    # Landmarks that all fall on one blot would explain the maps, and no face.
    scores -= 100 * (placed.std(axis=2) < 0.08 * size) + np.sum(_ANGLES**2, axis=1)[:, None]
    best = np.unravel_index(scores.argmax(), scores.shape)
    return _blocks(candidate.square, _ANGLES[best[0]], factors[best] / size, shifts[best] / size)


def _blocks(
    square: Square, angles: Float[np.ndarray, "2"], factor: complex, shift: complex
) -> dict[str, np.ndarray]:
    factor = factor * square.factor + 1e-3
    position = square.pixels(np.array([shift.real, shift.imag]))
    blocks = {
        "rotation": Rotation.from_euler("xyz", [*angles, -np.angle(factor)]).as_rotvec(),
        "position": position,
        "scale": [np.log(abs(factor))],
        "distance": [USUAL_DISTANCE],
        "shape": [],
    }
    return {name: np.array(block, np.float32) for name, block in blocks.items()}


def _climb(term: DetectionMaps, prior: ViewPrior, start: Params) -> Pose:
    mode, expansion = gauss_newton(Posterior((prior, term)), start, jax.numpy.ones(_STEPS))
    support = (term(mode) - term.tables.log_weight[0]) / term.rates.most(len(term.points.mean))
    return Pose(Laplace(mode, expansion.precision), expansion.value, support)
