"""The pose search for a target that shares only a part of its surface with the model."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Scalar
from scipy.spatial.transform import Rotation

from gpjax_mm.geometry.patch import Patch
from gpjax_mm.geometry.point_pairs import PairTable
from gpjax_mm.geometry.walk import rows_of
from gpjax_mm.inference.gauss_newton import gauss_newton
from gpjax_mm.inference.terms import Params, as_params
from gpjax_mm.likelihoods.coarse_model import CoarseModel, unit_normals
from gpjax_mm.likelihoods.landmarks import LandmarkTerm
from gpjax_mm.likelihoods.matched_surface import combine
from gpjax_mm.likelihoods.partial_surface import PartialSurfaceTerm
from gpjax_mm.rotations import rotate
from gpjax_mm.workflows.compilation import compiled
from gpjax_mm.workflows.surface.template import Level, Template, rough_level

_TABLE_NODES, _NODES, _MODES = 512, 1024, 24
_MOTIONS, _GLANCED, _SCANNED, _SAMPLES, _PROBES, _BATCH = 2**14, 128, 1024, 160, 16, 8
# Lengths are shares of the root of the model's area.
_TOLERANCE, _DETOUR, _REACH, _APART = 0.015, 0.06, 0.12, 0.05
_ROUNDS = ((64, 0.016), (16, 0.008), (8, 0.005))  # Candidates, and the noise for them.
_WEIGHTS = (0.3, 1.0, 1.0, 1.0, 1.0, 1.0)


class Candidates(NamedTuple):
    """Placements of the model. `facing` is -1 where the target's normals are to be reversed."""

    params: Params
    facing: Float[Array, " n"]
    score: Float[Array, " n"]
    places: Float[Array, "n probes 3"]

    def best(self, count: int, size: float) -> Int[np.ndarray, " kept"]:
        places, facing, score = jax.device_get((self.places, self.facing, self.score))
        return distinct(places, facing, score, size, count)

    def take(self, rows: Int[np.ndarray, " kept"] | int) -> "Candidates":
        return jax.tree.map(lambda values: values[rows], self)


class PartialAligner:
    """Poses from matching point pairs; the best are refined with a few modes, in rounds."""

    def __init__(self, template: Template) -> None:
        assert isinstance(template.full.model, CoarseModel)
        self.full, self.size = template.full.model, float(template.size)
        self.level = rough_level(self.full, _NODES, _MODES)
        discs, stride = jax.device_get(self.level.model), _NODES // _TABLE_NODES
        self.table = PairTable(discs.points[::stride], discs.normals[::stride], self.size)

    def __call__(
        self, patch: Patch, landmarks: LandmarkTerm | None, handedness: float, *, two_sided: bool
    ) -> Candidates:
        """Distinct placements, best first. An open target may face either way."""
        points, normals = jax.device_get((patch.points, patch.normals))
        options = [(points, normals, handedness, sign) for sign in (1.0, -1.0)[: 1 + two_sided]]
        found = [self._rigid(*option, landmarks, np.asarray(patch.centre)) for option in options]
        found = jax.tree.map(lambda *parts: np.concatenate(parts), *found)
        for count, noise in _ROUNDS:
            rows = found.best(count, self.size)
            numbers = np.float32(noise * self.size), np.float32(handedness)
            batches = [
                compiled(_improve)(self.level, patch, landmarks, batch, *numbers)
                for batch in map(found.take, np.resize(rows, (-(-len(rows) // _BATCH), _BATCH)))
            ]
            found = jax.tree.map(lambda *parts: np.concatenate(parts), *batches)
        found = found.take(found.best(_BATCH, self.size))
        shape = np.zeros((len(found.score), self.full.basis.shape[2]), np.float32)
        shape[:, np.asarray(self.level.modes)] = found.params["shape"]
        return found._replace(params=found.params | {"shape": shape})

    def _rigid(
        self,
        points: Float[np.ndarray, "n 3"],
        normals: Float[np.ndarray, "n 3"],
        handedness: float,
        facing: float,
        landmarks: LandmarkTerm | None,
        centre: Float[np.ndarray, "3"],
    ) -> Candidates:
        """The search mirrors the target, which comes to the same as mirroring the model."""
        mirror = np.array([handedness, 1, 1], np.float32)
        points, normals = points * mirror, normals * mirror * facing
        matrices, shifts = self.table.motions(points, normals, _MOTIONS)
        few = (rows[:: len(points) // _GLANCED] for rows in (points, normals))
        scores = np.asarray(compiled(_overlaps)(self.full, *few, matrices, shifts))
        if landmarks is not None:
            known, seen, weights = jax.device_get(
                (landmarks.points, landmarks.observed, landmarks.weights)
            )
            gaps = ((seen - centre) * mirror) @ matrices.mT + shifts[:, None] - known
            scores = scores * np.exp(
                -np.sum(gaps**2, 2) @ weights / weights.sum() / (_REACH * self.size) ** 2 / 2
            )
        best = np.argsort(-scores)[: _MOTIONS // 16]
        back = mirror[:, None] * matrices[best].mT
        params = {
            "rotation": Rotation.from_matrix(back * mirror).as_rotvec(),
            "shape": np.zeros((len(best), len(self.level.modes))),
            "translation": centre - np.einsum("nij,nj->ni", back, shifts[best]),
        }
        places = points[:: len(points) // _PROBES] @ matrices[best].mT + shifts[best, None]
        fields = (params, np.full(len(best), facing), scores[best], places)
        return Candidates(*jax.tree.map(np.float32, fields))


def distinct(
    places: Float[np.ndarray, "n probes 3"],
    kinds: Float[np.ndarray, " n"],
    scores: Float[np.ndarray, " n"],
    size: float,
    count: int,
) -> Int[np.ndarray, " kept"]:
    """The best few that differ in their kind, or in the places that they give the probes."""
    left, kept = np.argsort(-np.nan_to_num(scores, nan=-np.inf), kind="stable"), []
    while len(left) and len(kept) < count:
        best, left = left[0], left[1:]
        squared = np.sum((places[left] - places[best]) ** 2, axis=2).mean(axis=1)
        left = left[(squared > (_APART * size) ** 2) | (kinds[left] != kinds[best])]
        kept.append(best)
    return np.array(kept)


def probe_places(term: PartialSurfaceTerm, params: Params) -> Float[Array, "probes 3"]:
    """Where on the model's mean a few of the target's points belong."""
    probes = term.target.subset(jnp.ones(len(term.target.points), bool), _PROBES)
    back = dataclasses.replace(term, target=probes).pairs(params).back
    return back.point - combine(
        back.weights, term.model.displacement(params["shape"])[term.model.triangles[back.triangle]]
    )


def _overlaps(
    model: CoarseModel,
    points: Float[Array, "q 3"],
    normals: Float[Array, "q 3"],
    matrices: Float[Array, "n 3 3"],
    shifts: Float[Array, "n 3"],
) -> Float[Array, " n"]:
    """About how many of the points each motion lays on the mean, facing as it does."""
    centroids, facets = model.corners.mean(axis=1), unit_normals(model.corners)
    radii = jnp.sum((model.corners - centroids[:, None]) ** 2, axis=2).max(axis=1, keepdims=True)
    table = jnp.concatenate([centroids, facets, radii], axis=1)

    def overlap(motion: tuple[Array, Array]) -> Scalar:
        moved, turned = rotate(motion[0], points) + motion[1], rotate(motion[0], normals)
        # The cell in front of a thin wall names the side that faces this way.
        rows = rows_of(table, model.grid(moved + model.grid.cell_size * turned)).T
        gap, facet, turned = moved.T - rows[:3], rows[3:6], turned.T
        height, cosine = sum(gap * facet), sum(turned * facet)
        squared = jnp.maximum(height**2, sum(gap**2) - rows[6])
        nearness = 1 / (1 + squared / (2 * _TOLERANCE**2 * model.area)) ** 2
        return jnp.sum(nearness * jnp.maximum(cosine, 0) ** 4)

    return jax.lax.map(overlap, (matrices, shifts), batch_size=64)


def _improve(
    level: Level,
    patch: Patch,
    landmarks: LandmarkTerm | None,
    starts: Candidates,
    noise: Scalar,
    handedness: Scalar,
) -> Candidates:
    size = level.model.area**0.5
    patch = patch.subset(jnp.ones(len(patch.points), bool), _SCANNED)

    def improve(start: Params, facing: Scalar) -> Candidates:
        faced = dataclasses.replace(patch, normals=facing * patch.normals)
        whole = level.partial_surface(faced, noise, handedness, detour=_DETOUR * size)
        term = whole.near(start, _REACH * size, _SAMPLES)
        posterior = level.impartial(term, landmarks)
        end, _ = gauss_newton(posterior, start, jnp.array(_WEIGHTS))
        others = posterior.where(lambda each: each is not term)
        return Candidates(end, facing, others(end) + term.gain(end), probe_places(whole, end))

    return jax.vmap(improve)(as_params(starts.params), starts.facing)
