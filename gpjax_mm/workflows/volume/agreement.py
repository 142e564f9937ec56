"""How alike two images on one grid are."""

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from gpjax_mm.geometry.interpolation import values_at
from gpjax_mm.geometry.volume import Affine, Grid
from gpjax_mm.geometry.warp import moved
from gpjax_mm.workflows.volume.scan import Scan

Image = Float[np.ndarray, "x y z"]

_SIDE, _TISSUE = 48, 0.1


def local_correlation(first: Image, second: Image, width: int = 5) -> Image:
    """In cubes of `width` voxels, for intensities whose range is about one."""

    def mean(values: Image) -> Image:
        return ndimage.uniform_filter(values, width, mode="nearest")

    a, b = mean(first), mean(second)
    variances = (np.abs(mean(first**2) - a**2) + 1e-4) * (np.abs(mean(second**2) - b**2) + 1e-4)
    return np.clip((mean(first * second) - a * b) / np.sqrt(variances), -1, 1)


def inner_correlations(
    fixed: Scan, moving: Scan, affine: Affine, shifts: np.ndarray | float = 0.0
) -> Float[np.ndarray, " n"]:
    """Local correlations within the fixed object, clear of its outline, which any pair shares.

    `shifts` are displacements on `comparison_grid`.
    """
    image, other = fixed.at(_SIDE), moving.around(fixed.grid, affine, _SIDE)
    indices = moved(np.linalg.solve(other.affine, affine), image.grid.coordinates() + shifts)
    correlations = local_correlation(image.values, values_at(other.values, indices, "linear"))
    known = fixed.knows(image.grid) & moving.knows(image.grid, affine)
    tissue = known & (np.abs(image.values) > _TISSUE)
    inside = np.asarray(ndimage.minimum_filter(tissue, 5, mode="constant"), bool)
    return correlations[inside if inside.sum() > 0.02 * tissue.sum() else tissue]


def comparison_grid(fixed: Scan) -> Grid:
    return fixed.grid.recut(_SIDE)
