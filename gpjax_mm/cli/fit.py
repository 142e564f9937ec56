"""`gpjax-mm fit`."""

from argparse import Namespace
from typing import Any

from gpjax_mm.cli.batch import View, follow
from gpjax_mm.cli.options import request_from
from gpjax_mm.cli.terminal import note
from gpjax_mm.report.fit_page import COLUMNS, fit_page
from gpjax_mm.workflows.surface.files import FitRequest, surface_batch


def run(options: Namespace) -> int:
    batch = surface_batch(request_from(options, FitRequest), note)
    return follow(batch, View(fit_page, COLUMNS, _describe), reports=not options.no_report)


def _describe(summary: dict[str, Any]) -> list[str]:
    parts = [f"mean distance {summary['mean_distance']:.3g}", *["mirrored"] * summary["mirrored"]]
    return [*parts, f"{summary['observed']:.0%} observed"] if summary["partial"] else parts
