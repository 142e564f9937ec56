"""Training examples, and the many variants that are made of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Real
from PIL import Image, ImageFilter
from scipy import ndimage

from gpjax_mm.detection.clutter import Generator, backdrop, fringe, patch, relit
from gpjax_mm.detection.squares import Square, as_complex, as_image, as_points

CONTEXT, SIZE = 1.5, 168  # A variant shows this many squares' width, in this many pixels.
_MARGIN = 1.8  # A square is this many times as wide as its landmarks.
_BULGE, _BULGE_WIDTH = np.array([0.06, 0.035]), 0.2


class Example(NamedTuple):
    """A picture and the pixels of its landmarks.

    `opacity` is 0 where other backgrounds may be put. `hair` is 1 on hair, 0 on what is not, and
    0.5 where that is unknown. Both have the picture's size.
    """

    pixels: Real[np.ndarray, "height width 3"]
    points: Float[np.ndarray, "k 2"]
    opacity: Float[np.ndarray, "height width"] | None = None
    hair: Float[np.ndarray, "height width"] | None = None


class Variant(NamedTuple):
    """`labels` is an RGB image of hair, occluder and object."""

    image: Image.Image
    points: Float[np.ndarray, "k 2"]
    labels: Image.Image


def usual_layout(points: Float[np.ndarray, "n k 2"]) -> Float[np.ndarray, "k 2"]:
    """The landmarks' mean places in a square, after each example is turned and scaled to match."""
    shapes = as_complex(points - points.mean(axis=1, keepdims=True))
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    mean = np.linalg.svd(shapes, full_matrices=False)[2][0]
    mean = as_points(mean * np.exp(1j * np.angle(np.sum(shapes @ mean.conj()))))
    low, high = mean.min(axis=0), mean.max(axis=0)
    return 0.5 + (mean - (low + high) / 2) / (_MARGIN * np.max(high - low))


def upright(example: Example, layout: Float[np.ndarray, "k 2"]) -> Variant:
    square = Square.matching(layout, example.points).grown(CONTEXT)
    blank = np.zeros(example.pixels.shape[:2], np.float32)
    hair = blank if example.hair is None else example.hair
    labels = np.dstack([hair, blank, blank + 1 if example.opacity is None else example.opacity])
    image, labels = (square.cut(as_image(each), SIZE) for each in (example.pixels, labels))
    return Variant(image, SIZE * square.places(example.points), labels)


def varied(
    source: Variant, backgrounds: Sequence[Image.Image], rng: Generator, *, hairy: bool
) -> Variant:
    """Bent as if it turned a little, before another background, partly covered, and relit."""
    shift, squeeze = SIZE * _BULGE * rng.uniform(-1, 1, 2), rng.uniform([0.95, 0.93], [1.15, 1.07])

    def origin(points: np.ndarray) -> np.ndarray:
        offsets = points - SIZE / 2
        weights = np.exp(-0.5 * np.sum(offsets**2, axis=-1) / (_BULGE_WIDTH * SIZE) ** 2)
        return SIZE / 2 + squeeze * offsets + shift * (weights[..., None] - 0.6)

    points = source.points
    for _ in range(12):
        points = points + source.points - origin(points)
    places = origin(np.indices((SIZE, SIZE)).T + 0.5).transpose(2, 0, 1)[::-1] - 0.5
    layers = np.dstack([*map(np.asarray, (source.image, source.labels))]).transpose(2, 0, 1)[
        [0, 1, 2, 3, 5]
    ]
    *colours, hair, opacity = (
        ndimage.map_coordinates(layer, places, np.float32, order=1) / 255 for layer in layers
    )
    picture, occluder = np.dstack(colours), np.zeros_like(hair)

    def covered(colours: np.ndarray, share: np.ndarray) -> np.ndarray:
        return picture + share[..., None] * (colours - picture)

    def other() -> np.ndarray:
        return np.asarray(backdrop(backgrounds, SIZE, rng), np.float32) / 255

    if hairy and rng.random() < 0.45:
        fall = rng.integers([0, -SIZE // 8], [SIZE // 5, SIZE // 8]).tolist()
        own = (np.roll(each, fall, (0, 1)) for each in (picture, (4 * hair - 3).clip(0)))
        strands, share = own if rng.random() < 0.5 else fringe(SIZE, rng)
        picture = covered(strands, share)
        hair, opacity = np.maximum(hair, share), np.maximum(opacity, share)
    if rng.random() < 0.85:
        picture = covered(other(), 1 - opacity)
    if rng.random() < 0.35:
        occluder = patch(SIZE, rng)
        picture, hair = covered(other(), occluder), hair * (1 - occluder)
    blur = ImageFilter.GaussianBlur(1.6 * rng.random() ** 3)
    labels = as_image(np.dstack([hair, occluder, opacity]))
    return Variant(as_image(relit(picture, rng)).filter(blur), points, labels)
