"""The program and its exit status. Each command's module loads only when it runs."""

import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from gpjax_mm.cli.grammar import parser
from gpjax_mm.errors import InputError, UsageError


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    options = parser().parse_args(arguments)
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
        message = "interrupted: finished results are kept, and the same command resumes a batch"
        print(f"\n{message}", file=sys.stderr)
        with suppress(OSError):  # Ctrl-C also ends the program that reads our output.
            sys.stdout.flush()
        os._exit(130)  # A normal exit would wait for the fits that are under way.
