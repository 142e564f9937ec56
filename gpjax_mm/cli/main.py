"""The command line's grammar and exit status. Each command's module loads only when it runs."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from gpjax_mm.errors import InputError, UsageError


def _whole(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= (value := int(text)) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most:,}, not {text}")
        return value

    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpjax-mm",
        description="Fit probabilistic morphable models, and say how sure the fit is.",
        epilog="Exit status: 0 when all is done, 1 when an input failed, 2 for a wrong call.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> Callable[..., argparse.Action]:
        return commands.add_parser(name, help=summary, description=summary).add_argument

    output = {"type": Path, "required": True, "metavar": "DIR", "help": "folder for the results"}
    seed = {"type": _whole(0, 2**31 - 1), "default": 0, "metavar": "N", "help": "default 0"}
    landmarks = {"type": Path, "metavar": "FILE"}

    add = command("demo", "fit a small built-in example")
    add("-o", "--output", **output | {"required": False, "default": Path("gpjax-mm-demo")})

    add = command("fit", "fit a model or a reference mesh to surfaces, in any pose")
    add("model", type=Path, metavar="MODEL", help="model file, or a mesh to get the generic prior")
    add("targets", type=Path, nargs="+", metavar="TARGET", help="mesh file, or a folder of them")
    add("-o", "--output", **output)
    add("--landmarks", **landmarks, help="landmarks on the reference, carried to each target")
    add(
        "--target-landmarks",
        type=Path,
        metavar="FILE_OR_DIR",
        help="observed landmarks, matched by id; a folder's files are matched by stem",
    )
    add("--mirror", action="store_true", help="also try the mirrored model, for the other side")
    add(
        "--samples",
        type=_whole(0, 200_000),
        metavar="N",
        help="kept draws over all chains (default: until converged); "
        "0 gives the MAP with its Laplace uncertainty",
    )
    add("--seed", **seed)
    add("--no-report", action="store_true", help="write no report.html")
    add("--scheduler", metavar="ADDRESS", help="fit on the Dask cluster with this scheduler")

    add = command("build", "build a model from one mesh (generic prior) or several (PCA)")
    add("meshes", type=Path, nargs="+", metavar="MESH", help="mesh file, or a folder of them")
    add("-o", "--output", **output | {"metavar": "MODEL.h5", "help": ".h5 or .h5.json file"})
    add("--landmarks", **landmarks, help="landmarks on the first mesh, stored with the model")
    add("--rank", type=_whole(1, 10**9), metavar="R", help="keep at most this many modes")
    add("--register", action="store_true", help="first bring the meshes into correspondence")
    add("--mirror", action="store_true", help="reflect the meshes of the other side")
    add("--scale", action="store_true", help="remove size, and model shape alone")
    add("--no-report", action="store_true", help="write no page beside the model")

    add = command("sample", "write random shapes of a model, or chosen modes")
    add("model", type=Path, metavar="MODEL", help="model file, or a mesh to get the generic prior")
    add("-n", dest="count", type=_whole(0, 100_000), metavar="N", help="number of random shapes")
    add("-o", "--output", **output)
    add("--modes", type=_whole(1, 10**9), nargs="+", metavar="K", help="modes to write, from 1")
    add("--sd", type=float, nargs="+", metavar="S", help="for each mode (default: -3 3)")
    add("--seed", **seed)
    add("--no-report", action="store_true", help="write no model.html")

    add = command("info", "describe any supported file")
    add("file", type=Path, metavar="FILE")
    add("--json", action="store_true", help="print one JSON object")
    return parser


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        return importlib.import_module(f"gpjax_mm.cli.{options.command}").run(options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        print(f"error: {error.filename or options.command}: {error.strerror}", file=sys.stderr)
        return 1


def main() -> None:
    # Importing and tracing make a million objects that all stay alive.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file name need not be printable.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = run()
        gc.freeze()  # Spares a last collection on exit.
        sys.exit(status)
    except KeyboardInterrupt:
        print("\ninterrupted: finished results are kept; the same command resumes", file=sys.stderr)
        sys.stdout.flush()
        os._exit(130)  # A normal exit would wait for the fits that are under way.
