"""`gpjax-mm fit-image`."""

from argparse import Namespace
from typing import Any

from gpjax_mm.cli.batch import View, follow
from gpjax_mm.cli.options import request_from
from gpjax_mm.cli.terminal import note
from gpjax_mm.report.photo_page import COLUMNS, photo_page
from gpjax_mm.workflows.photo.files import PhotoRequest, photo_batch


def run(options: Namespace) -> int:
    batch = photo_batch(request_from(options, PhotoRequest), note)
    return follow(batch, View(photo_page, COLUMNS, _describe), reports=not options.no_report)


def _describe(summary: dict[str, Any]) -> list[str]:
    yaw = f"yaw {summary['yaw']:z.1f} ± {summary['yaw_sd']:.1f} degrees"
    parts = [yaw, f"{summary['visible']:.0%} of the face seen"]
    if len(faces := summary.get("faces", ())) > 1:
        places = "; ".join("{face} at x={x} y={y}".format(**face) for face in faces)
        parts.append(f"face {summary['face']} of {len(faces)} ({places}; --face N or all chooses)")
    return parts
