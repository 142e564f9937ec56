"""`gpjax-mm demo`."""

import shlex
from argparse import Namespace
from pathlib import Path

from gpjax_mm.cli.fit import fit_and_print
from gpjax_mm.cli.fit_image import fit_images_and_print
from gpjax_mm.cli.register import register_and_print
from gpjax_mm.workflows.photo.example import write_photo_example
from gpjax_mm.workflows.photo.files import PhotoRequest
from gpjax_mm.workflows.surface.example import write_example
from gpjax_mm.workflows.surface.files import FitRequest
from gpjax_mm.workflows.volume.example import write_example as write_volume_example
from gpjax_mm.workflows.volume.files import RegisterRequest


def run(options: Namespace) -> int:
    print("The first run on a machine compiles for a while.")
    inputs = options.output / "demo-inputs"
    return max([example(inputs, options.output) for example in (_bones, _photograph, _volume)])


def _announce(what: str, *words: str | Path) -> None:
    print(f"{what}, as this does:\n  gpjax-mm {shlex.join(map(str, words))}", flush=True)


def _bones(inputs: Path, output: Path) -> int:
    reference, landmarks, targets = write_example(inputs)
    options = "--landmarks", landmarks, "--mirror", "-o", output
    _announce("Fitting two synthetic bones", "fit", reference, *targets, *options)
    request = FitRequest(reference, targets, output, landmarks, mirror=True)
    return fit_and_print(request, reports=True)


def _photograph(inputs: Path, output: Path) -> int:
    (model, picture, clicked), output = write_photo_example(inputs), output / "photo"
    options = "--target-landmarks", clicked, "-o", output
    _announce("Fitting a synthetic photograph", "fit-image", model, picture, *options)
    request = PhotoRequest(model, [picture], output, target_landmarks=clicked)
    return fit_images_and_print(request, reports=True)


def _volume(inputs: Path, output: Path) -> int:
    (subject, atlas, labels), output = write_volume_example(inputs), output / "volume"
    options = "--labels", labels, "-o", output
    _announce("Registering two synthetic volumes", "register", subject, atlas, *options)
    request = RegisterRequest(subject, [atlas], output, labels=[labels])
    return register_and_print(request, reports=True)
