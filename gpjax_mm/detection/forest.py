"""Boosted decision forests, as plain arrays that slide over channels."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8

from gpjax_mm.detection.channels import Channels

_BATCH = 2**16  # Trees times windows that go down together, so that they stay in the cache.
_FIRST_STAGE, _KEPT = 6, 3


class Windows(NamedTuple):
    """Places in channels whose edges are repeated far enough for any feature to be read."""

    values: UInt8[np.ndarray, " size"]
    strides: Int[np.ndarray, "3"]
    starts: Int[np.ndarray, " n"]

    @staticmethod
    def at(channels: Channels, cells: Int[np.ndarray, "n 2"], reach: int) -> "Windows":
        """`cells` are rows and columns."""
        padded = np.pad(channels, ((0, 0), (reach, reach), (reach, reach)), mode="edge")
        strides = np.array([padded[0].size, padded.shape[2], 1])
        return Windows(padded.ravel(), strides, (cells + reach) @ strides[1:])

    def read(self, features: Int[np.ndarray, "f 3"]) -> UInt8[np.ndarray, "n f"]:
        return self.values.take(self.starts[:, None] + features @ self.strides)


class Forest(NamedTuple):
    """Complete binary trees in heap order, whose leaves add up to log odds.

    A node reads a (channel, row offset, column offset), and goes right above its threshold.
    """

    features: Int[np.ndarray, "trees nodes 3"]
    thresholds: UInt8[np.ndarray, "trees nodes"]
    leaves: Float[np.ndarray, "trees nodes+1"]

    @property
    def reach(self) -> int:
        return int(np.abs(self.features[..., 1:].astype(int)).max())

    def __call__(self, windows: Windows, trees: slice = slice(None)) -> Float[np.ndarray, " n"]:
        offsets = (self.features[trees] @ windows.strides).ravel()
        thresholds, leaves = self.thresholds[trees].ravel(), self.leaves[trees].astype(np.float32)
        count, nodes = len(leaves), self.thresholds.shape[1]
        tree = np.arange(count)[:, None]
        parts = []
        for starts in np.array_split(windows.starts, len(windows.starts) * count // _BATCH + 1):
            at = tree * nodes
            for _ in range(nodes.bit_length()):
                right = windows.values.take(offsets.take(at) + starts) > thresholds.take(at)
                at = 2 * at + (1 - tree * nodes) + right
            parts.append(leaves.take(at + (tree - nodes)).sum(axis=0))
        return np.concatenate(parts)

    def cascade(self, windows: Windows, least: int) -> Float[np.ndarray, " n"]:
        """As a call, but only the best third, and `least` windows, go on to twice the trees.

        The others get -inf.
        """
        scores, alive = np.zeros(len(windows.starts), np.float32), np.arange(len(windows.starts))
        done, end = 0, _FIRST_STAGE
        while True:
            scores[alive] += self(windows._replace(starts=windows.starts[alive]), slice(done, end))
            if end >= len(self.leaves):
                return scores
            if (dropped := len(alive) - max(len(alive) // _KEPT, least)) > 0:
                order = alive[np.argpartition(scores[alive], dropped - 1)]
                scores[order[:dropped]], alive = -np.inf, np.sort(order[dropped:])
            done, end = end, 2 * end


def all_cells(height: int, width: int) -> Int[np.ndarray, "n 2"]:
    return np.indices((height, width)).reshape(2, -1).T
