"""Random backgrounds, occluders, hair and light, to train and to test detectors."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFilter

from gpjax_mm.detection.squares import Square, as_points

Generator = np.random.Generator
Picture = Float[np.ndarray, "size size 3"]
_BROWN = np.array([1.0, 0.72, 0.48])


def backdrop(pictures: Sequence[Image.Image], size: int, rng: Generator) -> Image.Image:
    """A part of one of the pictures or, now and then and if there are none, a heap of shapes."""
    if pictures and rng.random() < 0.8:
        picture = pictures[int(rng.integers(len(pictures)))]
        side = min(picture.size) * rng.uniform(0.15, 0.7)
        x, y = rng.uniform(0.7 * side, np.subtract(picture.size, 0.7 * side)).tolist()
        return Square(x, y, side, rng.uniform(0, 2 * np.pi)).cut(picture, size)
    image = Image.new("RGB", (size, size), _colour(rng))
    draw = ImageDraw.Draw(image)
    for rank in range(1, rng.integers(2, 120)):
        centre, reach = rng.uniform(0, size, 2), rng.uniform(0.05, 0.6, 2) * size / rank**0.6
        box = np.r_[centre - reach, centre + reach].tolist()
        (draw.ellipse, draw.ellipse, draw.rectangle, draw.line)[rng.integers(4)](box, _colour(rng))
    return image.rotate(90 * int(rng.integers(4))).filter(ImageFilter.BoxBlur(rng.uniform(0, 1.5)))


def _colour(rng: Generator) -> tuple[int, ...]:
    mixed = rng.random() + rng.random() * rng.uniform(-0.5, 0.5, 3)
    return tuple((255 * mixed.clip(0, 1)).astype(int).tolist())


def patch(size: int, rng: Generator) -> Float[np.ndarray, "size size"]:
    """The opacity of a blob or a bar near the middle."""
    down, across = (np.indices((size, size)) + 0.5) / size - rng.uniform(0.28, 0.72, (2, 1, 1))
    turned = (across + 1j * down) * np.exp(2j * np.pi * rng.random())
    radii, power = rng.uniform([0.03, 0.08], [0.14, 0.3]), rng.choice([2, 4])
    reach = ((turned.real / radii[0]) ** power + (turned.imag / radii[1]) ** power) ** (1 / power)
    return ((1 - reach) * radii[0] * size).clip(0, 1).astype(np.float32)


def fringe(size: int, rng: Generator) -> tuple[Picture, Float[np.ndarray, "size size"]]:
    """The colours and the opacity of strands that fall from above the middle."""
    layer = Image.new("RGBA", (2 * size, 2 * size))
    draw, along = ImageDraw.Draw(layer), np.linspace(0, 1, 8)
    tone = rng.uniform(0.25, 0.85) ** 2 * (1 + rng.uniform(0, 1.2) * (_BROWN - 1))
    middle, width = rng.uniform(0.3, 0.7), rng.uniform(0.02, 0.12)
    length = rng.uniform(0.2, 0.36) + abs(middle - 0.5) * rng.uniform(0, 2)
    sweep = rng.uniform(-0.2, 0.2)
    for _ in range(int(width * rng.uniform(1000, 4000))):
        root = middle + width * rng.standard_normal() + 0.08j
        path = (
            root + 1j * length * rng.uniform(0.8, 1.1) * along + rng.normal(sweep, 0.02) * along**2
        )
        shade = (255 * (tone * rng.uniform(0.5, 1.4)).clip(0, 1)).astype(int).tolist()
        draw.line((2 * size * as_points(path)).ravel().tolist(), (*shade, 255), 2)
    values = np.asarray(layer.reduce(2), np.float32) / 255
    return values[..., :3], values[..., 3]


def relit(picture: Picture, rng: Generator) -> Picture:
    """Under uneven and tinted light, through another tone curve, with noise."""
    height, width, _ = picture.shape
    cells = np.exp(rng.uniform(0, 0.45) * rng.standard_normal((rng.integers(2, 6),) * 2))
    light = Image.fromarray(cells.astype("f4")).resize((width, height), Image.Resampling.BILINEAR)
    gains = (rng.uniform(0.45, 1.15) * np.exp(0.1 * rng.standard_normal(3))).astype("f4")
    grey = picture.mean(axis=2, keepdims=True)
    picture = grey + (rng.uniform(0.6, 1.25) if rng.random() < 0.9 else 0) * (picture - grey)
    picture = (picture * np.asarray(light)[..., None] * gains).clip(0, 1) ** rng.uniform(0.7, 1.4)
    return picture + rng.uniform(0, 0.02) * rng.standard_normal(picture.shape, np.float32)
