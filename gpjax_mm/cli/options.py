"""Options that commands share. It imports nothing heavy, so that `--help` is quick."""

import argparse
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

AddOption = Callable[..., argparse.Action]
AddCommand = Callable[[str, str], AddOption]
Request = TypeVar("Request")


def request_from(options: argparse.Namespace, kind: type[Request]) -> Request:
    """A workflow's request, filled with the options that its fields name."""
    return kind(*(getattr(options, name) for name in inspect.get_annotations(kind)))


def whole(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= (value := int(text)) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most:,}, not {text}")
        return value

    return number


Option = dict[str, Any]
OUTPUT: Option = {"type": Path, "required": True, "metavar": "DIR", "help": "folder for results"}
SEED: Option = {"type": whole(0, 2**31 - 1), "default": 0, "metavar": "N", "help": "default 0"}
FILE: Option = {"type": Path, "metavar": "FILE"}
SAMPLES: Option = {
    "type": whole(0, 200_000),
    "metavar": "N",
    "help": "kept draws over all chains (default: until converged); "
    "0 gives the MAP with its Laplace uncertainty",
}
TARGET_LANDMARKS: Option = {
    "type": Path,
    "metavar": "FILE_OR_DIR",
    "help": "observed landmarks, matched by id; a folder's files are matched by stem",
}
NO_REPORT: Option = {"action": "store_true", "help": "write no report.html"}
