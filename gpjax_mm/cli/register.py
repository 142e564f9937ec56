"""`gpjax-mm register`."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from gpjax_mm.cli.batch import follow
from gpjax_mm.cli.terminal import note
from gpjax_mm.report.volume_page import COLUMNS, volume_page
from gpjax_mm.workflows.compilation import enable_compilation_cache
from gpjax_mm.workflows.volume.files import RegisterRequest, plan, register_jobs


def run(options: Namespace) -> int:
    given = {field.name: getattr(options, field.name) for field in fields(RegisterRequest)}
    return register_and_print(RegisterRequest(**given), reports=not options.no_report)


def register_and_print(request: RegisterRequest, *, reports: bool) -> int:
    enable_compilation_cache()
    jobs, page = plan(request, note), volume_page if reports else None
    return follow(
        jobs,
        lambda progress: register_jobs(request, jobs, page, note, progress),
        request.output,
        _describe,
        COLUMNS,
    )


def _describe(summary: dict[str, Any]) -> list[str]:
    method = " (Laplace approximation)" if summary["method"] == "laplace" else ""
    return [
        f"local correlation {summary['agreement']:.2f}",
        f"median sd {summary['median_sd']:.2g} mm{method}",
    ]
