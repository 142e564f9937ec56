"""What statismo's layout cannot hold, in a group of our own that other programs pass over.

The layout is float32, which blurs a model far from the origin. The part that rounding loses is
kept here, itself as float32, because Scalismo's JSON reader knows no other float.
"""

import h5py
import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Space
from gpjax_mm.io.landmark_formats.stored import parse_space
from gpjax_mm.io.model_formats import hdf5

FORMAT_VERSION = 1

_VERSION, _SPACE, _REMAINDERS = "gpjax_mm/formatVersion", "gpjax_mm/space", "gpjax_mm/remainders"


def write(model: h5py.Group, space: Space | None, **exact: Float[np.ndarray, "..."]) -> None:
    model[_VERSION] = np.int32(FORMAT_VERSION)
    if space:
        hdf5.write_text(model, _SPACE, space)
    for name, values in exact.items():
        # Three float32 hold the 53 bits of a float64.
        remainder = values.ravel() - values.ravel().astype(np.float32)
        coarse = remainder.astype(np.float32)
        model[f"{_REMAINDERS}/{name}"] = np.stack([coarse, remainder - coarse]).astype(np.float32)


def check_version(model: h5py.Group) -> None:
    if _VERSION in model and (version := hdf5.numbers(model, _VERSION).item()) > FORMAT_VERSION:
        raise InputError(
            f"written in format version {version:g}, and this gpjax-mm reads up to "
            f"{FORMAT_VERSION}; upgrade gpjax-mm"
        )


def read_space(model: h5py.Group) -> Space | None:
    return parse_space(hdf5.text(model, _SPACE)) if _SPACE in model else None


def unround(
    model: h5py.Group, name: str, rounded: Float[np.ndarray, "*shape"]
) -> Float[np.ndarray, "*shape"]:
    """The values as they were before rounding, unless another program has since resized them."""
    if f"{_REMAINDERS}/{name}" not in model:
        return rounded
    remainder = hdf5.numbers(model, f"{_REMAINDERS}/{name}").sum(axis=0)
    return rounded + remainder.reshape(rounded.shape) if remainder.size == rounded.size else rounded
