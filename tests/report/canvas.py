"""What a page's 3D viewer shows."""

import io
from base64 import b64decode

import numpy as np
from matplotlib.image import imread

_NEXT_PICTURE = """async canvas => {
    await new Promise(requestAnimationFrame);
    return canvas.toDataURL();
}"""


def picture(page, selector=".stage canvas"):
    """RGBA in [0, 1] once pending changes are drawn; the background is transparent."""
    url = page.locator(selector).evaluate(_NEXT_PICTURE)
    return imread(io.BytesIO(b64decode(url.partition(",")[2])))


def extent(image):
    """Width and height of what is drawn, in pixels."""
    rows, columns = np.nonzero(image[..., 3])
    return np.ptp(columns), np.ptp(rows)


def changed_share(first, second):
    return np.mean(np.abs(first - second).max(axis=-1) > 0.05)
