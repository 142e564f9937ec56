"""Free-form deformation: the `BSpline` kernel, exactly, with its control points as coefficients."""

import itertools

import numpy as np
from jaxtyping import Float

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.kernels import BSpline
from gpjax_mm.kernels.splines import cubic_bspline
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.models.memory import require_basis_memory
from gpjax_mm.models.modes import repeat_by_axis


def control_points(reference: Mesh, kernel: BSpline) -> Float[np.ndarray, "c 3"]:
    """The points of the kernel's lattice that move some vertex."""
    origin, spacing = np.asarray(kernel.origin), float(kernel.spacing)
    cells = np.unique(np.floor((reference.vertices - origin) / spacing), axis=0)
    # Every cell has a control point of its own, so this refuses a slip of units early.
    require_basis_memory(len(reference.vertices), 3, 3 * len(cells))
    support = np.array(list(itertools.product(range(-1, 3), repeat=3)))
    return np.unique((cells[:, None] + support).reshape(-1, 3), axis=0) * spacing + origin


def free_form_model(
    reference: Mesh, kernel: BSpline, *, landmarks: Landmarks | None = None
) -> LowRankGP:
    """The model in which coefficient 3j + a moves control point j along axis a by the amplitude.

    `low_rank_model` gives nearly the same prior from the same kernel with fewer modes.
    """
    controls = control_points(reference, kernel)
    require_basis_memory(len(reference.vertices), 3, 3 * len(controls))
    functions = np.full((len(reference.vertices), len(controls)), kernel.amplitude, np.float32)
    for coordinates, positions in zip(reference.vertices.T, controls.T, strict=True):
        knots, knot_of = np.unique(positions, return_inverse=True)
        splines = cubic_bspline((coordinates[:, None] - knots) / float(kernel.spacing))
        functions *= splines.astype(np.float32)[:, knot_of]
    return LowRankGP(reference, reference.vertices, repeat_by_axis(functions, 3), landmarks)
