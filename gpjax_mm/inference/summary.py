"""What the states of chains say about their run."""

from dataclasses import dataclass

import jax
import numpy as np

from gpjax_mm.inference.metropolis import MHState
from gpjax_mm.inference.naming import numbered
from gpjax_mm.inference.proposals.base import ProposalLike, as_proposal
from gpjax_mm.inference.terms import Params


@dataclass(frozen=True)
class ChainSummary:
    """Counts after warm-up, by proposal and over all chains. `stuck` lists chains by index."""

    proposed: dict[str, int]
    acceptance: dict[str, float]
    invalid: dict[str, int]
    stuck: tuple[int, ...]
    best_params: Params
    best_log_density: float

    def __str__(self) -> str:
        width = max(map(len, ["proposal", *self.proposed]))
        lines = [f"{'proposal':<{width}}  proposed  accepted  NaN"]
        lines += [
            f"{name:<{width}}  {count:>8}  {self.acceptance[name]:>8.1%}  {self.invalid[name]:>3}"
            for name, count in self.proposed.items()
        ]
        lines.append(f"best log density {self.best_log_density:.6g}")
        if self.stuck:
            lines.append(f"STUCK: no move after warm-up in chain {', '.join(map(str, self.stuck))}")
        return "\n".join(lines)


def summarise(state: MHState, proposal: ProposalLike) -> ChainSummary:
    """For one chain, or a batch of chains of one posterior. An unused proposal's rate is NaN."""
    names = numbered(part.name for part in as_proposal(proposal).parts)
    if state.proposed.shape[-1] != len(names):
        raise ValueError(f"This state was not made with a proposal of the parts {names}.")
    state = jax.device_get(state._replace(rng_key=None))  # JAX would compile each sum and index.
    proposed, accepted, invalid = (
        np.reshape(counts, (-1, len(names)))
        for counts in (state.proposed, state.accepted, state.invalid)
    )
    tries = proposed.sum(axis=0)
    densities = np.nan_to_num(state.best_log_density, nan=-np.inf, neginf=-np.inf)
    best = np.unravel_index(np.argmax(densities), densities.shape)

    def by_name(values: np.ndarray) -> dict:
        return dict(zip(names, values.tolist(), strict=True))

    return ChainSummary(
        by_name(tries),
        by_name(accepted.sum(axis=0) / np.where(tries > 0, tries, np.nan)),
        by_name(invalid.sum(axis=0)),
        tuple(np.flatnonzero(proposed.any(axis=1) & ~accepted.any(axis=1)).tolist()),
        jax.device_put({name: value[best] for name, value in state.best_params.items()}),
        float(densities[best]),
    )
