"""The command that trains detectors."""

from pathlib import Path

from gpjax_mm.cli.options import FILE, SEED, TARGET_LANDMARKS, AddCommand, whole


def add_commands(command: AddCommand) -> None:
    add = command("train-detector", "train forests that find an object and its landmarks")
    sources = "pictures or folders of them, or one model or mesh to render"
    add("sources", type=Path, nargs="+", metavar="SOURCE", help=sources)
    add("-o", "--output", type=Path, required=True, metavar="DETECTOR.npz")
    add("--target-landmarks", **TARGET_LANDMARKS | {"help": "the pictures' landmarks, by stem"})
    add("--landmarks", **FILE, help="landmarks on the model's reference, in place of its own")
    add("--ids", nargs="+", metavar="ID", help="landmarks to detect (default: 12 that are spread)")
    folder = {"type": Path, "metavar": "DIR"}
    add("--backgrounds", **folder, help="pictures without the object (default: random shapes)")
    add("--masks", **folder, help="the pictures' masks by stem, white on the object")
    add("--hair", **folder, help="the pictures' masks by stem, white on hair")
    variants = "altered copies to train on; time grows with them (default 3000)"
    add("--variants", type=whole(30, 12_000), default=3000, metavar="N", help=variants)
    add("--seed", **SEED)
