"""`gpjax-mm demo`."""

import shlex
from argparse import Namespace
from pathlib import Path
from types import ModuleType

from gpjax_mm.cli import fit, fit_image, register
from gpjax_mm.cli.grammar import parser
from gpjax_mm.workflows.paths import require_writable
from gpjax_mm.workflows.photo.example import write_photo_example
from gpjax_mm.workflows.surface.example import write_example
from gpjax_mm.workflows.volume.example import write_example as write_volume_example


def run(options: Namespace) -> int:
    require_writable(options.output)
    print("The first run on a machine compiles for a while.")
    # A path that starts with a dash would be parsed as an option.
    output = options.output.absolute() if str(options.output)[0] == "-" else options.output
    inputs = output / "demo-inputs"
    return max([example(inputs, output) for example in (_bones, _photograph, _volume)])


def _show(what: str, command: ModuleType, *words: str | Path) -> int:
    arguments = list(map(str, words))
    print(f"{what}, as this does:\n  gpjax-mm {shlex.join(arguments)}", flush=True)
    return command.run(parser().parse_args(arguments))


def _bones(inputs: Path, output: Path) -> int:
    reference, landmarks, targets = write_example(inputs)
    words = reference, *targets, "--landmarks", landmarks, "--mirror", "-o", output
    return _show("Fitting two synthetic bones", fit, "fit", *words)


def _photograph(inputs: Path, output: Path) -> int:
    model, picture, clicked = write_photo_example(inputs)
    words = model, picture, "--target-landmarks", clicked, "-o", output / "photo"
    return _show("Fitting a synthetic photograph", fit_image, "fit-image", *words)


def _volume(inputs: Path, output: Path) -> int:
    subject, atlas, labels = write_volume_example(inputs)
    words = subject, atlas, "--labels", labels, "-o", output / "volume"
    return _show("Registering two synthetic volumes", register, "register", *words)
