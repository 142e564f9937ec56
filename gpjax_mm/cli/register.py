"""`gpjax-mm register`."""

from argparse import Namespace
from typing import Any

from gpjax_mm.cli.batch import View, follow
from gpjax_mm.cli.options import request_from
from gpjax_mm.cli.terminal import note
from gpjax_mm.report.volume_page import COLUMNS, volume_page
from gpjax_mm.workflows.volume.files import RegisterRequest, volume_batch


def run(options: Namespace) -> int:
    batch = volume_batch(request_from(options, RegisterRequest), note)
    return follow(batch, View(volume_page, COLUMNS, _describe), reports=not options.no_report)


def _describe(summary: dict[str, Any]) -> list[str]:
    method = " (Laplace approximation)" if summary["method"] == "laplace" else ""
    return [
        f"local correlation {summary['agreement']:.2f}",
        f"median sd {summary['median_sd']:.2g} mm{method}",
    ]
