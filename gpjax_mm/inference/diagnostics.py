"""Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021), as ArviZ reports them.

They differ on purpose for a stuck chain. Where one never moved, R-hat is infinite and the ESS
zero, and the ESS of chains that seldom moved is bounded by their number of moves.
"""

import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike
from scipy.special import ndtri

MIN_DRAWS = 4


def rhat(draws: Float[np.ndarray | Array, "chain draw *shape"]) -> Float[np.ndarray, "*shape"]:
    """The larger of the R-hats of location and of spread; NaN with under four draws a chain."""
    series, shape = _series(draws)
    if series.shape[-1] < MIN_DRAWS:
        return np.full(shape, np.nan)
    halves = _halves(series)
    folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
    location, spread = (_variance_ratio(_normal_scores(values)) for values in (halves, folded))
    return _unless_broken(series, np.sqrt(np.fmax(location, spread)), np.inf).reshape(shape)


def ess(draws: Float[np.ndarray | Array, "chain draw *shape"]) -> Float[np.ndarray, "*shape"]:
    """The effective sample size over all chains; NaN with under four draws a chain."""
    series, shape = _series(draws)
    if series.shape[-1] < MIN_DRAWS:
        return np.full(shape, np.nan)
    scores = _normal_scores(_halves(series))
    _, chains, length = scores.shape
    spectrum = np.fft.rfft(scores - scores.mean(axis=2, keepdims=True), 2 * length)
    covariance = np.fft.irfft(np.mean(np.abs(spectrum) ** 2, axis=1))[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    pooled = covariance[:, :1] + scores.mean(axis=2).var(axis=1, ddof=1, keepdims=True)
    correlation = 1 - (within - covariance) / np.where(pooled > 0, pooled, 1)
    correlation[:, 0] = 1

    # Geyer: add pairs of lags while they are positive, never letting them grow.
    count = max((length - 1) // 2, 1)
    even = correlation[:, : 2 * count : 2]
    pairs = even + correlation[:, 1 : 2 * count : 2]
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    kept[:, -1] = False
    first_dropped = np.take_along_axis(even, kept.sum(axis=1, keepdims=True), axis=1)[:, 0]
    time = 2 * np.sum(np.minimum.accumulate(pairs, axis=1) * kept, axis=1) - 1
    total = chains * length
    # Without this bound, a constant with one outlier would pass for white noise.
    visited = np.minimum(np.sum(np.diff(series) != 0, axis=(1, 2)) + series.shape[1], total)
    time = np.maximum(time + np.maximum(first_dropped, 0), total / visited / np.log10(total))
    return _unless_broken(series, total / time, if_stuck=0).reshape(shape)


def _series(draws: ArrayLike) -> tuple[Float[np.ndarray, "size chain draw"], tuple[int, ...]]:
    draws = np.asarray(draws, dtype=np.float64)
    return draws.reshape(*draws.shape[:2], -1).transpose(2, 0, 1), draws.shape[2:]


def _unless_broken(
    series: Float[np.ndarray, "size chain draw"], values: np.ndarray, if_stuck: float
) -> Float[np.ndarray, " size"]:
    stuck = np.any(np.ptp(series, axis=2) == 0, axis=1)
    return np.select([np.isnan(series).any(axis=(1, 2)), stuck], [np.nan, if_stuck], values)


def _halves(series: np.ndarray) -> np.ndarray:
    half = series.shape[2] // 2
    return np.concatenate([series[..., :half], series[..., -half:]], axis=1)


def _normal_scores(series: np.ndarray) -> np.ndarray:
    """Normal quantiles of the ranks. Rejections repeat values, and ties share their mean rank."""
    flat = series.reshape(len(series), -1)
    count = flat.shape[1]
    order = np.argsort(flat, axis=1)
    changes = np.diff(np.take_along_axis(flat, order, axis=1), axis=1) != 0
    first, last = np.zeros_like(order), np.full_like(order, count - 1)
    first[:, 1:] = np.where(changes, np.arange(1, count), 0)
    last[:, :-1] = np.where(changes, np.arange(count - 1), count - 1)
    twice_rank = np.maximum.accumulate(first, 1) + np.minimum.accumulate(last[:, ::-1], 1)[:, ::-1]
    quantiles = ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))
    scores = np.empty_like(flat, order="C")
    np.put_along_axis(scores, order, quantiles[twice_rank], axis=1)
    return scores.reshape(series.shape)


def _variance_ratio(series: np.ndarray) -> np.ndarray:
    length = series.shape[2]
    within = series.var(axis=2, ddof=1).mean(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (length - 1) / length + series.mean(axis=2).var(axis=1, ddof=1) / within
