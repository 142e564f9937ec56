"""`gpjax-mm fit-image`."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from gpjax_mm.cli.batch import follow
from gpjax_mm.cli.terminal import note
from gpjax_mm.report.photo_page import COLUMNS, photo_page
from gpjax_mm.workflows.compilation import enable_compilation_cache
from gpjax_mm.workflows.photo.files import PhotoRequest, fit_jobs, plan


def run(options: Namespace) -> int:
    given = {field.name: getattr(options, field.name) for field in fields(PhotoRequest)}
    return fit_images_and_print(PhotoRequest(**given), reports=not options.no_report)


def fit_images_and_print(request: PhotoRequest, *, reports: bool) -> int:
    enable_compilation_cache()
    jobs, page = plan(request, note), photo_page if reports else None
    return follow(
        jobs,
        lambda progress: fit_jobs(request, jobs, page, note, progress),
        request.output,
        _describe,
        COLUMNS,
    )


def _describe(summary: dict[str, Any]) -> list[str]:
    yaw = f"yaw {summary['yaw']:z.1f} ± {summary['yaw_sd']:.1f} degrees"
    parts = [yaw, f"{summary['visible']:.0%} of the face seen"]
    if len(faces := summary.get("faces", ())) > 1:
        places = "; ".join("{face} at x={x} y={y}".format(**face) for face in faces)
        parts.append(f"face {summary['face']} of {len(faces)} ({places}; --face N or all chooses)")
    return parts
