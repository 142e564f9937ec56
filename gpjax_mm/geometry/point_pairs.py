"""Rigid motions that lay a pair of oriented points on a like pair of another surface.

Two points and their normals fix a pose, and look the same in every pose (Drost et al. 2010).
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gpjax_mm.geometry.arrays import sorting_order

# Bins so wide that the pairs of another individual mostly fall in the same one.
_SHORTEST, _LENGTH_STEP, _LENGTHS, _TILTS, _TWISTS = 0.03, 1.15, 40, 8, 10
_KINDS = _LENGTHS * _TILTS**2 * _TWISTS


class Pairs(NamedTuple):
    """`kind` is the bin of a pair's length and angles, or the last one if it fixes no pose."""

    kind: Int[np.ndarray, " n"]
    middle: Float[np.ndarray, "n 3"]
    frame: Float[np.ndarray, "n 3 3"]


def pairs_of(
    points: Float[np.ndarray, "p 3"],
    normals: Float[np.ndarray, "p 3"],
    ends: Int[np.ndarray, "2 n"],
    size: float,
) -> Pairs:
    (start, end), (first, second) = points[ends], normals[ends]
    lengths = np.sqrt(_dot(end - start, end - start)) + np.float32(1e-9 * size)
    axis = (end - start) / lengths[:, None]
    tilts = np.clip([_dot(first, axis), _dot(second, axis)], -0.999, 0.999)
    side = (first - tilts[0, :, None] * axis) / np.sqrt(1 - tilts[0, :, None] ** 2)
    up = np.cross(axis, side)
    twist = np.arctan2(_dot(second, up), _dot(second, side))
    steps = np.floor(np.log(lengths / (_SHORTEST * size)) / np.log(_LENGTH_STEP))
    bins = [steps, *np.arccos(tilts) * (_TILTS / np.pi), np.rint(twist * (_TWISTS / 2 / np.pi))]
    shape = (_LENGTHS, _TILTS, _TILTS, _TWISTS)
    kind = np.ravel_multi_index(tuple(np.array(bins, np.intp)), shape, mode="wrap")
    usable = (steps >= 0) & (steps < _LENGTHS) & (np.abs(tilts[0]) < 0.9)
    return Pairs(np.where(usable, kind, _KINDS), (start + end) / 2, np.stack([axis, side, up], 2))


class PairTable:
    """Every pair of a surface's points, by kind."""

    def __init__(
        self, points: Float[np.ndarray, "p 3"], normals: Float[np.ndarray, "p 3"], size: float
    ) -> None:
        self.points, self.normals, self.size = points, normals, size
        ends = np.indices((len(points),) * 2).reshape(2, -1)
        kinds = pairs_of(self.points, self.normals, ends, size).kind
        self.ends = ends[:, sorting_order(kinds)]
        self.counts = np.r_[np.bincount(kinds, minlength=_KINDS)[:_KINDS], 0]
        self.starts = np.cumsum(self.counts) - self.counts

    def motions(
        self, points: Float[np.ndarray, "q 3"], normals: Float[np.ndarray, "q 3"], count: int
    ) -> tuple[Float[np.ndarray, "count 3 3"], Float[np.ndarray, "count 3"]]:
        """Matrices and shifts that each take a pair of these points onto one of the table's."""
        rng = np.random.default_rng(0)
        theirs = pairs_of(
            points, normals, rng.integers(len(points), size=(2, 2 * count)), self.size
        )
        rows = np.flatnonzero(self.counts[theirs.kind])
        if not len(rows):
            return np.tile(np.eye(3, dtype=np.float32), (count, 1, 1)), np.zeros((count, 3), "f")
        kind, middle, frame = (field[np.resize(rows, count)] for field in theirs)
        chosen = self.starts[kind] + rng.integers(self.counts[kind])
        ours = pairs_of(self.points, self.normals, self.ends[:, chosen], self.size)
        matrices = ours.frame @ frame.mT
        return matrices, ours.middle - np.einsum("nij,nj->ni", matrices, middle)


def _dot(u: Float[np.ndarray, "n 3"], v: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, " n"]:
    return np.einsum("nd,nd->n", u, v)
