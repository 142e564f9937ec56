"""`gpjax-mm train-detector`."""

from argparse import Namespace

from gpjax_mm.cli.options import request_from
from gpjax_mm.cli.terminal import note, progress_bar
from gpjax_mm.workflows.compilation import enable_compilation_cache
from gpjax_mm.workflows.detection.training_files import TrainingRequest, train_from_files


def run(options: Namespace) -> int:
    enable_compilation_cache()
    with progress_bar("training", 1.001) as bar:  # The shares may round to more than one.
        detector = train_from_files(request_from(options, TrainingRequest), note, bar.update)
    print(f"{options.output}: detects {', '.join([*detector.ids, *detector.cover])}")
    return 0
