"""`gpjax-mm fit`."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from gpjax_mm.cli.batch import follow
from gpjax_mm.cli.terminal import note
from gpjax_mm.report.fit_page import COLUMNS, fit_page
from gpjax_mm.workflows.compilation import enable_compilation_cache
from gpjax_mm.workflows.surface.files import FitRequest, fit_jobs, plan


def run(options: Namespace) -> int:
    request = FitRequest(
        **{field.name: getattr(options, field.name) for field in fields(FitRequest)}
    )
    return fit_and_print(request, reports=not options.no_report)


def fit_and_print(request: FitRequest, *, reports: bool) -> int:
    enable_compilation_cache()
    jobs, page = plan(request, note), fit_page if reports else None
    return follow(
        jobs,
        lambda progress: fit_jobs(request, jobs, page, note, progress),
        request.output,
        _describe,
        COLUMNS,
    )


def _describe(summary: dict[str, Any]) -> list[str]:
    parts = [f"mean distance {summary['mean_distance']:.3g}", *["mirrored"] * summary["mirrored"]]
    return [*parts, f"{summary['observed']:.0%} observed"] if summary["partial"] else parts
