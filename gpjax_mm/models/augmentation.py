"""Two ways to give a learned model more freedom (thesis 3.2)."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gpjax_mm.kernels import KernelLike, Mask, VertexField, localised
from gpjax_mm.models.approximation import low_rank_model
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.models.memory import require_basis_memory
from gpjax_mm.models.regions import region_weights


def augment(
    model: LowRankGP,
    kernel: KernelLike,
    *,
    region: ArrayLike | None = None,
    tolerance: float = 0.01,
    added_rank: int | None = None,
) -> LowRankGP:
    """The model with a kernel's covariance added, everywhere or in a region.

    `region` is a mask, vertex indices or a weight for each vertex, such as `fading_weights`. Only
    the kernel is approximated, to `tolerance` or by `added_rank` modes, so nothing learned is lost.
    """
    reference = model.reference
    if region is not None:
        weights = region_weights(region, len(reference.vertices))
        kernel = Mask(VertexField(reference.vertices, weights)) * kernel
    added = low_rank_model(reference, kernel, tolerance=tolerance, rank=added_rank, mean=model.mean)
    require_basis_memory(len(model.mean), model.dim, 2 * (model.rank + added.rank))
    return replace(model, basis=np.concatenate([model.basis, added.basis], axis=-1)).truncate()


def localise(
    model: LowRankGP,
    radius: float,
    *,
    tolerance: float = 0.01,
    rank: int | None = None,
    max_rank: int | None = None,
) -> LowRankGP:
    """The model without its correlations beyond `radius`, approximated as in `low_rank_model`."""
    local = low_rank_model(
        model.reference,
        localised(model.kernel(), radius),
        tolerance=tolerance,
        rank=rank,
        max_rank=max_rank,
        mean=model.mean,
    )
    return replace(model, basis=local.basis)
