"""The thesis's detector: a forest for the object, one for each landmark, and some for cover."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Real
from PIL import Image
from scipy import ndimage
from scipy.special import expit

from gpjax_mm.detection.candidates import COVER_SPAN, MAP_SIZE, Candidate, Detections
from gpjax_mm.detection.channels import CELL, cover_channels, shape_channels
from gpjax_mm.detection.forest import Forest, Windows, all_cells
from gpjax_mm.detection.squares import Square, as_image, distinct

# Cells along a candidate's square, as each kind of forest sees it.
OBJECT_CELLS, LANDMARK_CELLS, COVER_CELLS = 20, 48, 72
SCALE_STEP, TURNS = 2**0.25, np.radians([0, -30, 30])
_LARGEST = 1.5  # Of the picture's longer side.
_SUREST = 0.9  # Forests have met too little clutter to be certain.


@dataclass(frozen=True)
class ForestDetector:
    """`layout` has the landmarks' usual places in a candidate's square.

    `cover` may hold a forest for "hair" and one for "occluder". The search returns `count`
    candidates, none smaller than the share `smallest` of the picture's longer side.
    """

    ids: tuple[str, ...]
    layout: Float[np.ndarray, "k 2"]
    whole: Forest
    landmarks: tuple[Forest, ...]
    cover: dict[str, Forest]
    ibug: bool = False
    smallest: float = 1 / 7
    count: int = 8

    def __call__(self, pixels: Real[np.ndarray, "height width 3"]) -> Detections:
        image = as_image(pixels)
        found = search(self.whole, image, self.smallest, self.count)
        candidates = [
            self.candidate(image, square, _SUREST * expit(odds)) for square, odds in found
        ]
        return Detections(self.ids, candidates, self.ibug)

    def hasty(self) -> "ForestDetector":
        """For one large object, with no maps of what covers it."""
        return replace(self, cover={}, smallest=0.25, count=2)

    def candidate(self, image: Image.Image, square: Square, probability: float) -> Candidate:
        channels = shape_channels(square.cut(image, CELL * LANDMARK_CELLS))
        reach = max(forest.reach for forest in self.landmarks)
        windows = Windows.at(channels, all_cells(LANDMARK_CELLS, LANDMARK_CELLS), reach)
        odds = np.stack([forest.cascade(windows, 100) for forest in self.landmarks]).clip(-12)
        layers = map(Image.fromarray, odds.reshape(-1, LANDMARK_CELLS, LANDMARK_CELLS))
        maps = [layer.resize((MAP_SIZE, MAP_SIZE), Image.Resampling.BICUBIC) for layer in layers]
        covers = self.cover_maps(image, square)
        return Candidate(square, float(probability), expit(np.array(maps)), **covers)

    def cover_maps(self, image: Image.Image, square: Square) -> dict[str, np.ndarray]:
        if not self.cover:
            return {}
        channels = cover_channels(square.grown(COVER_SPAN).cut(image, CELL * COVER_CELLS))
        cells = all_cells(COVER_CELLS, COVER_CELLS)
        odds = {
            name: forest(Windows.at(channels, cells, forest.reach)).reshape(COVER_CELLS, -1)
            for name, forest in self.cover.items()
        }
        return {name: expit(ndimage.gaussian_filter(each, 0.7)) for name, each in odds.items()}


def _levels(size: tuple[int, int], smallest: float) -> Iterator[tuple[Square, int]]:
    """Turned squares that hold the picture, each with its number of cells."""
    width, height = size
    side = max(smallest * max(size), CELL * OBJECT_CELLS)
    while side < _LARGEST * max(size):
        for turn in TURNS.tolist():
            span = max(size) * np.cos(turn) + min(size) * abs(np.sin(turn))
            cells = int(np.ceil(span / side * OBJECT_CELLS))
            yield Square(width / 2, height / 2, cells * side / OBJECT_CELLS, turn), cells
        side *= SCALE_STEP


def search(
    forest: Forest, image: Image.Image, smallest: float, count: int
) -> list[tuple[Square, float]]:
    """The best distinct windows over position, scale and roll, with their log odds."""
    step = max(int(smallest * max(image.size) / (CELL * OBJECT_CELLS)), 1)
    small, found = image.reduce(step), []
    for level, cells in _levels(small.size, smallest):
        grid = all_cells(cells, cells)
        centres = level.pixels((grid[:, ::-1] + 0.5) / cells)
        inside = np.flatnonzero(np.all((centres > 0) & (centres < small.size), axis=1))
        channels = shape_channels(level.cut(small, CELL * cells))
        odds = forest.cascade(Windows.at(channels, grid[inside], forest.reach), 30)
        side = step * level.side * OBJECT_CELLS / cells
        for best in np.argsort(-odds)[:30]:
            x, y = (step * centres[inside[best]]).tolist()
            found.append((Square(x, y, side, level.angle), float(odds[best])))
    found.sort(key=lambda each: -each[1])
    return [found[row] for row in distinct([square for square, _ in found], count)]
