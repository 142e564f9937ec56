"""The reference mesh of a statismo model, in each of the forms that files have."""

import h5py
import numpy as np
from jaxtyping import Real

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.limits import check_count
from gpjax_mm.io.mesh_formats import vtk
from gpjax_mm.io.mesh_formats.cells import CellKind, Cells, share_faces
from gpjax_mm.io.mesh_formats.stored import StoredMesh
from gpjax_mm.io.model_formats import hdf5


def attribute(model: h5py.Group, name: str) -> str:
    return hdf5.as_string(model["representer"].attrs.get(name, "")).strip()


def read(model: h5py.Group) -> StoredMesh:
    if "representer" not in model:
        raise InputError("not a statismo model: it lacks the group representer")
    if (dataset_type := attribute(model, "datasetType")) in ("IMAGE", "VECTOR"):
        raise InputError(f"this is a model of type {dataset_type}; only mesh models are supported")
    if "representer/reference-mesh" in model:  # Early face models.
        points = hdf5.numbers(model, "representer/reference-mesh/vertex-coordinates")
        cells = hdf5.numbers(model, "representer/reference-mesh/triangle-list")
    elif "representer/points" not in model and "representer/reference" in model:  # Version 0.8.
        return vtk.parse(hdf5.dataset(model, "representer/reference")[()].tobytes())
    else:
        check_count(max(hdf5.dataset(model, "representer/points").shape, default=0), "vertices")
        points = hdf5.numbers(model, "representer/points").T
        has_cells = "representer/cells" in model
        cells = hdf5.numbers(model, "representer/cells").T if has_cells else np.empty((0, 3))
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise InputError(f"the reference points have shape {points.T.shape}, not (3, N) or (2, N)")
    vertices = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
    if not cells.size:
        return StoredMesh(vertices, {})
    return StoredMesh(vertices, {_kind(cells, dataset_type): Cells.from_rows(cells)})


def _kind(cells: Real[np.ndarray, "m k"], dataset_type: str) -> CellKind:
    match cells.shape:
        case (_, 1):
            return "points"
        case (_, 2):
            return "lines"
        # Some tetrahedral models call themselves POLYGON_MESH.
        case (_, 4) if dataset_type == "VOLUME_MESH" or share_faces(cells):
            return "tetrahedra"
        case (_, 3 | 4):
            return "polygons"
    raise InputError(f"the cells have shape {cells.T.shape}, not (k, M) with k up to 4")


def write(model: h5py.Group, reference: Mesh) -> None:
    group = model.create_group("representer")
    attributes = {
        "name": "itkStandardMeshRepresenter",
        "datasetType": "POLYGON_MESH" if len(reference.triangles) else "POINT_SET",
        "version": "1.0",
        "version/majorVersion": "0",
        "version/minorVersion": "9",
    }
    for name, value in attributes.items():
        hdf5.write_attribute(group, name, value)
    group["points"] = reference.vertices.T.astype(np.float32)
    if len(reference.triangles):
        group["cells"] = reference.triangles.T.astype(np.int32)
