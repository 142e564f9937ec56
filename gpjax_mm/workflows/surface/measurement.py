"""Numbers that follow from a shape, with credible intervals from the posterior's draws."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.workflows.surface.frame import Frame

_MOST_DRAWS, _BLOCK = 200, 20

Blocks = Mapping[str, Float[np.ndarray | Array, "*batch size"]]


class Carried(NamedTuple):
    """Points that move with a model, relative to its centre."""

    mean: Float[np.ndarray, "n 3"]
    basis: Float[np.ndarray, "n 3 rank"]

    def placed(self, params: Blocks, handedness: float) -> Float[np.ndarray, "*batch n 3"]:
        rows = self.basis.reshape(-1, self.basis.shape[2])
        offsets = np.asarray(params["shape"], rows.dtype) @ rows.T
        points = self.mean + offsets.reshape(*offsets.shape[:-1], -1, 3)
        return (
            points @ turn(params, handedness).mT + np.asarray(params["translation"])[..., None, :]
        )


def turn(params: Blocks, handedness: float) -> Float[np.ndarray, "*batch 3 3"]:
    return Rotation.from_rotvec(np.array(params["rotation"], float)).as_matrix() * [
        handedness,
        1,
        1,
    ]


class Interval(NamedTuple):
    """The best fit's value, the central credible interval, and the value in each draw."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    draws: np.ndarray

    @staticmethod
    def of(values: Sequence[ArrayLike] | np.ndarray, level: float = 0.9) -> "Interval":
        """From the best fit's value followed by those of the draws."""
        best, draws = np.asarray(values[0]), np.asarray(values[1:])
        low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return Interval(best[()], low, high, draws)


@dataclass(frozen=True)
class Ensemble:
    """The best fit and evenly spaced draws, as the rows of `params`."""

    params: Blocks
    handedness: float
    frame: Frame

    @staticmethod
    def of(best: Blocks, draws: Blocks, handedness: float, frame: Frame) -> "Ensemble":
        def rows(name: str) -> np.ndarray:
            flat = draws[name].reshape(-1, draws[name].shape[-1])
            return np.vstack([best[name], flat[:: -(-len(flat) // _MOST_DRAWS)]])

        return Ensemble({name: rows(name) for name in draws}, handedness, frame)

    def each(self, points: Carried) -> Iterator[Float[np.ndarray, "n 3"]]:
        for start in range(0, len(self.params["shape"]), _BLOCK):
            block = {name: rows[start : start + _BLOCK] for name, rows in self.params.items()}
            yield from self.frame.leave(points.placed(block, self.handedness))


@dataclass(frozen=True)
class Shapes:
    """A fit's surface and landmarks in every member of an ensemble."""

    ensemble: Ensemble
    vertices: Carried
    landmarks: Carried

    def measure(
        self,
        function: Callable[[Mesh, dict[str, np.ndarray]], ArrayLike],
        mesh: Mesh,
        ids: Sequence[str],
        level: float,
    ) -> Interval:
        members = zip(*map(self.ensemble.each, (self.vertices, self.landmarks)), strict=True)
        values = [
            function(mesh.with_vertices(vertices), dict(zip(ids, points, strict=True)))
            for vertices, points in members
        ]
        return Interval.of(values, level)


def _sizes(
    vertices: Float[np.ndarray, "count n 3"], triangles: Int[np.ndarray, "m 3"]
) -> Float[np.ndarray, "2 count"]:
    """The area and the volume of each shape."""
    columns = np.ascontiguousarray((vertices - vertices[:, :1]).transpose(2, 1, 0))
    a, b, c = (columns.take(corner, axis=1) for corner in triangles.T)
    vectors = np.cross(b - a, c - a, axis=0)
    areas = np.sqrt(np.einsum("dmc,dmc->mc", vectors, vectors)).sum(axis=0) / 2
    return np.stack([areas, np.abs(np.einsum("dmc,dmc->c", a, vectors)) / 6])


def area(mesh: Mesh) -> float:
    return float(_sizes(mesh.vertices[None], mesh.triangles)[0, 0])


def volume(mesh: Mesh) -> float:
    """Of a closed mesh whose triangles all face the same side."""
    return float(_sizes(mesh.vertices[None], mesh.triangles)[1, 0])


def size_intervals(
    ensemble: Ensemble,
    fit: Mesh,
    nodes: Carried,
    coarse: Int[np.ndarray, "m 3"],
    *,
    is_closed: bool,
) -> dict[str, Interval]:
    """Area and volume of the fit, each varying as it does on the `coarse` triangles."""
    rough = _sizes(np.array(list(ensemble.each(nodes))), coarse)
    values = rough / rough[:, :1].clip(1e-300) * _sizes(fit.vertices[None], fit.triangles)
    return dict(zip(("area", "volume")[: 1 + is_closed], map(Interval.of, values), strict=False))


def landmark_intervals(
    ensemble: Ensemble, points: Carried, known: Landmarks, spans: Sequence[Sequence[str]]
) -> dict[str, Interval]:
    """The distance between each two ids, or the angle in degrees at the second of three."""
    members, intervals = np.array(list(ensemble.each(points))), {}
    for ids in spans:
        first, middle, *last = (members[:, known.ids.index(name)] for name in ids)
        if last:
            one, other = first - middle, last[0] - middle
            sine = np.linalg.norm(np.cross(one, other), axis=1)
            name, values = "angle", np.degrees(np.arctan2(sine, np.vecdot(one, other)))
        else:
            name, values = "distance", np.linalg.norm(first - middle, axis=1)
        intervals[f"{name}({', '.join(ids)})"] = Interval.of(values)
    return intervals


def as_figures(intervals: Mapping[str, Interval]) -> dict[str, float]:
    return {
        name + suffix: float(number)
        for name, interval in intervals.items()
        for suffix, number in zip(("", "_low", "_high"), interval, strict=False)
    }
