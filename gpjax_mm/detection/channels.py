"""The block features that forests read (thesis appendix A): means of colour and of gradients."""

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image
from scipy import ndimage

Channels = UInt8[np.ndarray, "channels height width"]
CELL = 2  # Pixels in a cell, each way.
SHAPE_CHANNELS, COVER_CHANNELS = 16, 21

_ANGLES = np.arange(6) * np.pi / 6
_DIRECTIONS = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)], axis=1, dtype=np.float32)
_OPPONENT = np.array([[0.3, 0.59, 0.11], [1, -1, 0], [0.5, 0.5, -1]], np.float32)


def _blocks(values: np.ndarray, width: int) -> np.ndarray:
    return ndimage.uniform_filter(values, width, axes=(-2, -1))


def _cells(values: np.ndarray) -> np.ndarray:
    rows = values[..., ::CELL, :] + values[..., 1::CELL, :]
    return (rows[..., ::CELL] + rows[..., 1::CELL]) / CELL**2


def _bytes(values: np.ndarray) -> Channels:
    return (255 * values.clip(0, 1)).astype(np.uint8)


def _planes(image: Image.Image) -> tuple[Float[np.ndarray, "3 h w"], Float[np.ndarray, "7 h w"]]:
    """Brightness and two hues; the gradient along six directions, and its mean."""
    colours = np.tensordot(_OPPONENT / 255, np.asarray(image, np.float32), (1, 2))
    slopes = _cells(np.abs(np.tensordot(_DIRECTIONS, np.gradient(colours[0]), 1)))
    return _cells(colours), np.concatenate([slopes, slopes.mean(axis=0, keepdims=True)])


def shape_channels(image: Image.Image) -> Channels:
    """Grey alone, and relative to the surroundings, so that light and skin matter little."""
    (grey, *_), slopes = _planes(image)
    contrast = _blocks(slopes[-1], 7) + 0.004
    edges = slopes / (4 * contrast)
    detail = [0.5 + (grey - _blocks(grey, width)) / (4 * width * contrast) for width in (3, 7)]
    fine = np.concatenate([edges, detail])
    return _bytes(np.concatenate([fine, _blocks(fine[[0, 1, 2, 3, 4, 5, 8]], 3)]))


def cover_channels(image: Image.Image) -> Channels:
    """Colour against the middle of the square, texture, and the place within the square."""
    colours, slopes = _planes(image)
    size = colours.shape[1]
    middle = slice(3 * size // 8, 5 * size // 8)
    logs = np.log(colours[:1] + 0.03) / 5
    tones = np.concatenate([logs, colours[1:] / (2 * colours[0] + 0.1)])
    tones = 0.5 + tones - np.median(tones[:, middle, middle], axis=(1, 2), keepdims=True)
    texture = np.sqrt(slopes / (colours[0] + 0.05))
    rough = _blocks(texture, 3)
    grain = np.ptp(rough[:6], axis=0, keepdims=True) / (rough[6] + 0.02)
    down, across = (np.indices((size, size), np.float32) + 0.5) / size
    parts = [tones, _blocks(tones, 3), _blocks(tones, 9), texture[6:], rough, grain]
    return _bytes(np.concatenate([*parts, _blocks(texture[6:], 9), [down, np.abs(2 * across - 1)]]))
