"""Between a photograph of any size and the fixed square in which its face is worked on."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Real
from PIL import Image

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.io.images import Photo, as_bytes
from gpjax_mm.likelihoods.photo.canvas import Canvas
from gpjax_mm.rendering.light import ColourTransform

CANVAS_SIZE = 160
_MARGIN = 1.12
Mask = Float[np.ndarray, "height width"] | None


class Window(NamedTuple):
    """A square of whole pixels in a photograph of this `size`. It may reach beyond its edges."""

    left: int
    top: int
    side: int
    size: tuple[int, int]

    @staticmethod
    def around(points: Float[np.ndarray, "n 2"], size: tuple[int, int]) -> "Window":
        low, high = np.clip([points.min(axis=0), points.max(axis=0)], 0, size)
        side = max(int(_MARGIN * np.max(high - low)), 8)
        left, top = np.rint((low + high - side) / 2).astype(int).tolist()
        return Window(left, top, side, size)

    @property
    def origin(self) -> Float[np.ndarray, "2"]:
        return np.asarray([self.left, self.top], np.float32)

    @property
    def _box(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.side, self.top + self.side

    def cut(self, values: Real[np.ndarray, "h w *channels"], pixels: int) -> np.ndarray:
        """The square as floats, `pixels` wide. `values` span the photograph, at any resolution."""
        if values.ndim == 3:
            return np.stack([self.cut(values[..., k], pixels) for k in range(3)], axis=-1)
        box = np.multiply(self._box, np.tile(np.divide(values.shape[::-1], self.size), 2))
        low, high = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
        rows, columns = (
            np.arange(low[k], high[k]).clip(0, values.shape[1 - k] - 1) for k in (1, 0)
        )
        part = Image.fromarray(values[rows].take(columns, axis=1).astype(np.float32))
        left, top, right, bottom = (box - np.tile(low, 2)).tolist()
        within = left, top, right, bottom
        resized = np.asarray(part.resize((pixels, pixels), Image.Resampling.BILINEAR, within))
        return resized / np.asarray(255 if values.dtype == np.uint8 else 1, np.float32)

    def inside(self, pixels: int) -> Float[np.ndarray, "pixels pixels"]:
        centres = (np.arange(pixels) + 0.5) * self.side / pixels
        x, y = self.left + centres, self.top + centres
        return np.asarray(
            np.outer((y > 0) & (y < self.size[1]), (x > 0) & (x < self.size[0])), np.float32
        )

    def paste(self, square: Float[np.ndarray, "p p *channels"]) -> Real[np.ndarray, "h w ..."]:
        """The square at its place in a black picture of the photograph's size, as 8 bits."""
        part = self._filled(square)
        whole = Image.new(part.mode, self.size)
        whole.paste(part, self._box[:2])
        return np.asarray(whole)

    def blend(
        self, square: Float[np.ndarray, "p p 3"], opacity: Float[np.ndarray, "p p"], photo: Photo
    ) -> Real[np.ndarray, "h w 3"]:
        """The square over the photograph, as 8 bits."""
        whole = Image.fromarray(as_bytes(photo.pixels))
        whole.paste(self._filled(square), self._box[:2], self._filled(opacity))
        return np.asarray(whole)

    def _filled(self, square: np.ndarray) -> Image.Image:
        part = Image.fromarray(as_bytes(square))
        return part.resize((self.side, self.side), Image.Resampling.BILINEAR)


def enlarged(values: Float[np.ndarray, "s s"], pixels: int) -> Float[np.ndarray, "pixels pixels"]:
    image = Image.fromarray(np.asarray(values, np.float32))
    return np.asarray(image.resize((pixels, pixels), Image.Resampling.BILINEAR))


def canvas_of(
    photo: Photo,
    window: Window,
    visible: Mask = None,
    hair: Mask = None,
    pixels: int = CANVAS_SIZE,
) -> Canvas:
    def mask(values: np.ndarray | None, otherwise: float) -> np.ndarray:
        if values is None:
            return np.full((pixels, pixels), otherwise, np.float32)
        height, width = values.shape if values.ndim == 2 else (1, 0)
        if abs(width - height * photo.size[0] / photo.size[1]) > 1 + 0.02 * width:
            raise InputError(f"a mask of shape {values.shape} does not span a {photo.size} picture")
        return window.cut(values, pixels).clip(0, 1)

    image = window.cut(photo.pixels, pixels)
    inside = window.inside(pixels) * (mask(photo.opacity, 1) > 0.5)
    is_grey = np.quantile(np.ptp(image, axis=2), 0.99) < 0.01
    transform = ColourTransform(contrast=float(not is_grey))
    maps = image, inside, mask(visible, 1), mask(hair, 0)
    return Canvas(*on_device((*maps, window.origin, window.side / pixels, transform)))
