"""What every detector returns: candidates, each with a map for every landmark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Real
from numpy.typing import ArrayLike

from gpjax_mm.detection.squares import Square
from gpjax_mm.errors import InputError

MAP_SIZE = 96
MOST_CANDIDATES = 32
COVER_SPAN = 1.4
_MARGIN = 1.8


@dataclass(frozen=True)
class Candidate:
    """A place where the object may be, with the detector's `probability` that it is.

    `maps` hold the probability that each landmark is at a pixel of `square`. `hair` and `occluder`
    hold the probability that such a thing covers the object, at any resolution, over
    `square.grown(COVER_SPAN)`.
    """

    square: Square
    probability: float
    maps: Float[np.ndarray, "k size size"]
    hair: Float[np.ndarray, "s s"] | None = None
    occluder: Float[np.ndarray, "s s"] | None = None

    @staticmethod
    def from_points(
        points: ArrayLike, sd: ArrayLike, probability: float = 0.9, square: Square | None = None
    ) -> "Candidate":
        """For a detector that gives one pixel for each landmark, with errors of about `sd`."""
        points = np.asarray(points, float)
        if square is None:
            low, high = points.min(axis=0), points.max(axis=0)
            x, y = ((low + high) / 2).tolist()
            square = Square(x, y, _MARGIN * float(np.max(high - low)))
        widths = np.maximum(np.reshape(sd, (-1, 1, 1)) * MAP_SIZE / square.side, 0.7)
        gaps = np.arange(MAP_SIZE) + 0.5 - MAP_SIZE * square.places(points)[..., None]
        across, down = np.exp(-0.5 * (gaps / widths) ** 2).swapaxes(0, 1)
        return Candidate(square, probability, (down[..., None] * across[:, None]).astype("f4"))

    def peaks(self) -> Float[np.ndarray, "k 2"]:
        """The pixel of each map's highest value."""
        size = self.maps.shape[1]
        cells = np.divmod(self.maps.reshape(len(self.maps), -1).argmax(axis=1), size)
        return self.square.pixels((np.stack(cells[::-1], axis=1) + 0.5) / size)


@dataclass(frozen=True)
class Detections:
    """`ids` name the maps. With `ibug` they are iBUG numbers from 0, whatever the model's are."""

    ids: Sequence[str]
    candidates: Sequence[Candidate]
    ibug: bool = False

    def __post_init__(self) -> None:
        for candidate in self.candidates:
            maps, size = candidate.maps, self.candidates[0].maps.shape[-1]
            if maps.shape != (len(self.ids), size, size) or size < 4:
                raise InputError(
                    f"the detector names {len(self.ids)} landmarks and gives maps of shape "
                    f"{maps.shape}; each landmark needs one square map, all of one size"
                )
            shares = [maps, candidate.probability, candidate.hair, candidate.occluder]
            if not all(x is None or 0 <= np.min(x) <= np.max(x) <= 1 for x in shares):
                raise InputError("the detector's maps and probabilities must lie from 0 to 1")
            if not (np.isfinite(candidate.square).all() and candidate.square.side > 0):
                raise InputError(
                    f"the detector gave a candidate with no extent: {candidate.square}"
                )


Detector = Callable[[Real[np.ndarray, "height width 3"]], Detections]
