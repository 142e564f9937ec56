"""`gpjax-mm demo`."""

import shlex
from argparse import Namespace

from gpjax_mm.cli.fit import fit_and_print
from gpjax_mm.workflows.example import write_example
from gpjax_mm.workflows.fit_files import FitRequest


def run(options: Namespace) -> int:
    reference, landmarks, targets = write_example(options.output / "demo-inputs")
    words = [reference, *targets, "--landmarks", landmarks, "--mirror", "-o", options.output]
    print(
        f"Fitting two synthetic bones, as this does:\n  gpjax-mm fit {shlex.join(map(str, words))}"
    )
    print("The first run on a machine compiles for a while.")
    request = FitRequest(reference, targets, options.output, landmarks, mirror=True)
    return fit_and_print(request, reports=True)
