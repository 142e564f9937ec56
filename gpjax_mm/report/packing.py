"""Arrays as compact text for a page's scripts. static/unpack.js is the inverse."""

from base64 import b64encode
from typing import Any

import numpy as np
from jaxtyping import Float, Int

Packed = dict[str, Any]


def pack_integers(values: Int[np.ndarray, "..."]) -> Packed:
    """Non-negative integers, flattened, in the narrowest type that holds them."""
    dtype = np.min_scalar_type(int(values.max(initial=0))).newbyteorder("<")
    return {"width": dtype.itemsize, "base64": b64encode(values.astype(dtype).tobytes()).decode()}


def pack_floats(values: Float[np.ndarray, "..."], bits: int = 16) -> Packed:
    """Finite values, flattened and rounded to 2**bits levels between their extremes."""
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    step = (high - low) / (2**bits - 1) or 1.0
    levels = np.rint((values - low) / step).astype(np.int64)
    return {**pack_integers(levels), "low": low, "step": step}
