"""The section on convergence, for draws of any blocks. templates/chains.html lays it out."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from gpjax_mm.report.charts import Chart, Series, chart
from gpjax_mm.workflows.results import ESS_LIMIT, RHAT_LIMIT, Draws

MAX_TRACE_POINTS = 500
# One stuck coefficient must not squeeze the limit and all the others onto the axis.
RHAT_CEILING = 2.0


@dataclass(frozen=True)
class BlockRow:
    name: str
    size: int
    rhat_max: float
    ess_min: float
    failing: int


@dataclass(frozen=True)
class ChainSection:
    chains: int
    length: int
    traces: list[Chart]
    diagnostics: list[Chart]
    rows: list[BlockRow]


def chain_section(draws: Draws) -> ChainSection | None:
    """None for a Laplace approximation, whose draws are independent by construction."""
    if draws.method == "laplace":
        return None
    chains, length, _ = next(iter(draws.blocks.values())).shape
    rhat, ess = _per_block(draws, draws.rhat), _per_block(draws, draws.ess)
    traces = _traces(draws, {name: _badness(rhat[name], ess[name]) for name in rhat})
    if draws.rhat is None and draws.ess is None:
        return ChainSection(chains, length, traces, [], [])
    rows = [_block_row(name, rhat[name], ess[name]) for name in rhat]
    all_rhat, all_ess = np.concatenate([*rhat.values()]), np.concatenate([*ess.values()])
    diagnostics = [
        _diagnostic_chart(
            "R-hat: lower is better",
            np.fmin(all_rhat, RHAT_CEILING),
            _agrees(all_rhat),
            origin=1,
            limit=RHAT_LIMIT,
        ),
        _diagnostic_chart(
            "Effective sample size: higher is better",
            np.where(np.isfinite(all_ess), all_ess, 0),
            _suffices(all_ess),
            origin=0,
            limit=ESS_LIMIT,
        ),
    ]
    return ChainSection(chains, length, traces, diagnostics, rows)


def _per_block(
    draws: Draws, diagnostic: dict[str, Float[np.ndarray, " size"]] | None
) -> dict[str, Float[np.ndarray, " size"]]:
    """The diagnostic in the order of the blocks, NaN where it is missing."""
    return {
        name: np.asarray((diagnostic or {}).get(name, np.full(block.shape[-1], np.nan)), float)
        for name, block in draws.blocks.items()
        if block.size
    }


def _agrees(rhat: Float[np.ndarray, " size"]) -> Bool[np.ndarray, " size"]:
    return rhat < RHAT_LIMIT


def _suffices(ess: Float[np.ndarray, " size"]) -> Bool[np.ndarray, " size"]:
    return np.isfinite(ess) & (ess >= ESS_LIMIT)


def _badness(
    rhat: Float[np.ndarray, " size"], ess: Float[np.ndarray, " size"]
) -> Float[np.ndarray, " size"]:
    """The worse of the two diagnostics, each scaled to be one at its limit."""
    worse = np.maximum((rhat - 1) / (RHAT_LIMIT - 1), ESS_LIMIT / np.maximum(ess, 1))
    return np.where(np.isnan(worse), np.inf, worse)


def _block_row(
    name: str, rhat: Float[np.ndarray, " size"], ess: Float[np.ndarray, " size"]
) -> BlockRow:
    failing = int(np.sum(~(_agrees(rhat) & _suffices(ess))))
    return BlockRow(name, len(rhat), float(rhat.max()), float(ess.min()), failing)


def _traces(draws: Draws, badness: dict[str, Float[np.ndarray, " size"]]) -> list[Chart]:
    """The log density, the worst coefficient of all, and one coefficient of every block."""
    notes: dict[tuple[str, int], str] = {}
    if draws.rhat is not None or draws.ess is not None:
        worst = max(badness, key=lambda name: badness[name].max())
        notes[worst, int(badness[worst].argmax())] = ", the worst mixing"
    for name, values in badness.items():
        if name == "shape":
            notes.setdefault((name, 0), ", the leading mode")
        else:
            notes.setdefault((name, int(values.argmax())), "")
    density = [] if draws.log_density is None else [_trace("Log density", draws.log_density)]
    return density + [
        _trace(f"{name}[{index}]{note}", draws.blocks[name][:, :, index])
        for (name, index), note in notes.items()
    ]


def _trace(title: str, values: Float[np.ndarray, "chain draw"]) -> Chart:
    length = values.shape[1]
    shown = np.arange(0, length, math.ceil(length / MAX_TRACE_POINTS))
    series = [
        Series(shown + 1, chain[shown], f"chain-{number % 4}")
        for number, chain in enumerate(np.asarray(values, float))
    ]
    return chart(title, "draw", series)


def _diagnostic_chart(
    title: str,
    values: Float[np.ndarray, " all"],
    passes: Bool[np.ndarray, " all"],
    *,
    origin: float,
    limit: float,
) -> Chart:
    series = [
        Series(np.flatnonzero(chosen), values[chosen], style, "dots")
        for chosen, style in ((passes, "passing"), (~passes, "failing"))
    ]
    return chart(title, "coefficient", series, y_includes=[origin], limit=limit)
