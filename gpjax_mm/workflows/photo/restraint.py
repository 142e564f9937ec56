"""A further prior for a face whose shape model was not learned from faces.

The generic prior lets a surface shear and bend freely. A scan can afford that, but in one picture
a turned face and a sheared one look alike. Real faces vary little, and are nearly symmetric.
"""

from typing import ClassVar

import numpy as np
from jaxtyping import Array, Float
from scipy.optimize import brentq
from scipy.spatial import KDTree

from gpjax_mm.geometry.arrays import on_device
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.inference.noise import AbstractNoise, Normal
from gpjax_mm.inference.residuals import AbstractResidualTerm, Residuals
from gpjax_mm.inference.terms import Params
from gpjax_mm.models.modes import weighted_gram

# Root mean squares over the inner face, in eye distances. ICT-FaceKit has 0.057 and 0.007.
_VARIATION, _ASYMMETRY = 0.07, 0.01
_EXCESS = 1.5  # A model within this many times the limits is left as it is.
_VERTICES = 1500


class FaceRestraint(AbstractResidualTerm):
    """It adds `root.T @ root` to the precision of the shape's coefficients."""

    root: Float[Array, "rank rank"]
    noise: AbstractNoise = Normal()
    is_prior: ClassVar[bool] = True

    def residuals(self, params: Params) -> Residuals:
        return Residuals((self.root * params["shape"]).sum(axis=1))


def restraints(
    upright: Mesh, basis: Float[np.ndarray, "n 3 rank"], inner: Float[np.ndarray, " n"]
) -> tuple[FaceRestraint, ...]:
    """The prior that brings the model down to a human's variation; none if it is there."""
    areas = np.cumsum(upright.vertex_areas() * inner)
    rows = np.searchsorted(areas, (np.arange(_VERTICES) + 0.5) * areas[-1] / _VERTICES)
    partners = KDTree(upright.vertices).query(upright.vertices[rows] * [-1, 1, 1])[1]
    own, weights = basis[rows], np.full(_VERTICES, 1 / _VERTICES)
    odd = (own - basis[partners] * np.asarray([[-1], [1], [1]], np.float32)) / 2
    variance = np.sum(own**2, dtype=float) / _VERTICES
    asymmetries, modes = np.linalg.eigh(weighted_gram(odd, weights))
    if (
        variance < (_EXCESS * _VARIATION) ** 2
        and asymmetries.sum() < (2 * _EXCESS * _ASYMMETRY) ** 2
    ):
        return ()
    even, asymmetries = max(variance / _VARIATION**2, 1), asymmetries.clip(0)

    def surplus(stiffness: float) -> float:
        return np.sum(asymmetries / (even + stiffness * asymmetries)) - _ASYMMETRY**2

    stiffness = brentq(surplus, 0, 2 * len(modes) / _ASYMMETRY**2) if surplus(0) > 0 else 0
    root = np.sqrt(even - 1 + stiffness * asymmetries)[:, None] * modes.T
    return (FaceRestraint(root=on_device(root.astype(np.float32))),)
