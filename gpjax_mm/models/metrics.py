"""How good a prior a model is (thesis 3.1).

Examples are in correspondence with the model and in its pose: see `procrustes.align`. The distance
between two shapes is the area-weighted root mean square distance between corresponding vertices.
"""

import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from gpjax_mm.errors import InputError
from gpjax_mm.models.examples import Examples
from gpjax_mm.models.low_rank import LowRankGP
from gpjax_mm.models.memory import require_memory
from gpjax_mm.models.modes import weighted_gram, weighted_products


def specificity(
    model: LowRankGP, examples: Examples, key: PRNGKeyArray, samples: int = 1000
) -> float:
    """The mean distance from a random instance to its nearest example. Lower is better."""
    deviations = model.deviations(examples).reshape(-1, *model.mean.shape)
    if samples < 1:
        raise InputError(f"`samples` must be at least 1, got {samples}")
    require_memory(
        24 * samples * (model.rank + len(deviations)), f"{samples:,} samples", "draw fewer"
    )
    weights = model.reference.vertex_weights()
    draws = np.asarray(jax.random.normal(key, (samples, model.rank)), dtype=np.float64)
    # |Bc - d|², expanded so that no instance is ever built.
    squares = (
        np.sum(draws @ weighted_gram(model.basis, weights) * draws, axis=1, keepdims=True)
        - 2 * draws @ weighted_products(model.basis, weights, deviations).T
        + np.sum(deviations**2, axis=-1) @ weights
    )
    return float(np.sqrt(np.maximum(squares.min(axis=1), 0)).mean())


def reconstruction_errors(model: LowRankGP, examples: Examples) -> Float[np.ndarray, "*batch n"]:
    """How far each vertex of each example is from its place in the projection."""
    projections = model.values(model.coefficients(examples))
    return np.linalg.norm(projections - model.mean - model.deviations(examples), axis=-1)


def generalisation(model: LowRankGP, examples: Examples) -> float:
    """The mean distance from an unseen example to its projection. Lower is better."""
    squares = reconstruction_errors(model, examples) ** 2 @ model.reference.vertex_weights()
    return float(np.sqrt(squares).mean())


def compactness(model: LowRankGP) -> Float[np.ndarray, " modes"]:
    """The share of the model's variance in its first principal mode, its first two, and so on."""
    variances = model.mode_variances()
    return np.cumsum(variances) / variances.sum()
