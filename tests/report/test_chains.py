from dataclasses import replace

import numpy as np

from gpjax_mm.report.chains import chain_section
from tests.report.examples import chain_draws


def dots(chart, style):
    """Where the dots of one style lie, in percent from the top left."""
    path = dict(chart.paths)[f"dots {style}"]
    return [tuple(map(float, dot.removesuffix("h0").split(","))) for dot in path.split("M")[1:]]


def test_traces_cover_the_density_the_worst_coefficient_and_every_block():
    draws = chain_draws()
    draws.ess["shape"][7], draws.rhat["rotation"][2] = 20, 1.04
    traces = chain_section(draws).traces
    assert [trace.title for trace in traces] == [
        "Log density",
        "shape[7], the worst mixing",
        "shape[0], the leading mode",
        "rotation[2]",
        "translation[0]",
    ]
    assert {len(trace.paths) for trace in traces} == {4}


def test_every_coefficient_lies_on_its_side_of_the_limit_even_when_stuck():
    draws = chain_draws()
    draws.rhat["shape"][[3, 4, 5]] = np.nan, np.inf, 1.3
    draws.ess["shape"][[3, 4, 5]] = np.nan, np.inf, 150
    section = chain_section(draws)
    for chart, worse in zip(section.diagnostics, (np.less, np.greater), strict=True):
        limit, _ = chart.limit
        assert [worse(y, limit) for _, y in dots(chart, "failing")] == [True] * 3
        assert [worse(y, limit) for _, y in dots(chart, "passing")] == [False] * 15
    assert [row.failing for row in section.rows] == [3, 0, 0]


def test_a_long_chain_is_thinned_and_needs_no_diagnostics():
    blocks = {"light": np.zeros((2, 100_000, 1))}
    draws = replace(chain_draws(), blocks=blocks, log_density=None, rhat=None, ess=None)
    section = chain_section(draws)
    assert [trace.title for trace in section.traces] == ["light[0]"]
    assert section.traces[0].paths[0][1].count(",") == 500
    assert section.diagnostics == []
