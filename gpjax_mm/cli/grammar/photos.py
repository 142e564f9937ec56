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
)


def add_commands(command: AddCommand) -> None:
    add = command("fit-image", "explain photographs by a face's shape, colour, pose and light")
    add("model", type=Path, metavar="MODEL", help="face model, or a model of shape alone")
    add("images", type=Path, nargs="+", metavar="IMAGE", help="picture, or a folder of them")
    add("-o", "--output", **OUTPUT)
    add("--target-landmarks", **TARGET_LANDMARKS)
    add("--landmarks", **FILE, help="landmarks on the model's reference, in place of its own")
    masks = "prior masks, black where the face is covered; a folder's are matched by stem"
    add("--masks", **TARGET_LANDMARKS | {"help": masks})
    add("--no-occlusion", action="store_true", help="take every pixel under the model for face")
    add("--samples", **SAMPLES)
    add("--seed", **SEED)
    add("--no-report", **NO_REPORT)
