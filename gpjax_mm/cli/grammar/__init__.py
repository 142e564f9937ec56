"""The options of each command. Nothing here imports JAX or NumPy."""

import argparse
from importlib.metadata import version
from pathlib import Path
from typing import Any

import shtab

from gpjax_mm.cli.grammar import detectors, photos, surfaces, volumes
from gpjax_mm.cli.options import OUTPUT, AddOption


def parser() -> argparse.ArgumentParser:
    program = argparse.ArgumentParser(
        prog="gpjax-mm",
        description="Fit probabilistic morphable models, and say how sure the fit is.",
        epilog="Exit status: 0 when all is done, 1 when an input failed, 2 for a wrong call.",
    )
    program.add_argument("--version", action="version", version=f"%(prog)s {version('gpjax-mm')}")
    shtab.add_argument_to(program, "--completion", help="print a script that completes commands")
    commands = program.add_subparsers(dest="command", required=True, metavar="COMMAND")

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
    return program
