"""From maps in pictures of a scan to a posterior of its rigid pose (thesis 4.1)."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.random as jr
import numpy as np
from jaxtyping import Array, Float, Scalar, UInt32
from scipy.spatial.transform import Rotation

from gpjax_mm.detection.candidates import Candidate
from gpjax_mm.inference.metropolis import mh_init, mh_step, record
from gpjax_mm.inference.proposals.random_walk import random_walk
from gpjax_mm.inference.terms import Params
from gpjax_mm.likelihoods.photo.detection_maps import FAINTEST, Rates
from gpjax_mm.likelihoods.photo.lifted_maps import LiftedMaps
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.detection.scan_views import SIZE, Shot

VIEWS = 3
_SD = 0.05  # The mean face's misfit, in eye distances.
_SIDE = 2.3  # Of a candidate's square, in the same.
_PLACES, _CANDIDATES, _TRIPLES = 64, 3, 256
_WARMUP, _DRAWS, _THINNING = 300, 50, 18


class Lifted(NamedTuple):
    """One view's strongest responses. `unit` is about the distance between the eye corners."""

    places: Float[np.ndarray, "k n 3"]
    log_responses: Float[np.ndarray, "k n"]
    unit: float


class RigidPose(NamedTuple):
    """scan = scale * rotation @ point + translation. `support` runs from 0 for silent maps to 1."""

    rotation: Float[np.ndarray, "3 3"]
    translation: Float[np.ndarray, "3"]
    scale: float
    support: float


class Placement(NamedTuple):
    """The mean pose; where each landmark is on the scan, and how probable its detection is."""

    pose: RigidPose
    points: Float[np.ndarray, "k 3"]
    covariances: Float[np.ndarray, "k 3 3"]
    beliefs: Float[np.ndarray, " k"]


def lift(shot: Shot, candidates: Sequence[Candidate], rows: Sequence[int]) -> Lifted | None:
    """The candidates are in the shot's pixels. None if they all miss the scan."""
    places, responses, units = [], [], []
    for candidate in sorted(candidates, key=lambda each: -each.probability)[:_CANDIDATES]:
        size = candidate.maps.shape[1]
        pixels = candidate.square.pixels((np.indices((size, size)).T.reshape(-1, 2) + 0.5) / size)
        cell = tuple(pixels.clip(0, SIZE - 1).astype(int).T[::-1])
        hit = np.isfinite(shot.footprint[cell]) & np.all((pixels > 0) & (pixels < SIZE), axis=1)
        if hit.sum() >= _PLACES:
            places.append(shot.places[cell][hit])
            responses.append(candidate.maps[list(rows)].reshape(len(rows), -1)[:, hit])
            units.append(candidate.square.side * np.median(shot.footprint[cell][hit]) / _SIDE)
    if not places:
        return None
    pooled = np.concatenate(responses, axis=1)
    best = np.argpartition(-pooled, _PLACES - 1, axis=1)[:, :_PLACES]
    strongest = np.maximum(np.take_along_axis(pooled, best, axis=1), FAINTEST)
    return Lifted(np.concatenate(places)[best], np.log(strongest), float(units[0]))


class PoseProblem:
    """`points` are in eye distances. Size is free, so that the scan may be in any unit.

    Poses from triples of detections compete, and `guess` is the best of them.
    """

    def __init__(
        self, points: Float[np.ndarray, "k 3"], views: Sequence[Lifted], seed: int
    ) -> None:
        views = [views[row % len(views)] for row in range(max(len(views), VIEWS))]
        places, self.log_responses, units = (np.array(field) for field in zip(*views, strict=True))
        self.origin, self.unit = places.mean(axis=(0, 1, 2)), float(np.median(units))
        self.points, self.places, self.seed = points, (places - self.origin) / self.unit, seed
        starts = _from_triples(points, self.places, self.log_responses, np.random.default_rng(seed))
        supports = np.asarray(compiled(_supports)(self._term(points), starts))
        self.start = {name: block[supports.argmax()] for name, block in starts.items()}
        self.guess = self._pose(self.start, Rotation.identity(), supports.max())

    def _term(self, points: Float[np.ndarray, "k 3"]) -> LiftedMaps:
        fields = points, np.moveaxis(self.places, -1, 0), self.log_responses, _SD
        return LiftedMaps(*(np.array(field, np.float32) for field in fields), Rates())  # pyright: ignore

    def _pose(self, blocks: dict[str, np.ndarray], first: Rotation, support: float) -> RigidPose:
        turn = Rotation.from_rotvec(blocks["rotation"].astype(float)) * first
        shift, scale = blocks["translation"], float(np.exp(blocks["scale"][0]))
        return RigidPose(
            turn.as_matrix(), self.origin + self.unit * shift, self.unit * scale, float(support)
        )

    def sample(self) -> Placement:
        """By a chain from the guess, about which the rotation vector is a faithful chart."""
        turn = Rotation.from_rotvec(self.start["rotation"].astype(float))
        start = self.start | {"rotation": np.zeros(3, np.float32)}
        term, seed = self._term(turn.apply(self.points)), np.uint32(self.seed % 2**32)
        found = compiled(_chain)(term, start, seed)
        mean, support, weights, beliefs = jax.device_get(found)
        centres = np.einsum("vkn,vknd->kd", weights, self.places)
        gaps = self.unit * (self.places - centres[:, None])
        spread = np.einsum("vkn,vkni,vknj->kij", weights, gaps, gaps)
        points = self.origin + self.unit * centres
        return Placement(self._pose(mean, turn, support), points, spread, beliefs)


def _from_triples(
    points: Float[np.ndarray, "k 3"],
    places: Float[np.ndarray, "views k n 3"],
    log_responses: Float[np.ndarray, "views k n"],
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    rows = rng.random((_TRIPLES, len(points))).argsort(axis=1)[:, :3]
    view = rng.integers(len(places), size=rows.shape)
    odds = 2 * log_responses[view, rows]
    drawn = places[view, rows, np.argmax(odds + rng.gumbel(size=odds.shape), axis=2)]
    here, there = (each - each.mean(axis=1, keepdims=True) for each in (points[rows], drawn))
    left, _, right = np.linalg.svd(there.mT @ here)
    left[..., -1] *= np.linalg.det(left @ right)[:, None]
    turns = Rotation.from_matrix(left @ right)
    scales = (np.linalg.norm(there, axis=(1, 2)) / np.linalg.norm(here, axis=(1, 2))).clip(0.6, 1.6)
    blocks = {
        "rotation": turns.as_rotvec(),
        "scale": np.log(scales)[:, None],
        "translation": drawn.mean(axis=1)
        - scales[:, None] * turns.apply(points[rows].mean(axis=1)),
    }
    return {name: block.astype(np.float32) for name, block in blocks.items()}


def _supports(term: LiftedMaps, poses: Params) -> Float[Array, " poses"]:
    return jax.lax.map(term, poses) / term.rates.most(len(term.points))


def _chain(
    term: LiftedMaps, start: Params, seed: UInt32[Array, ""]
) -> tuple[Params, Scalar, Array, Array]:
    proposal = random_walk({"rotation": 0.03, "translation": 0.015, "scale": 0.03})
    state = mh_init(term, proposal, jr.key(seed), start, _WARMUP)
    steps = _WARMUP + _DRAWS * _THINNING
    state, draws, _ = record(lambda state: mh_step(term, proposal, state), state, steps)
    draws = {name: block[_WARMUP::_THINNING] for name, block in draws.items()}
    explanations = jax.lax.map(term.explanations, draws)
    weights = jax.nn.softmax(explanations, axis=(1, 3)).mean(axis=0)
    beliefs = term.rates.belief(explanations.max(axis=(1, 3))).mean(axis=0)
    mean = {name: block.mean(axis=0) for name, block in draws.items()}
    return mean, state.best_log_density / term.rates.most(len(term.points)), weights, beliefs
