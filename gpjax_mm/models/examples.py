"""Meshes or per-vertex values in correspondence, as one checked array."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh

# One mesh or array of per-vertex values, or several.
Examples: TypeAlias = Mesh | Sequence[Mesh] | ArrayLike


def as_values(examples: Examples, shape: tuple[int, ...]) -> Float[np.ndarray, "*batch n dim"]:
    """The examples as one array, each of them of this shape."""
    if isinstance(examples, list | tuple) and examples and isinstance(examples[0], Mesh):
        return np.stack([as_values(example, shape) for example in examples])
    values = np.asarray(examples.vertices if isinstance(examples, Mesh) else examples, np.float64)
    if values.shape[-2:] != shape:
        raise InputError(
            f"values of shape {values.shape} are not in correspondence with a reference that has "
            f"{shape}: fit the model to them first"
        )
    if not np.isfinite(values).all():
        raise InputError("some of the values are not finite")
    return values
