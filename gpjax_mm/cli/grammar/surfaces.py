"""The commands on surfaces and their models."""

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


def add_commands(command: AddCommand) -> None:
    add = command("fit", "fit a model or a reference mesh to surfaces, in any pose")
    add("model", type=Path, metavar="MODEL", help="model file, or a mesh to get the generic prior")
    add("targets", type=Path, nargs="+", metavar="TARGET", help="mesh file, or a folder of them")
    add("-o", "--output", **OUTPUT)
    add("--landmarks", **FILE, help="landmarks on the reference, carried to each target")
    add("--target-landmarks", **TARGET_LANDMARKS)
    add("--mirror", action="store_true", help="also try the mirrored model, for the other side")
    add("--partial", action="store_true", help="targets are fragments, or have holes or clutter")
    add("--together", action="store_true", help="the targets are pieces of one object")
    add("--pathology", action="store_true", help="find lesions, and fit the healthy shape")
    spans = {"action": "append", "dest": "spans", "default": [], "metavar": "ID"}
    add("--distance", nargs=2, **spans, help="measure between two landmarks; may be repeated")
    add("--angle", nargs=3, **spans, help="measure at the second of three; may be repeated")
    add("--no-detail", action="store_false", dest="detail", help="keep to the model's surface")
    add(
        "--no-model-error",
        action="store_false",
        dest="model_error",
        help="take a small model to be exact",
    )
    add("--samples", **SAMPLES)
    add("--seed", **SEED)
    add("--no-report", **NO_REPORT)
    add("--scheduler", metavar="ADDRESS", help="fit on the Dask cluster with this scheduler")

    add = command("build", "build a model from one mesh (generic prior) or several (PCA)")
    add("meshes", type=Path, nargs="+", metavar="MESH", help="mesh file, or a folder of them")
    add("-o", "--output", **OUTPUT | {"metavar": "MODEL.h5", "help": ".h5 or .h5.json file"})
    add("--landmarks", **FILE, help="landmarks on the first mesh, stored with the model")
    add("--rank", type=whole(1, 10**9), metavar="R", help="keep at most this many modes")
    add("--register", action="store_true", help="first bring the meshes into correspondence")
    add("--mirror", action="store_true", help="reflect the meshes of the other side")
    add("--scale", action="store_true", help="remove size, and model shape alone")
    add("--no-report", action="store_true", help="write no page beside the model")

    add = command("sample", "write random shapes of a model, or chosen modes")
    add("model", type=Path, metavar="MODEL", help="model file, or a mesh to get the generic prior")
    add("-n", dest="count", type=whole(0, 100_000), metavar="N", help="number of random shapes")
    add("-o", "--output", **OUTPUT)
    add("--modes", type=whole(1, 10**9), nargs="+", metavar="K", help="modes to write, from 1")
    add("--sd", type=float, nargs="+", metavar="S", help="for each mode (default: -3 3)")
    add("--seed", **SEED)
    add("--no-report", action="store_true", help="write no model.html")
