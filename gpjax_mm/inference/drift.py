"""What many short chains from exact draws show: whether they drift, and how fast they forget."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float

from gpjax_mm.inference.metropolis import MHState
from gpjax_mm.inference.terms import Params, entries_of

# Chains must forget this share of some statistic, or a bias would have had no time to show.
_LEAST_TRAVEL = 0.05


class Run(NamedTuple):
    start: MHState
    end: MHState
    jumps: Float[Array, "steps size"]  # Mean squared distance from the start.


class Drift(NamedTuple):
    """The statistic that drifted most, and by how many standard errors."""

    statistic: str
    score: float
    threshold: float
    has_travelled: bool


class Mixing(NamedTuple):
    """Effective draws per 100 steps are rough, and over the entries that the proposal moves."""

    acceptance: float
    worst_ess: float
    median_ess: float


def drift_of(run: Run, pilot: Params, false_alarm: float) -> Drift:
    """`pilot` holds other exact draws, which standardise the statistics."""
    names, before = _statistics(run.start, pilot)
    change = _statistics(run.end, pilot)[1] - before
    # Under a right proposal a chain's two ends are exchangeable, so each change has a random sign.
    # Hoeffding's inequality then bounds this score's tail by 2 exp(-t² / 2), at any sample size.
    energy = np.sum(change**2, axis=0)
    scores = np.abs(change.sum(axis=0)) / np.sqrt(np.where(energy > 0, energy, 1))
    return Drift(
        names[np.argmax(scores)],
        float(scores.max()),
        float(np.sqrt(2 * np.log(2 * len(names) / false_alarm))),
        bool(np.any(energy / len(change) > 2 * _LEAST_TRAVEL * before.var(axis=0))),
    )


def mixing_of(run: Run, pilot: Params, entries: Bool[np.ndarray, " size"]) -> Mixing:
    """Fits a geometric decay to each entry's autocorrelation, at the last lag that is not noise."""
    acceptance = float(np.sum(run.end.accepted) / np.sum(run.end.proposed))
    if not entries.any():
        return Mixing(acceptance, 0.0, 0.0)
    variances = flattened(pilot).var(axis=0)
    correlations = 1 - np.asarray(run.jumps)[:, entries] / (2 * variances[entries])
    lags = np.maximum(np.logical_and.accumulate(correlations > 0.3).sum(axis=0), 1)
    decay = np.maximum(correlations[lags - 1, np.arange(len(lags))], 0) ** (1 / lags)
    rates = 100 * (1 - decay) / (1 + decay)
    return Mixing(acceptance, float(rates.min()), float(np.median(rates)))


def flattened(draws: Params) -> Float[np.ndarray, "chains size"]:
    return np.hstack([np.asarray(x, float).reshape(len(x), -1) for _, x in sorted(draws.items())])


def _statistics(states: MHState, pilot: Params) -> tuple[list[str], Float[np.ndarray, "chains n"]]:
    reference = flattened(pilot)
    scores = (flattened(states.params) - reference.mean(axis=0)) / reference.std(axis=0)
    example = {name: block[0] for name, block in sorted(pilot.items())}
    labels = [f"{name}[{index}]" for name, x in example.items() for index in range(x.size)]
    columns = {"log density": np.asarray(states.log_density, float)}
    for index, label in enumerate(labels):
        columns[f"mean of {label}"] = scores[:, index]
        columns[f"variance of {label}"] = scores[:, index] ** 2
        if index:
            product = scores[:, index - 1] * scores[:, index]
            columns[f"covariance of {labels[index - 1]} and {label}"] = product
    for name in example:  # In a large block, a bias may be too thinly spread for any one entry.
        block = scores[:, entries_of(example, [name])]
        columns[f"mean of {name}"] = block.sum(axis=1)
        columns[f"variance of {name}"] = np.sum(block**2, axis=1)
    return list(columns), np.column_stack(list(columns.values()))
