"""The command line's grammar and exit status. Each command's module loads only when it runs."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import shtab

from gpjax_mm.cli.grammar import detectors, photos, surfaces, volumes
from gpjax_mm.cli.options import OUTPUT, AddOption
from gpjax_mm.errors import InputError, UsageError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpjax-mm",
        description="Fit probabilistic morphable models, and say how sure the fit is.",
        epilog="Exit status: 0 when all is done, 1 when an input failed, 2 for a wrong call.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('gpjax-mm')}")
    shtab.add_argument_to(parser, "--completion", help="print a script that completes commands")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> AddOption:
        own = commands.add_parser(name, help=summary, description=summary)

        def add(*names: str, **option: Any) -> argparse.Action:
            action = own.add_argument(*names, **option)
            if action.type is Path:
                vars(action)["complete"] = shtab.FILE
            return action

        return add

    add = command("demo", "fit small built-in examples")
    add("-o", "--output", **OUTPUT | {"required": False, "default": Path("gpjax-mm-demo")})
    for family in (surfaces, photos, detectors, volumes):
        family.add_commands(command)
    add = command("info", "describe any supported file")
    add("file", type=Path, metavar="FILE")
    add("--json", action="store_true", help="print one JSON object")
    return parser


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        module = options.command.replace("-", "_")
        return importlib.import_module(f"gpjax_mm.cli.{module}").run(options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:
        raise
    except OSError as error:
        culprit = error.filename or options.command
        print(f"error: {culprit}: {error.strerror or error}", file=sys.stderr)
        return 1


def main() -> None:
    # Importing and tracing make a million objects that all stay alive.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file name need not be printable.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = run()
        sys.stdout.flush()
        gc.freeze()  # Spares a last collection on exit.
        sys.exit(status)
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        os._exit(141)
    except KeyboardInterrupt:
        print("\ninterrupted: finished results are kept; the same command resumes", file=sys.stderr)
        with suppress(OSError):  # Ctrl-C also ends the program that reads our output.
            sys.stdout.flush()
        os._exit(130)  # A normal exit would wait for the fits that are under way.
