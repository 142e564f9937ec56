"""Labels carried through the draws of a warp, with the error that the atlas has of its own.

A warp can match two images perfectly and still misplace a border that neither shows, such as one
between two gyri. So each border is taken to be off by a normal `error`, on top of the warp's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.volume import Volume

_PATCH = 0.125  # The side of a piece of border that errs as one, in sizes of the object.
_SHARED = 0.04  # The correlation of the errors of two such pieces.
_SDS = 1.645  # From the median to the 95% point.


@dataclass(frozen=True, eq=False)
class LabelTransfer:
    """`labels` come through the best warp; `votes` are each draw's, as positions in `ids`.

    `error` is the sd of a border's place in the atlas, and `size` the object's, both in mm.
    """

    labels: Volume
    ids: Int[np.ndarray, " labels"]
    votes: Int[np.ndarray, "draws x y z"]
    error: float
    size: float

    def probability(self, label: int) -> Volume:
        if label not in self.ids:
            raise InputError(f"there is no label {label}")
        return self._share(np.searchsorted(self.ids, label))

    @cached_property
    def confidence(self) -> Volume:
        """The probability of the label that each voxel was given."""
        return self._share(self._best)

    @cached_property
    def volumes(self) -> list[dict[str, float]]:
        """Each label's volume in mm³: by the best warp, and the 5, 50 and 95% points of its own."""
        voxel, maps = self.labels.grid.voxel_volume, (self._best, *self.votes)
        best, *drawn = (voxel * np.bincount(v.ravel(), minlength=len(self.ids)) for v in maps)
        median, area = np.median(drawn, axis=0), self._areas()
        coherent = np.minimum(area, (_PATCH * self.size) ** 2 + _SHARED * area)
        variance = np.var(drawn, axis=0) + self.error**2 * area * coherent
        # Log-normal, since a small label's sd can exceed its volume.
        factor = np.exp(_SDS * np.sqrt(np.log1p(variance / np.maximum(median, voxel) ** 2)))
        high = np.maximum(median * factor, np.quantile(drawn, 0.95, axis=0))
        columns = {"volume": best, "low": median / factor, "median": median, "high": high}
        return [
            {"label": label} | {name: round(float(v[row]), 3) for name, v in columns.items()}
            for row, label in enumerate(self.ids.tolist())
            if label
        ]

    @cached_property
    def _best(self) -> Int[np.ndarray, "x y z"]:
        return np.searchsorted(self.ids, self.labels.values).astype(self.votes.dtype)

    def _share(self, positions: np.ndarray | np.integer) -> Volume:
        count = np.zeros(self.votes.shape[1:], np.float32)
        for vote in self.votes:
            count += vote == positions
        return self.labels.with_values(count / len(self.votes))

    def _areas(self) -> Float[np.ndarray, " labels"]:
        """Of each label's surface. Over all directions, the voxels' faces have 1.5 times that."""
        grid, total = self.labels.grid, np.zeros(len(self.ids))
        for axis, spacing in enumerate(grid.spacing):
            layers = np.moveaxis(self._best, axis, 0)
            border = layers[1:] != layers[:-1]
            sides = np.concatenate([layers[1:][border], layers[:-1][border]])
            total += np.bincount(sides, minlength=len(total)) * grid.voxel_volume / spacing
        return total / 1.5
