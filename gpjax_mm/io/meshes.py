"""Mesh files. Every reader and writer but STL's keeps all vertices, in order."""

from pathlib import Path

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.atomic import write_bytes
from gpjax_mm.io.files import blaming, by_suffix, reading
from gpjax_mm.io.mesh_formats import obj, off, ply, stl, vtk, vtp
from gpjax_mm.io.mesh_formats.stored import StoredMesh

_FORMATS = {".ply": ply, ".stl": stl, ".obj": obj, ".off": off, ".vtk": vtk, ".vtp": vtp}
_WITH_SCALARS = (ply, vtk, vtp)
MESH_SUFFIXES = tuple(_FORMATS)


def read_mesh(path: str | Path) -> Mesh:
    """The file's vertices as stored, with its faces as triangles; there may be none."""
    return read_stored_mesh(path).to_mesh()


def read_stored_mesh(path: str | Path) -> StoredMesh:
    """The mesh with the file's own cells."""
    with reading(path, "mesh file") as file:
        return by_suffix(file, _FORMATS, "mesh file").parse(file.read_bytes())


def read_vertex_colours(path: str | Path) -> Float[np.ndarray, "n 3"] | None:
    """RGB from 0 to 1, if a PLY, OBJ or OFF file has them."""
    colours = read_stored_mesh(path).colours
    if colours is None or not (colours.min() >= 0 and colours.max() <= 65535):
        return None
    return colours / next(top for top in (1.0, 255.0, 65535.0) if colours.max() <= 1.5 * top)


def write_mesh(
    path: str | Path, mesh: Mesh, colours: ArrayLike | None = None, **per_vertex_scalars: ArrayLike
) -> None:
    """Write the format that the suffix names. PLY, VTK and VTP can carry scalars.

    PLY can also carry `colours`, as RGB from 0 to 1.
    """
    scalars = {name: np.asarray(values, "<f4") for name, values in per_vertex_scalars.items()}
    with blaming(path):
        file_format = by_suffix(path, _FORMATS, "mesh file")
        if scalars and file_format not in _WITH_SCALARS:
            raise InputError(f"this format cannot hold {', '.join(scalars)}; use PLY, VTK or VTP")
        if colours is not None:
            if file_format is not ply or np.shape(colours) != mesh.vertices.shape:
                raise InputError("colours need a PLY file, and red, green and blue for each vertex")
            levels = np.rint(255 * np.asarray(colours).clip(0, 1)).astype(np.uint8)
            scalars |= dict(zip(ply.CHANNELS, levels.T, strict=True))
        for name, values in scalars.items():
            if values.shape != (len(mesh.vertices),):
                raise InputError(
                    f"{name} has shape {values.shape}, for {len(mesh.vertices)} vertices"
                )
        data = file_format.encode(mesh, **scalars)
    write_bytes(path, data)
