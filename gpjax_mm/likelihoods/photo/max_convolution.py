"""Max-convolution with a Gaussian (thesis eq. 2.42), in time linear in the pixels.

In logarithms it is the upper envelope of parabolas, one axis at a time (Felzenszwalb and
Huttenlocher). It prepares a term's tables, so it is NumPy.
"""

import numpy as np
from jaxtyping import Float


def max_convolve(
    log_maps: Float[np.ndarray, "*batch height width"], sd: float
) -> Float[np.ndarray, "*batch height width"]:
    """At each pixel x, the highest log_maps[t] - |x - t|² / (2 sd²). Values must be finite."""
    for axis in (-1, -2):
        lines = np.moveaxis(log_maps, axis, 0)
        envelope = _envelope(lines.reshape(len(lines), -1).astype(float), 0.5 / sd**2)
        log_maps = np.moveaxis(envelope.reshape(lines.shape), 0, axis)
    return log_maps


def _envelope(values: Float[np.ndarray, "n lines"], bend: float) -> Float[np.ndarray, "n lines"]:
    """Each line keeps a linked stack of the parabolas that are highest somewhere."""
    length, count = values.shape
    places, lines = np.arange(length)[:, None], np.arange(count)
    heights = (places**2 - values / bend).ravel()
    below = np.zeros((length, count), int)
    takes_over = np.full((length, count), -np.inf)
    for place in range(1, length):
        left, top = lines, np.full(count, place - 1)
        while len(left):
            at = top * count + left
            crossing = (heights.take(place * count + left) - heights.take(at)) / (2 * (place - top))
            below[place, left], takes_over[place, left] = top, crossing
            hidden = crossing <= takes_over.take(at)
            left, top = left[hidden], below.take(at[hidden])

    owners, top = np.empty((length, count), int), np.full(count, length - 1)
    for place in reversed(range(length)):
        left = lines
        while len(left := left[takes_over.take(top[left] * count + left) > place]):
            top[left] = below.take(top[left] * count + left)
        owners[place] = top
    return np.take_along_axis(values, owners, axis=0) - bend * (places - owners) ** 2
