"""The statismo layout of a model within an HDF5 tree, versions 0.8 and 0.9."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

import h5py
import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.files import blaming
from gpjax_mm.io.landmark_formats import scalismo, tlms
from gpjax_mm.io.landmark_formats.stored import check
from gpjax_mm.io.limits import check_count
from gpjax_mm.io.mesh_formats.stored import StoredMesh
from gpjax_mm.io.model_formats import extension, hdf5, representer
from gpjax_mm.models.low_rank import LowRankGP

_LANDMARKS_JSON, _LANDMARKS_TLMS = "metadata/landmarks/json", "metadata/landmarks/text"


@dataclass(frozen=True)
class StoredModel:
    """`variances` is `pcaVariance`: that of a mode only if the stored basis was normalised."""

    model: LowRankGP
    reference: StoredMesh
    variances: Float[np.ndarray, " rank"]
    version: str


def parts(file: h5py.File) -> dict[str, h5py.Group]:
    """Each model's group by its path. One at the root, or the only one, is called "shape"."""
    extension.check_version(file)
    found = {}

    def note(name: str, item: object) -> None:
        if isinstance(item, h5py.Group) and "model/pcaBasis" in item:
            found[name] = item

    note("shape", file)
    file.visititems(note)
    if not found:
        raise InputError("not a statismo model: it lacks the dataset model/pcaBasis")
    if len(found) == 1 and not found.keys() & {"color", "expression"}:
        return {"shape": found.popitem()[1]}
    return found


def read(file: h5py.File, part: str) -> StoredModel:
    if part not in (groups := parts(file)):
        raise InputError(f"the file has no part {part!r}, only {', '.join(groups)}")
    group = groups[part]
    stored = representer.read(group)
    count = len(stored.vertices)
    dim, rank = _dimensions(group, count)
    variances = hdf5.numbers(group, "model/pcaVariance").reshape(rank)
    # An eigensolver leaves null modes slightly negative.
    if variances.min(initial=0) < -1e-6 * variances.max(initial=0):
        raise InputError("model/pcaVariance holds negative variances")
    basis = hdf5.numbers(group, "model/pcaBasis", np.float32).reshape(count, dim, rank)
    if (version := _version(group)) != "0.8":  # There the basis is stored already scaled.
        basis *= np.sqrt(variances.clip(0)).astype(np.float32)
    mean = extension.unround(group, "mean", hdf5.numbers(group, "model/mean").reshape(count, dim))
    if dim == 2 and not stored.vertices[:, 2].any():  # A planar shape joins its reference at z = 0.
        mean, basis = np.pad(mean, ((0, 0), (0, 1))), np.pad(basis, ((0, 0), (0, 1), (0, 0)))
    noise = 0.0
    if "model/noiseVariance" in group:
        noise = extension.unround(group, "noise", hdf5.numbers(group, "model/noiseVariance")).item()
    mesh = stored.to_mesh()
    vertices = extension.unround(group, "points", mesh.vertices)
    reference = Mesh(vertices, mesh.triangles, extension.read_space(group) or mesh.space)
    model = LowRankGP(reference, mean, basis, _read_landmarks(file), noise)
    return StoredModel(model, stored, variances, version)


def _dimensions(group: h5py.Group, count: int) -> tuple[int, int]:
    """Values a vertex, and the rank, from shapes alone: the basis is not loaded yet."""
    mean, basis, variances = (
        hdf5.dataset(group, f"model/{name}") for name in ("mean", "pcaBasis", "pcaVariance")
    )
    if not mean.size or mean.size % count or basis.shape != (mean.size, variances.size):
        raise InputError(
            f"the sizes do not agree: {count} points, mean {mean.shape}, "
            f"pcaBasis {basis.shape}, pcaVariance {variances.shape}"
        )
    check_count(basis.shape[1], "modes")
    return mean.size // count, basis.shape[1]


def _version(group: h5py.Group) -> str:
    # Scalismo keeps the version at the root, but a part of a face model never inherits it.
    is_face_part = representer.attribute(group, "name").startswith("gravis")
    owner = group if "version" in group or is_face_part else group.file
    if "version" not in owner:
        return "0.8"
    major, minor = (
        int(hdf5.numbers(owner, f"version/{name}Version").item()) for name in ("major", "minor")
    )
    if major != 1 and (major, minor) not in ((0, 8), (0, 9)):
        raise InputError(f"statismo version {major}.{minor} is not supported; 0.8, 0.9 and 1.x are")
    return f"{major}.{minor}"


def _read_landmarks(file: h5py.File) -> Landmarks | None:
    with blaming("metadata/landmarks"):
        if _LANDMARKS_JSON in file:
            records = json.loads(hdf5.text(file, _LANDMARKS_JSON).strip() or "[]")
            return scalismo.parse(records)[0].landmarks if records else None
        if _LANDMARKS_TLMS in file and (lines := hdf5.text(file, _LANDMARKS_TLMS).strip()):
            return tlms.parse(lines)[0].landmarks
    return None


def write(file: h5py.Group, model: LowRankGP) -> None:
    """Types and shapes are those that Scalismo insists on; statismo's extras are there too."""
    check_count(model.rank, "modes")
    mean, noise = np.asarray(model.mean, np.float64), np.array([model.noise_variance], np.float64)
    basis = np.asarray(model.basis, np.float32).reshape(mean.size, model.rank)
    variances = np.einsum("ir,ir->r", basis, basis, dtype=np.float64).astype(np.float32)
    if not all(np.isfinite(each).all() for each in (mean, variances, model.reference.vertices)):
        raise InputError("the model holds NaN or infinite values")
    file["version/majorVersion"], file["version/minorVersion"] = np.int32(0), np.int32(9)
    file["model/mean"] = mean.ravel().astype(np.float32)
    file["model/pcaBasis"] = basis / np.where(variances > 0, np.sqrt(variances), np.float32(1))
    file["model/pcaVariance"] = variances
    file["model/noiseVariance"] = noise.astype(np.float32)
    representer.write(file, model.reference)
    _write_provenance(file.create_group("modelinfo"))
    if model.landmarks is not None:
        check(model.landmarks)
        hdf5.write_text(file, _LANDMARKS_JSON, scalismo.encode(model.landmarks))
    reference = model.reference
    extension.write(file, reference.space, points=reference.vertices, mean=mean, noise=noise)


def _write_provenance(info: h5py.Group) -> None:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    info["scores"] = np.zeros((1, 1), np.float32)
    hdf5.write_text(info, "build-time", now)
    builder = info.create_group("modelBuilder-0")
    hdf5.write_text(builder, "builderName", "gpjax_mm")
    hdf5.write_text(builder, "buildTime", now)
    builder.create_group("parameters")
    builder.create_group("dataInfo")
