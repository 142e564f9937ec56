"""The geometry of small charts. templates/chart.html draws them as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Real

from gpjax_mm.report.numbers import round_ticks


@dataclass(frozen=True)
class Series:
    """Points drawn in one CSS style. Those that are not finite are left out."""

    x: Real[np.ndarray, " n"]
    y: Real[np.ndarray, " n"]
    style: str
    mark: Literal["line", "dots"] = "line"


@dataclass(frozen=True)
class Chart:
    """Positions are percentages of the plot from its top left, so that it fits any width."""

    title: str
    x_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    paths: list[tuple[str, str]]
    limit: tuple[float, str] | None


def chart(
    title: str,
    x_label: str,
    series: Sequence[Series],
    *,
    y_includes: Sequence[float] = (),
    limit: float | None = None,
) -> Chart:
    """A chart over a count, such as draws or modes, with an optional limit drawn across it."""
    last = max(1, *(int(one.x.max(initial=0)) for one in series))
    ys = np.concatenate([*(one.y for one in series), y_includes, [] if limit is None else [limit]])
    ys = ys[np.isfinite(ys)]
    y_ticks = round_ticks(ys.min(), ys.max()) if ys.size else round_ticks(0, 1)
    x_ticks = round_ticks(0, last, whole=True)

    def across(x: Real[np.ndarray, " n"] | float) -> Real[np.ndarray, "..."]:
        return np.round(np.interp(x, (0, last), (0, 100)), 2)

    def down(y: Real[np.ndarray, " n"] | float) -> Real[np.ndarray, "..."]:
        return np.round(np.interp(y, (min(y_ticks), max(y_ticks)), (100, 0)), 1)

    def path(one: Series) -> str:
        finite = np.isfinite(one.y)
        points = zip(across(one.x[finite]).tolist(), down(one.y[finite]).tolist(), strict=True)
        # A segment of no length has round caps, which stay round when the plot is stretched.
        joint = "h0M" if one.mark == "dots" else " "
        return f"M{joint.join(f'{x},{y}' for x, y in points)}h0" if finite.any() else ""

    return Chart(
        title,
        x_label,
        x_ticks=[(float(across(x)), label) for x, label in x_ticks.items() if x <= last],
        y_ticks=[(float(down(y)), label) for y, label in y_ticks.items()],
        paths=[(f"{one.mark} {one.style}", path(one)) for one in series],
        limit=None if limit is None else (float(down(limit)), f"limit {limit:g}"),
    )
