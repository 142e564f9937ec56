"""The commands on volumes."""

from pathlib import Path

from gpjax_mm.cli.options import (
    FILE,
    NO_REPORT,
    OUTPUT,
    SAMPLES,
    SEED,
    TARGET_LANDMARKS,
    AddCommand,
    Option,
)

_EACH: Option = FILE | {"action": "append", "default": []}
_SPACE: Option = {
    "choices": ("RAS", "LPS"),
    "help": "coordinate system of the meshes and landmarks whose files state none",
}
_DRAWS = "kept draws of Markov chains (default: 0, the MAP with its Laplace uncertainty)"


def add_commands(command: AddCommand) -> None:
    add = command("register", "register NIfTI volumes, and carry labels across")
    add("fixed", type=Path, metavar="FIXED", help="the image on whose grid the results lie")
    add("moving", type=Path, nargs="+", metavar="MOVING", help="an image to warp, such as an atlas")
    add("-o", "--output", **OUTPUT)
    add("--labels", **_EACH, help="label map of the moving image; repeat it for each")
    add("--fixed-mask", **FILE, help="compare only where this is not zero")
    add("--moving-mask", **_EACH, help="the same for the moving image; repeat it for each")
    add("--landmarks", **FILE, help="landmarks in the fixed image, carried to each moving one")
    add("--target-landmarks", **TARGET_LANDMARKS)
    add("--space", **_SPACE)
    add(
        "--similarity",
        choices=("correlation", "information", "difference"),
        help="default: local correlation for like contrasts, mutual information for others",
    )
    add("--quick", action="store_true", help="stop at a coarser level")
    add("--samples", **SAMPLES | {"default": 0, "help": _DRAWS})
    add("--seed", **SEED)
    add("--no-report", **NO_REPORT)

    add = command("warp", "carry a volume, mesh or landmarks from the moving image to the fixed")
    add("displacement", type=Path, metavar="DISPLACEMENT", help="displacement.nii.gz")
    add("source", type=Path, metavar="FILE", help="volume, label map, mesh or landmarks")
    add("-o", "--output", **OUTPUT | {"metavar": "FILE", "help": "file of the same kind"})
    add("--inverse", action="store_true", help="carry from the fixed image to the moving one")
    add("--grid", **FILE, help="with --inverse, the image on whose grid a volume is written")
    add(
        "--interpolation",
        choices=("linear", "nearest"),
        help="default: nearest for label maps, linear for other volumes",
    )
    add("--space", **_SPACE)

    add = command("fuse", "fuse the labels of several registered atlases")
    add("fixed", type=Path, metavar="FIXED", help="the image that they were registered to")
    add("folders", type=Path, nargs="+", metavar="RESULT", help="an atlas's folder of results")
    add("-o", "--output", **OUTPUT)
