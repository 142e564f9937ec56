"""The density of probabilistic PCA (thesis eq. 2.26), without a matrix of all the values."""

import numpy as np
from jaxtyping import Float

from gpjax_mm.models.modes import spectrum, weighted_products


def noisy_log_density(
    basis: Float[np.ndarray, "n dim rank"],
    noise_variance: float,
    deviations: Float[np.ndarray, "*batch n dim"],
) -> Float[np.ndarray, "*batch"]:
    """Of N(0, basis basisᵀ + noise_variance I), by Woodbury's identity."""
    count, dim, _ = basis.shape
    precisions = np.full(count, 1 / noise_variance)
    gains, rotation = spectrum(basis, precisions)
    evidence = weighted_products(basis, precisions, deviations) @ rotation
    squares = np.sum(deviations**2, axis=(-2, -1)) / noise_variance
    squares -= evidence**2 @ (1 / (1 + gains))
    log_volume = count * dim * np.log(2 * np.pi * noise_variance)
    return -(squares + log_volume + np.log1p(gains).sum()) / 2
