"""The job of `gpjax-mm build`: mesh files in, a model out."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.files import blaming
from gpjax_mm.io.meshes import read_mesh
from gpjax_mm.io.scans import read_scan
from gpjax_mm.models.face import FaceModel
from gpjax_mm.models.generic import generic_model
from gpjax_mm.models.pca import pca_model
from gpjax_mm.workflows.inputs import Notify, landmarks_on
from gpjax_mm.workflows.photo.colour_learning import learn_colours

# A file, its mesh, and where on it the model's vertices lie.
_Example = tuple[Path, Mesh, Float[np.ndarray, "n 3"]]


def build_model(
    paths: Sequence[Path],
    landmarks: Path | None,
    notify: Notify,
    *,
    rank: int | None = None,
    register: bool = False,
    mirror: bool = False,
    scale: bool = False,
) -> FaceModel:
    """The generic prior on one mesh or the PCA model of several, with any colours they have."""
    stl = [path for path in paths if path.suffix.lower() == ".stl"]
    if stl and len(paths) > 1 and not register:
        raise InputError(
            f"{stl[0]}: STL does not number its vertices, so it cannot be in correspondence; "
            "fit one reference to every mesh (`gpjax-mm build --register`)"
        )
    scans = {str(path): read_mesh(path) for path in paths}
    meshes, names = list(scans.values()), list(scans)
    points = landmarks and landmarks_on(meshes[0], landmarks, notify)
    places = {name: mesh.vertices for name, mesh in scans.items()}
    if len(meshes) == 1:
        with blaming(paths[0]):
            shape = generic_model(meshes[0], points, rank=rank)
    else:
        if register:
            from gpjax_mm.workflows.surface.registration import register_meshes

            fits = register_meshes(meshes, names, points, notify, mirror=mirror)
            places, points = {fit.name: fit.on_scan for fit in fits}, fits[0].landmarks
            meshes, names = [fit.mesh for fit in fits], list(places)
        shape = pca_model(
            meshes, rank=rank, names=names, landmarks=points, mirror=mirror, scale=scale
        )
    if rank is not None and shape.rank < rank:
        notify(f"there are only {shape.rank} modes, fewer than the {rank} asked for")
    examples = ((Path(name), scans[name], places[name]) for name in names)
    if not (colours := _colours(examples, notify) if len(shape.reference.triangles) else []):
        return FaceModel(shape)
    notify(f"the colour model is learned from {len(colours)} of {len(paths)} meshes")
    return learn_colours(shape, colours)


def _colours(examples: Iterable[_Example], notify: Notify) -> list[Float[np.ndarray, "n 3"]]:
    colours = []
    for path, mesh, places in examples:
        try:
            scan = read_scan(path, mesh)
        except InputError as error:
            notify(f"{path}: its colours are left out, since {error}")
            continue
        if scan.is_coloured:
            colours.append(scan.colours_near(places))
    return colours
