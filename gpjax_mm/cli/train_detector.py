"""`gpjax-mm train-detector`."""

from argparse import Namespace
from dataclasses import fields

from tqdm import tqdm

from gpjax_mm.cli.terminal import note
from gpjax_mm.workflows.compilation import enable_compilation_cache
from gpjax_mm.workflows.detection.training_files import TrainingRequest, train_from_files


def run(options: Namespace) -> int:
    given = {field.name: getattr(options, field.name) for field in fields(TrainingRequest)}
    enable_compilation_cache()
    layout = "training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1.001, bar_format=layout, disable=None, leave=False) as bar:
        detector = train_from_files(TrainingRequest(**given), note, bar.update)
    print(f"{options.output}: detects {', '.join([*detector.ids, *detector.cover])}")
    return 0
