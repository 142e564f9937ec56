"""Model files: statismo's layout, as HDF5 or as HDF5/JSON, and the Basel Face Model's."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from gpjax_mm.errors import InputError
from gpjax_mm.io.atomic import write_bytes
from gpjax_mm.io.files import blaming, by_suffix, read_json, reading
from gpjax_mm.io.model_formats import basel, hdf5, hdf5_json, statismo
from gpjax_mm.io.model_formats.statismo import StoredModel
from gpjax_mm.models.face import FaceModel
from gpjax_mm.models.low_rank import LowRankGP

MODEL_SUFFIXES = (".h5", ".hdf5", ".h5.json")


def is_model_file(path: str | Path) -> bool:
    """Whether `read_model` is the reader to try: by the name, or for JSON by the content."""
    name = Path(path).name.lower()
    if name.endswith(MODEL_SUFFIXES):
        return True
    try:
        return name.endswith(".json") and b'"H5L_TYPE_HARD"' in Path(path).read_bytes()
    except OSError:
        return False


def read_model(path: str | Path, part: str = "shape") -> LowRankGP:
    """The model with its columns in their stored order, scaled by their standard deviations.

    `part` is "shape", "color" or "expression" in a face model, or the name of any model group.
    """
    return read_stored_model(path, part).model


def read_stored_model(path: str | Path, part: str = "shape") -> StoredModel:
    """The model with the file's own cells and variances."""
    with _opened(path) as file:
        return statismo.read(file, part)


def model_parts(path: str | Path) -> list[str]:
    """The names that `read_model` takes as `part` for this file."""
    with _opened(path) as file:
        return list(statismo.parts(file))


def read_face_model(path: str | Path) -> FaceModel:
    """The shape, with the expression and the colour where the file has them."""
    with _opened(path) as file:
        return basel.read(file)


def write_model(path: str | Path, model: LowRankGP | FaceModel) -> None:
    """Write HDF5, or HDF5/JSON if the name ends in `.json`, as Scalismo and statismo read it."""
    with blaming(path):
        writers = {".h5": _write_hdf5, ".hdf5": _write_hdf5, ".json": _write_json}
        by_suffix(path, writers, "model file")(path, model)


def _fill(file: h5py.File, model: LowRankGP | FaceModel) -> None:
    if isinstance(model, FaceModel):
        basel.write(file, model)
    else:
        statismo.write(file, model)


def _write_hdf5(path: str | Path, model: LowRankGP | FaceModel) -> None:
    stream = io.BytesIO()  # HDF5 cannot close a file on a full disk.
    with h5py.File(stream, "w") as file:
        _fill(file, model)
    write_bytes(path, stream.getvalue())


def _write_json(path: str | Path, model: LowRankGP | FaceModel) -> None:
    with hdf5.in_memory() as file:
        _fill(file, model)
        write_bytes(path, hdf5_json.encode(file).encode())


@contextmanager
def _opened(path: str | Path) -> Iterator[h5py.File]:
    with reading(path, "model file") as source:
        with source.open("rb") as stream:
            opening = stream.read(64)
        # Scalismo also writes JSON under the name .h5, so the content decides.
        if h5py.is_hdf5(source):
            with h5py.File(source, "r", locking="best-effort") as file:
                hdf5.check_links(file)
                yield file
        elif b"{" in opening and b"\0" not in opening:
            with hdf5.in_memory() as file:
                hdf5_json.fill(file, read_json(source))
                yield file
        else:
            raise InputError("not a model file: it is neither HDF5 nor HDF5/JSON")
