"""A test of whether a proposal's log ratio is right, and a measure of how well it mixes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from gpjax_mm.inference.laplace import Laplace
from gpjax_mm.inference.metropolis import MHState, mh_init, mh_step
from gpjax_mm.inference.proposals.base import ProposalLike, as_proposal
from gpjax_mm.inference.proposals.data_driven import Distribution
from gpjax_mm.inference.proposals.icp import ICP
from gpjax_mm.inference.proposals.langevin import langevin
from gpjax_mm.inference.proposals.random_walk import random_walk
from gpjax_mm.inference.summary import ChainSummary, summarise
from gpjax_mm.inference.terms import Params, as_params, entries_of

# Chains must forget this share of some statistic, or a bias would have had no time to show.
_LEAST_TRAVEL = 0.05


class Mixing(NamedTuple):
    """Effective draws per 100 steps are rough, and over the entries that the proposal moves."""

    acceptance: float
    worst_ess: float
    median_ess: float


@dataclass(frozen=True)
class ProposalCheck:
    """True if the proposal passed. `score` is the drift of `statistic`, in standard errors."""

    name: str
    verdict: Literal["invariant", "biased", "inconclusive"]
    statistic: str
    score: float
    threshold: float
    unmoved: tuple[str, ...]
    summary: ChainSummary
    mixing: dict[str, Mixing]

    def __bool__(self) -> bool:
        return self.verdict == "invariant"

    def __repr__(self) -> str:
        drift = f"{self.score:.1f} standard errors; the limit is {self.threshold:.1f}"
        lines = [
            {
                "invariant": f"PASSED: {self.name} leaves the density invariant.\n"
                f"The largest drift is {drift}.",
                "biased": f"FAILED: {self.name} changes the density.\n"
                f"The {self.statistic} drifts by {drift}.\n"
                "The log ratio must be log q(back) - log q(forth), with any Jacobian.",
                "inconclusive": f"INCONCLUSIVE: {self.name} hardly moves, so a bias cannot show.\n"
                "Raise `steps`, or give a density on the scale of its moves.",
            }[self.verdict]
        ]
        if self.unmoved:
            lines.append(f"It never moved: {', '.join(self.unmoved)}.")
        for part, count in self.summary.invalid.items():
            if count:
                lines.append(f"{part} gave NaN in {count} of {self.summary.proposed[part]} tries.")
            if not self.summary.acceptance[part] > 0:
                lines.append(f"{part} was never accepted, so it is untested.")
        width = max(map(len, self.mixing))
        lines += ["", f"{'':<{width}}  accepted  ESS per 100 steps: worst  median"]
        lines += [
            f"{name:<{width}}  {acceptance:>8.0%}  {worst:>24.1f}  {median:>6.1f}"
            for name, (acceptance, worst, median) in self.mixing.items()
        ]
        return "\n".join(lines)


class _Run(NamedTuple):
    start: MHState
    end: MHState
    jumps: Float[Array, "steps size"]  # Mean squared distance from the start.


def check_proposal(
    proposal: ProposalLike,
    density: Distribution | Mapping[str, ArrayLike],
    *,
    chains: int = 4096,
    steps: int = 32,
    false_alarm: float = 1e-3,
    compare: bool = True,
    seed: int = 0,
) -> ProposalCheck:
    """Run many short chains from exact draws of `density`, and see whether they drift off it.

    `density` has `sample` and `log_prob` over parameters, as a `Laplace` has. Given example
    parameters instead, the check takes a correlated normal of about unit width near them.
    A right proposal is called biased with a probability of at most `false_alarm`. `compare` also
    runs the built-in proposals, which needs a gradient of `log_prob`.
    """
    if chains < 100 or steps < 1 or not 0 < false_alarm < 1:
        raise ValueError("The check needs chains >= 100, steps >= 1 and 0 < false_alarm < 1.")
    known = _normal_near(as_params(density)) if isinstance(density, Mapping) else density
    pilot_key, key = jr.split(jr.key(seed))
    pilot, starts = (jax.device_get(_draws(known, each, chains)) for each in (pilot_key, key))

    def run(proposal: ProposalLike) -> _Run:
        untuned = np.zeros(len(as_proposal(proposal).parts), np.float32)
        # Tuning on other draws keeps the kernel independent of the chains that test it.
        tuned = _run(known, proposal, pilot_key, pilot, steps, np.array(steps), untuned).end
        log_scales = np.median(tuned.log_scales, axis=0).astype(np.float32)
        return jax.device_get(_run(known, proposal, key, starts, steps, np.array(0), log_scales))

    result = run(proposal)
    names, before = _statistics(result.start, pilot)
    change = _statistics(result.end, pilot)[1] - before
    # Under a right proposal a chain's two ends are exchangeable, so each change has a random sign.
    # Hoeffding's inequality then bounds this score's tail by 2 exp(-t² / 2), at any sample size.
    energy = np.sum(change**2, axis=0)
    scores = np.abs(change.sum(axis=0)) / np.sqrt(np.where(energy > 0, energy, 1))
    threshold = np.sqrt(2 * np.log(2 * len(names) / false_alarm))
    travelled = np.any(energy / chains > 2 * _LEAST_TRAVEL * before.var(axis=0))
    verdict = "biased" if scores.max() > threshold else "invariant" if travelled else "inconclusive"

    example = {name: block[0] for name, block in pilot.items()}
    moved, variances = np.asarray(result.jumps).sum(axis=0) > 0, _flat(pilot).var(axis=0)
    parts = [part.name for part in as_proposal(proposal).parts]
    name = " + ".join(parts)
    mixing = {name: _mixing(result, variances, moved)}
    if compare and moved.any():
        for label, other in _built_in(known, pilot, example).items():
            mixing[f"built-in {label}"] = _mixing(run(other), variances, moved)
    return ProposalCheck(
        name,
        verdict,
        names[np.argmax(scores)],
        float(scores.max()),
        float(threshold),
        tuple(block for block in example if not moved[entries_of(example, [block])].any()),
        summarise(result.end, proposal),
        mixing,
    )


def _normal_near(example: Params) -> Laplace:
    """Off centre, uneven and correlated, so that no wrong proposal keeps it by symmetry."""
    flat, unravel = ravel_pytree(example)
    rng, index = np.random.default_rng(0), np.arange(flat.size)
    sds = rng.uniform(0.7, 1.2, flat.size)
    covariance = np.outer(sds, sds) * 0.4 ** np.abs(index[:, None] - index)
    mean = flat + rng.uniform(0.5, 1.0, flat.size)
    return Laplace(unravel(mean), jnp.asarray(np.linalg.inv(covariance)))


def _built_in(known: Distribution, draws: Params, example: Params) -> dict[str, ProposalLike]:
    flat = _flat(draws)
    covariance = np.atleast_2d(np.cov(flat.T))
    mean = ravel_pytree(example)[1](jnp.asarray(flat.mean(axis=0)))
    metric = Laplace(mean, jnp.asarray(np.linalg.pinv(covariance, hermitian=True)))
    density = jax.tree_util.Partial(_log_prob, known)
    return {
        "random_walk": random_walk({name: block.std(axis=0) for name, block in draws.items()}),
        "langevin": langevin(density, metric),
        "icp": ICP(density, metric),
    }


def _log_prob(known: Distribution, params: Params) -> Array:
    return jnp.asarray(known.log_prob(params))


@eqx.filter_jit
def _draws(known: Distribution, key: PRNGKeyArray, count: int) -> Params:
    return jax.vmap(lambda key: as_params(known.sample(key)))(jr.split(jr.fold_in(key, 0), count))


@eqx.filter_jit
def _run(
    known: Distribution,
    proposal: ProposalLike,
    key: PRNGKeyArray,
    starts: Params,
    steps: int,
    num_warmup: ArrayLike,
    log_scales: Float[ArrayLike, " parts"],
) -> _Run:
    density = jax.tree_util.Partial(_log_prob, known)
    flatten = jax.vmap(lambda params: ravel_pytree(params)[0])
    origin = flatten(starts)

    def begin(key: PRNGKeyArray, params: Params) -> MHState:
        state = mh_init(density, proposal, key, params, num_warmup)
        return state._replace(log_scales=jnp.asarray(log_scales, float))

    def advance(states: MHState, _: None) -> tuple[MHState, Array]:
        states = jax.vmap(lambda state: mh_step(density, proposal, state))(states)
        return states, jnp.mean((flatten(states.params) - origin) ** 2, axis=0)

    start = jax.vmap(begin)(jr.split(jr.fold_in(key, 1), len(origin)), starts)
    return _Run(start, *jax.lax.scan(advance, start, length=steps))


def _flat(draws: Params) -> Float[np.ndarray, "chains size"]:
    return np.hstack([np.asarray(x, float).reshape(len(x), -1) for _, x in sorted(draws.items())])


def _statistics(states: MHState, pilot: Params) -> tuple[list[str], Float[np.ndarray, "chains n"]]:
    reference = _flat(pilot)
    scores = (_flat(states.params) - reference.mean(axis=0)) / reference.std(axis=0)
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


def _mixing(run: _Run, variances: Float[np.ndarray, " size"], entries: np.ndarray) -> Mixing:
    """Fits a geometric decay to each entry's autocorrelation, at the last lag that is not noise."""
    acceptance = float(np.sum(run.end.accepted) / np.sum(run.end.proposed))
    if not entries.any():
        return Mixing(acceptance, 0.0, 0.0)
    correlations = 1 - np.asarray(run.jumps)[:, entries] / (2 * variances[entries])
    lags = np.maximum(np.logical_and.accumulate(correlations > 0.3).sum(axis=0), 1)
    decay = np.maximum(correlations[lags - 1, np.arange(len(lags))], 0) ** (1 / lags)
    rates = 100 * (1 - decay) / (1 + decay)
    return Mixing(acceptance, float(rates.min()), float(np.median(rates)))
