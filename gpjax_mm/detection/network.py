"""Small convolutional networks, in NumPy so that no size of picture has to be compiled."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Grid = Float[np.ndarray, "height width channels"]


class Layer(NamedTuple):
    """A TensorFlow Lite operator. `sources` count the picture as 0 and the layers from 1."""

    kind: str
    sources: tuple[int, ...]
    constants: tuple[np.ndarray, ...]
    relu: bool = False
    stride: int = 1
    same: bool = False


class Network(NamedTuple):
    layers: tuple[Layer, ...]
    outputs: tuple[int, ...]

    def __call__(self, picture: Grid) -> list[Grid]:
        last_use = {slot: at for at, layer in enumerate(self.layers, 1) for slot in layer.sources}
        values = {0: picture}
        for at, layer in enumerate(self.layers, 1):
            result = _OPERATORS[layer.kind](layer, *(values[slot] for slot in layer.sources))
            values[at] = np.maximum(result, 0, out=result) if layer.relu else result
            for slot in layer.sources:
                if last_use[slot] == at and slot not in self.outputs:
                    del values[slot]
        return [values[slot] for slot in self.outputs]


def _padded(grid: Grid, widths: list[list[int]]) -> Grid:
    result = np.zeros(
        [size + sum(pair) for size, pair in zip(grid.shape, widths, strict=True)], "f4"
    )
    inner = (slice(low, low + size) for (low, _), size in zip(widths, grid.shape, strict=True))
    result[tuple(inner)] = grid
    return result


def _margined(layer: Layer, grid: Grid) -> Grid:
    reach = layer.constants[0].shape[1]
    if not layer.same or reach == 1:
        return grid
    totals = [max(reach - 1 - (size - 1) % layer.stride, 0) for size in grid.shape[:2]]
    return _padded(grid, [*([total // 2, total - total // 2] for total in totals), [0, 0]])


def _windows(layer: Layer, grid: Grid) -> Float[np.ndarray, "h w rows columns channels"]:
    grid, reach, stride = np.ascontiguousarray(grid), layer.constants[0].shape[1], layer.stride
    counts = ((size - reach) // stride + 1 for size in grid.shape[:2])
    strides = *(stride * step for step in grid.strides[:2]), *grid.strides
    return np.ndarray((*counts, reach, reach, grid.shape[2]), grid.dtype, grid, 0, strides)


def _convolve(layer: Layer, grid: Grid) -> Grid:
    (weights, bias), windows = layer.constants, _windows(layer, _margined(layer, grid))
    result = windows.reshape(-1, weights[0].size) @ weights.reshape(len(weights), -1).T
    result += bias
    return result.reshape(*windows.shape[:2], -1)


def _convolve_channels(layer: Layer, grid: Grid) -> Grid:
    (weights, bias), windows = layer.constants, _windows(layer, _margined(layer, grid))
    # With the weights repeated along a row, the inner loop is a whole row long.
    repeated = np.repeat(weights[0][:, :, None], windows.shape[1], axis=2)
    result = np.einsum("hwijc,ijwc->hwc", windows, repeated)
    result += bias
    return result


def _pool(_: Layer, grid: Grid) -> Grid:
    rows = np.maximum(grid[::2], grid[1::2])
    return np.maximum(rows[:, ::2], rows[:, 1::2])


def _double(_: Layer, grid: Grid) -> Grid:
    """Bilinear, between the pixels' centres."""
    for _axis in range(2):
        edged = np.concatenate([grid[:1], grid, grid[-1:]]) / 4
        halves = [edged[:-2] + 3 * edged[1:-1], edged[2:] + 3 * edged[1:-1]]
        grid = np.stack(halves, axis=1).reshape(-1, *grid.shape[1:]).swapaxes(0, 1)
    return grid


def _unfold(_: Layer, grid: Grid) -> Grid:
    height, width, _channels = grid.shape
    return grid.reshape(height, width, 2, 2, -1).swapaxes(1, 2).reshape(2 * height, 2 * width, -1)


_OPERATORS: dict[str, Callable[..., Grid]] = {
    "conv_2d": _convolve,
    "depthwise_conv_2d": _convolve_channels,
    "max_pool_2d": _pool,
    "resize_bilinear": _double,
    "depth_to_space": _unfold,
    "add": lambda _, first, second: first + second,
    "pad": lambda layer, grid: _padded(grid, layer.constants[0][1:].tolist()),
    "prelu": lambda layer, grid: grid + (layer.constants[0] - 1) * np.minimum(grid, 0),
}
