"""Gaussian-process regression in a model's coefficients (thesis 2.1.6)."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks

# Exact observations get this share of the prior's variance as noise, which keeps them solvable.
_NOISE_FLOOR = 1e-12


class CoefficientPosterior(NamedTuple):
    """A normal distribution with covariance root @ root.T."""

    mean: Float[np.ndarray, " rank"]
    root: Float[np.ndarray, "rank rank"]


def regress(
    basis: Float[np.ndarray, "q dim rank"],
    residuals: Float[np.ndarray, "q dim"],
    noise: Float[np.ndarray, "q dim dim"],
) -> CoefficientPosterior:
    """Standard normal coefficients, given residuals = basis @ coefficients + noise."""
    count, dim, rank = basis.shape
    basis = basis.astype(np.float64)
    variances, axes = np.linalg.eigh(noise)
    floor = _NOISE_FLOOR * np.sum(basis**2, axis=(1, 2)).max(initial=0) or 1.0
    whitening = axes.mT / np.sqrt(np.maximum(variances, floor))[..., None]
    design = (whitening @ basis).reshape(count * dim, rank)
    left, gains, right = np.linalg.svd(design, full_matrices=False)
    evidence = (whitening @ residuals[..., None]).ravel() @ left
    shrinkage = 1 - 1 / np.sqrt(1 + gains**2)
    return CoefficientPosterior(
        (evidence * gains / (1 + gains**2)) @ right, np.eye(rank) - right.T * shrinkage @ right
    )


def observations(
    observed: Landmarks | ArrayLike,
    shape: tuple[int, ...],
    sd: ArrayLike | None,
    covariance: ArrayLike | None,
) -> tuple[Float[np.ndarray, "q dim"], Float[np.ndarray, "q dim dim"]]:
    """The observed values, which must have this shape, and the covariances of their noise."""
    values = observed.points if isinstance(observed, Landmarks) else np.asarray(observed, float)
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(
            f"observations must be finite and of shape {shape}, got shape {values.shape}"
        )
    unstated = np.zeros((*shape, shape[-1]))
    stated = observed.covariances if isinstance(observed, Landmarks) else unstated
    return values, _noise_covariances(stated, sd, covariance)


def _noise_covariances(
    stated: Float[np.ndarray, "q dim dim"], sd: ArrayLike | None, covariance: ArrayLike | None
) -> Float[np.ndarray, "q dim dim"]:
    """The stated covariances, with `sd` or `covariance` for those that are all zero."""
    count, dim, _ = stated.shape
    unstated = ~stated.any(axis=(1, 2), keepdims=True)
    if sd is not None and covariance is not None:
        raise InputError("give the noise as `sd` or as `covariance`, not both")
    if sd is not None:
        sds = np.asarray(sd, dtype=np.float64)
        if sds.shape not in {(), (count,)} or not np.all(np.isfinite(sds) & (sds >= 0)):
            raise InputError(f"`sd` is one number, or one for each of {count} points, zero or more")
        covariance = sds[..., None, None] ** 2 * np.eye(dim)
    if covariance is not None:
        covariance = np.asarray(covariance, dtype=np.float64)
        if covariance.shape not in {(dim, dim), stated.shape}:
            raise InputError(
                f"`covariance` has shape {(dim, dim)} or {stated.shape}, not {covariance.shape}"
            )
        stated = np.where(unstated, covariance, stated)
    elif unstated.any():
        raise InputError("the observations state no uncertainty: give `sd` or `covariance`")
    slack = 1e-6 * np.abs(stated).max(axis=(1, 2))
    valid = np.abs(stated - stated.mT).max(axis=(1, 2)) <= slack
    valid &= np.linalg.eigvalsh(np.nan_to_num(stated))[:, 0] >= -slack
    if not valid.all():
        raise InputError(
            f"the noise of observation {np.argmin(valid)} is not symmetric positive semi-definite"
        )
    return stated
