"""Wall time and peak memory of the whole `gpjax-mm fit-image` command, cold and warm."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from command_times import measure
from photo_data import DATA, FIVE, ict_model
from PIL import Image

import gpjax_mm as mm

PICTURES = ("london_neutral/101_03", "london_neutral/120_03", "lisa/lisa2")


def finer(model, times=2):
    """The same face with four times the triangles, `times` over."""
    mesh = model.shape.reference
    for _ in range(times):
        mesh = mm.Mesh(*trimesh.remesh.subdivide(mesh.vertices, mesh.triangles))
    return replace(model, **{name: part.resample(mesh) for name, part in model.parts.items()})


def main(scratch):
    def fit(model, name, *options, zoom=1.0):
        file, folder = DATA / f"face_photos/{name}.jpg", Path(tempfile.mkdtemp(dir=scratch))
        image, clicked = Image.open(file), mm.read_landmarks(file.with_suffix(".json")).select(FIVE)
        image.resize([round(zoom * side) for side in image.size]).save(folder / "a.jpg", quality=95)
        mm.write_landmarks(folder / "a.json", mm.Landmarks(FIVE, zoom * clicked.points))
        files = [scratch / f"{model}.h5", folder / "a.jpg", "--target-landmarks", folder / "a.json"]
        return measure(["fit-image", *files, "-o", folder / "out", *options], scratch / "cache")

    def show(label, figures):
        print(f"{label}: {figures[0]:.1f} s, {figures[1]:.1f} GB", flush=True)

    models = {"full": ict_model(), "generic": ict_model("generic"), "fine": finer(ict_model())}
    for kind, model in models.items():
        mm.write_model(scratch / f"{kind}.h5", model)
        show(f"{kind}, cold", fit(kind, PICTURES[0]))
        warm = PICTURES if kind == "full" else PICTURES[:1]
        show(f"{kind}, warm", np.median([fit(kind, name) for name in warm], axis=0))
    show("--samples 0", fit("full", PICTURES[0], "--samples", "0"))
    show("50 megapixels", fit("full", PICTURES[0], zoom=10.5))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
