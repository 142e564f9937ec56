"""The commands on photos."""

from pathlib import Path

from gpjax_mm.cli.options import (
    FILE,
    NO_REPORT,
    OUTPUT,
    SAMPLES,
    SEED,
    TARGET_LANDMARKS,
    AddCommand,
    whole,
)


def face(text: str) -> int | str:
    return text if text == "all" else whole(1, 32)(text)


def add_commands(command: AddCommand) -> None:
    add = command("fit-image", "explain photographs by a face's shape, colour, pose and light")
    add("model", type=Path, metavar="MODEL", help="face model, or a model of shape alone")
    add("images", type=Path, nargs="+", metavar="IMAGE", help="picture, or a folder of them")
    add("-o", "--output", **OUTPUT)
    add("--target-landmarks", **TARGET_LANDMARKS)
    add("--landmarks", **FILE, help="landmarks on the model's reference, in place of its own")
    masks = "prior masks, black where the face is covered; a folder's are matched by stem"
    add("--masks", **TARGET_LANDMARKS | {"help": masks})
    detector = (
        'a file from train-detector, "forests", or a folder with MediaPipe\'s face networks '
        "(default: those networks where they are installed, else the forests)"
    )
    add("--detector", type=Path, metavar="PATH", help=detector)
    faces = "which of several detected faces to fit (default 1, the most probable)"
    add("--face", type=face, default=1, metavar="N|all", help=faces)
    add("--no-occlusion", action="store_true", help="take every pixel under the model for face")
    add("--samples", **SAMPLES)
    add("--seed", **SEED)
    add("--no-report", **NO_REPORT)
