"""Named points."""

from collections.abc import Sequence

import equinox as eqx
import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Space


class Landmarks(eqx.Module):
    """Points with unique ids. A covariance of all zeros stands for "not stated"."""

    ids: tuple[str, ...] = eqx.field(static=True)
    points: Float[np.ndarray, "k dim"]
    covariances: Float[np.ndarray, "k dim dim"]
    space: Space | None = eqx.field(static=True)

    def __init__(
        self,
        ids: Sequence[str],
        points: Float[np.ndarray, "k dim"] | Sequence[Sequence[float]],
        covariances: Float[np.ndarray, "k dim dim"] | None = None,
        space: Space | None = None,
    ) -> None:
        self.ids = tuple(ids)
        self.points = np.asarray(points, dtype=np.float64)
        if self.points.ndim != 2 or len(self.points) != len(self.ids):
            raise InputError(
                f"{len(self.ids)} landmark ids for points of shape {self.points.shape}"
            )
        count, dim = self.points.shape
        self.covariances = (
            np.zeros((count, dim, dim)) if covariances is None else np.asarray(covariances, float)
        )
        self.space = space

    def select(self, ids: Sequence[str]) -> "Landmarks":
        """The landmarks with these ids, in this order."""
        row_of = {name: row for row, name in enumerate(self.ids)}
        if missing := [name for name in ids if name not in row_of]:
            raise InputError(f"no landmark is named {', '.join(map(repr, missing))}")
        rows = [row_of[name] for name in ids]
        return Landmarks(ids, self.points[rows], self.covariances[rows], self.space)
