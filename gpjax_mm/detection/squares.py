"""Turned squares in a picture: the frames of candidates and their maps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float, Real
from PIL import Image

_BILINEAR, _AFFINE = Image.Resampling.BILINEAR, Image.Transform.AFFINE


def as_complex(points: Real[np.ndarray, "*batch 2"]) -> Complex[np.ndarray, "*batch"]:
    return points[..., 0] + 1j * points[..., 1]


def as_points(numbers: Complex[np.ndarray, "*batch"]) -> Float[np.ndarray, "*batch 2"]:
    return np.stack([np.real(numbers), np.imag(numbers)], axis=-1)


def as_image(pixels: Real[np.ndarray, "height width 3"]) -> Image.Image:
    """From bytes, or from floats between 0 and 1."""
    scaled = pixels if pixels.dtype == np.uint8 else 255 * pixels.clip(0, 1) + 0.5
    return Image.fromarray(scaled.astype(np.uint8, copy=False))


class Square(NamedTuple):
    """Its centre and side in pixels, and its clockwise turn in radians.

    Places within it run from 0 to 1, from its top left corner.
    """

    x: float
    y: float
    side: float
    angle: float = 0.0

    @staticmethod
    def matching(places: Float[np.ndarray, "k 2"], points: Float[np.ndarray, "k 2"]) -> "Square":
        """The one that brings its `places` nearest to these pixels."""
        design = np.stack([as_complex(places - 0.5), np.ones(len(places))], axis=1)
        factor, centre = np.linalg.lstsq(design, as_complex(points))[0].tolist()
        return Square(centre.real, centre.imag, abs(factor), float(np.angle(factor)))

    @property
    def factor(self) -> complex:
        return complex(self.side * np.exp(1j * self.angle))

    def pixels(self, places: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch 2"]:
        return as_points(as_complex(places - 0.5) * self.factor + complex(self.x, self.y))

    def places(self, pixels: Float[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch 2"]:
        return as_points((as_complex(pixels) - complex(self.x, self.y)) / self.factor) + 0.5

    def corners(self) -> Float[np.ndarray, "4 2"]:
        return self.pixels(np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]]))

    def grown(self, factor: float) -> "Square":
        return self._replace(side=self.side * factor)

    def within(self, origin: Float[np.ndarray, "2"], step: float) -> "Square":
        """In a picture that starts at `origin` and whose pixels are `step` wide."""
        x, y = (([self.x, self.y] - origin) / step).tolist()
        return Square(x, y, self.side / step, self.angle)

    def cut(self, image: Image.Image, size: int) -> Image.Image:
        """Its content, upright, averaged where it shrinks, and black beyond the picture."""
        step, corners = max(int(self.side / size), 1), self.corners()
        low = np.clip(corners.min(axis=0) - step, 0, np.subtract(image.size, 1)).astype(int)
        high = np.clip(corners.max(axis=0) + step + 1, low + 1, image.size).astype(int)
        part = image.reduce(step, (*low.tolist(), *high.tolist()))
        turn, (x, y) = self.factor / (size * step), (corners[0] - low) / step
        matrix = turn.real, -turn.imag, x, turn.imag, turn.real, y
        return part.transform((size, size), _AFFINE, matrix, _BILINEAR)

    def paste(
        self, values: Float[np.ndarray, "s s"], size: tuple[int, int], longest: int
    ) -> Float[np.ndarray, "height width"]:
        """A map of it as one that spans a picture of this `size`, with zero around it."""
        zoom = min(1, longest / max(size))
        width, height = (max(round(zoom * length), 1) for length in size)
        steps = np.array([[0, 0], [size[0] / width, 0], [0, size[1] / height]])
        origin, *ends = self.places(steps) * len(values)
        matrix = np.column_stack([*(end - origin for end in ends), origin]).ravel().tolist()
        source = Image.fromarray(values.astype(np.float32))
        return np.asarray(source.transform((width, height), _AFFINE, matrix, _BILINEAR))


def distinct(squares: Sequence[Square], count: int, apart: float = 0.25) -> list[int]:
    """The first `count` that repeat no earlier one's place and size (overlap elimination)."""
    x, y, side, _ = np.array(squares).reshape(-1, 4).T
    left, kept = np.arange(len(x)), []
    while len(left) and len(kept) < count:
        kept.append(best := int(left[0]))
        gaps = np.hypot(x[left] - x[best], y[left] - y[best]) / np.maximum(side[left], side[best])
        left = left[(gaps > apart) | (np.abs(np.log2(side[left] / side[best])) > 0.8)]
    return kept
