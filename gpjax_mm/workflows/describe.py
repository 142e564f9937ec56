"""What any supported file holds, as an object ready for JSON. Points are as stored."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.detectors import DETECTOR_SUFFIX, read_detector
from gpjax_mm.io.files import by_suffix, reading
from gpjax_mm.io.images import IMAGE_SUFFIXES, read_image
from gpjax_mm.io.landmark_formats.scalismo import records
from gpjax_mm.io.landmarks import LANDMARK_SUFFIXES, read_specimens
from gpjax_mm.io.mesh_formats.stored import StoredMesh
from gpjax_mm.io.meshes import MESH_SUFFIXES, read_stored_mesh
from gpjax_mm.io.models import MODEL_SUFFIXES, is_model_file, model_parts, read_stored_model
from gpjax_mm.io.render_parameters import RENDER_PARAMETER_SUFFIXES, read_render_parameters
from gpjax_mm.io.tables import plain
from gpjax_mm.io.volumes import VOLUME_SUFFIXES, read_header


def describe(path: str | Path) -> dict[str, Any]:
    """`kind` is "mesh", "model", "landmarks", "volume", and so on; the other keys follow it."""
    describers = {
        **dict.fromkeys(MODEL_SUFFIXES, _model),
        **dict.fromkeys(MESH_SUFFIXES, _mesh),
        **dict.fromkeys(LANDMARK_SUFFIXES, _landmarks),
        **dict.fromkeys(RENDER_PARAMETER_SUFFIXES, _render_parameters),
        **dict.fromkeys(VOLUME_SUFFIXES, _volume),
        **dict.fromkeys(IMAGE_SUFFIXES, _image),
        DETECTOR_SUFFIX: _detector,
    }
    with reading(path, "supported file") as file:
        describer = _model if is_model_file(file) else by_suffix(file, describers, "supported file")
    return plain(describer(file))


def _mesh(path: Path) -> dict[str, Any]:
    stored = read_stored_mesh(path)
    return {"kind": "mesh", **_geometry(stored.to_mesh(), stored)}


def _geometry(mesh: Mesh, stored: StoredMesh) -> dict[str, Any]:
    cells = {kind: each for kind, each in stored.cells.items() if len(each.sizes)}
    first = next(iter(cells.values()), None)
    return {
        "vertices": len(mesh.vertices),
        "triangles": len(mesh.triangles),
        "cells": sum(len(each.sizes) for each in cells.values()),
        "cell_kinds": {kind: len(each.sizes) for kind, each in cells.items()},
        "first_cell": first.corners[: first.sizes[0]].astype(int) if first else None,
        "first_vertex": mesh.vertices[0],
        "last_vertex": mesh.vertices[-1],
        "bounds": [mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)],
        "coordinate_system": mesh.space,
    }


def _model(path: Path) -> dict[str, Any]:
    """The shape at the top level, and under `parts` every model of a file with several."""
    parts = {name: _model_part(path, name) for name in model_parts(path)}
    main = parts.get("shape") or next(iter(parts.values()))
    return {"kind": "model", **main, **({"parts": parts} if len(parts) > 1 else {})}


def _model_part(path: Path, part: str) -> dict[str, Any]:
    stored = read_stored_model(path, part)
    model = stored.model
    mode_variances = np.einsum("ndr,ndr->r", model.basis, model.basis, dtype=np.float64)
    return {
        "version": stored.version,
        **_geometry(model.reference, stored.reference),
        "rank": model.rank,
        "first_mean_value": model.mean[0],
        "variances": stored.variances,
        "mode_variances": mode_variances,
        "total_variance": mode_variances.sum(),
        "noise_variance": model.noise_variance,
        "landmarks": [] if model.landmarks is None else records(model.landmarks),
    }


def _landmarks(path: Path) -> dict[str, Any]:
    """The first specimen of a file with several."""
    specimens = read_specimens(path)
    landmarks, name, details = specimens[0]
    return {
        "kind": "landmarks",
        "dimension": landmarks.points.shape[1],
        "coordinate_system": landmarks.space,
        "specimens": len(specimens),
        "specimen": name,
        **details,
        "landmarks": records(landmarks),
    }


def _render_parameters(path: Path) -> dict[str, Any]:
    return {"kind": "render_parameters", **asdict(read_render_parameters(path))}


def _image(path: Path) -> dict[str, Any]:
    """Upright, as a viewer shows it. The focal length is in pixels."""
    photo = read_image(path)
    return {"kind": "image", "width": photo.size[0], "height": photo.size[1], "focal": photo.focal}


def _detector(path: Path) -> dict[str, Any]:
    """With `ibug`, the ids are the numbers of iBUG's 68 points, from 0."""
    detector = read_detector(path)
    return {
        "kind": "detector",
        "ids": detector.ids,
        "ibug": detector.ibug,
        "cover": [*detector.cover],
    }


def _volume(path: Path) -> dict[str, Any]:
    """From the header alone. The affine is RAS, in millimetres."""
    stored = read_header(path)
    return {
        "kind": "displacement" if stored.is_field else "volume",
        "shape": stored.shape,
        "spacing": stored.grid.spacing,
        "axes": "".join(nibabel.aff2axcodes(stored.grid.affine)),
        "affine": stored.grid.affine,
        "data_type": np.dtype(stored.image.get_data_dtype()).name,
        "notes": stored.notes,
    }
