"""A face model: shape, and perhaps expression and colour, on one reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.models.pca import pca_of_values


@dataclass(frozen=True)
class FaceModel:
    """vertices = shape + expression, whose values are displacements. Colours are RGB in 0 to 1.

    The landmarks are the shape's.
    """

    shape: LowRankGP
    expression: LowRankGP | None = None
    colour: LowRankGP | None = None

    def __post_init__(self) -> None:
        expected = (len(self.shape.reference.vertices), 3)
        for name, part in self.parts.items():
            if part.mean.shape != expected:
                raise InputError(
                    f"the {name} model has values of shape {part.mean.shape}, "
                    f"and the reference needs {expected}"
                )

    @property
    def parts(self) -> dict[str, LowRankGP]:
        """The parts that there are, by the names of their blocks."""
        parts = {"shape": self.shape, "expression": self.expression, "colour": self.colour}
        return {name: part for name, part in parts.items() if part is not None}

    def mesh(self, shape: ArrayLike = (), expression: ArrayLike = ()) -> Mesh:
        """The face with these leading coefficients."""
        moved = self.expression.values(expression) if self.expression else 0
        return self.shape.reference.with_vertices(self.shape.values(shape) + moved)


def colour_model(
    reference: Mesh, colours: Sequence[Float[np.ndarray, "n 3"]], *, rank: int | None = None
) -> LowRankGP:
    """The PCA of vertex colours in correspondence. Examples that are all alike give rank 0."""
    if any(np.shape(example) != reference.vertices.shape for example in colours):
        raise InputError(f"each example needs a colour for all {len(reference.vertices)} vertices")
    examples = np.asarray(colours, float)
    if np.ptp(examples, axis=0).max() > 1e-3:
        return pca_of_values(reference, examples, rank=rank)
    return LowRankGP(reference, examples[0], np.zeros((*examples[0].shape, 0), np.float32))
