"""Pictures within a page."""

from base64 import b64encode

import numpy as np
from jaxtyping import Float

from gpjax_mm.io.images import encode_image

Picture = Float[np.ndarray, "height width 3"]


def over(top: Picture, opacity: np.ndarray, bottom: np.ndarray) -> Picture:
    return opacity * top + (1 - opacity) * bottom


def address(picture: Picture) -> str:
    return "data:image/jpeg;base64," + b64encode(encode_image(picture, ".jpg")).decode()
