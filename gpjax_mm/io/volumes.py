"""NIfTI images, label maps and displacement fields."""

import gzip
import logging
import math
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.volume import Affine, Grid, Volume
from gpjax_mm.geometry.warp import Warp
from gpjax_mm.io.atomic import write_bytes
from gpjax_mm.io.files import blaming, by_suffix, reading

_ENCODERS = {".nii.gz": lambda data: gzip.compress(data, 1, mtime=0), ".nii": bytes}
VOLUME_SUFFIXES = tuple(_ENCODERS)
MAX_VOXELS = 512**3
RAS_TO_LPS = np.array([-1, -1, 1], np.float32)

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # By the header's code: metres and microns.
_MOST_GZIP_GAIN = 1032
_VECTOR, _RAS_DISPLACEMENT = 1007, 1006
_WHOLE = 0.05  # Labels that were stored as scaled integers are this near to whole numbers.

# nibabel prints each error before it raises it, without the file's name.
logging.getLogger("nibabel.global").addFilter(lambda record: record.levelno < logging.ERROR)


@dataclass(frozen=True)
class StoredVolume:
    """A header. `shape` has no trailing axes of length one; `notes` are doubts about `grid`."""

    image: nibabel.Nifti1Image
    shape: tuple[int, ...]
    grid: Grid
    notes: list[str]

    @property
    def is_field(self) -> bool:
        intent = int(self.image.header["intent_code"])
        return self.shape[3:] == (1, 3) and intent in (_VECTOR, _RAS_DISPLACEMENT)

    def values(self) -> np.ndarray:
        """With the header's scaling applied; integers stay integers if it has none."""
        try:
            proxy: Any = self.image.dataobj
            with ImageOpener(proxy.file_like) as stream:
                layout = proxy.shape, proxy.dtype, proxy.offset, proxy.slope, proxy.inter
                values = np.asarray(ArrayProxy(stream, layout, mmap=False)).reshape(self.shape)
                stream.read(2**20)  # gzip tests its checksum only at the end.
        except (EOFError, OSError, zlib.error) as error:
            raise InputError("the voxels are cut off or damaged") from error
        return np.ascontiguousarray(values, values.dtype.newbyteorder("="))


def read_header(path: str | Path) -> StoredVolume:
    with reading(path, "NIfTI file") as file:
        by_suffix(file, _ENCODERS, "volume")
        try:
            image = nibabel.load(file, mmap=False)
        except (ImageFileError, HeaderDataError, EOFError, zlib.error) as error:
            raise InputError(f"not a valid NIfTI file: {error}") from error
        if (
            not isinstance(image, nibabel.Nifti1Image)
            or np.dtype(image.get_data_dtype()).kind not in "iuf"
        ):
            raise InputError("the voxels must be plain numbers, not colours or complex numbers")
        shape = [*map(int, image.shape), 1, 1]
        while len(shape) > 3 and shape[-1] == 1:
            shape.pop()
        if min(shape) < 1 or math.prod(shape[:3]) > MAX_VOXELS:
            raise InputError(
                f"the shape is {tuple(shape)}; the limit is 1 to {MAX_VOXELS:,} voxels"
            )
        room = file.stat().st_size * (_MOST_GZIP_GAIN if file.suffix.lower() == ".gz" else 1)
        if math.prod(shape) * np.dtype(image.get_data_dtype()).itemsize > room:
            raise InputError(f"the voxels are cut off: the header declares {tuple(shape)} of them")
        grid = Grid((shape[0], shape[1], shape[2]), _in_millimetres(image, image.affine))
        if not grid.voxel_volume > 1e-3 * grid.spacing.prod() or not np.isfinite(grid.centre).all():
            raise InputError("the header gives the voxels no volume, or no place")
        return StoredVolume(image, tuple(shape), grid, _notes(image, grid))


def _in_millimetres(image: nibabel.Nifti1Image, affine: Affine | None) -> Affine:
    unit = _MILLIMETRES.get(int(image.header["xyzt_units"]) % 8, 1.0)
    return np.diag([unit, unit, unit, 1]) @ np.asarray(affine)


def _notes(image: nibabel.Nifti1Image, grid: Grid) -> list[str]:
    if not (image.header["sform_code"] or image.header["qform_code"]):
        return ["the header states no orientation, so LAS is assumed; check left against right"]
    qform = image.header.get_qform(coded=True)[0]
    if qform is not None and not grid.matches(Grid(grid.shape, _in_millimetres(image, qform))):
        return ["the header's sform and qform disagree; the sform is used, as ITK may not"]
    return []


def read_volume(path: str | Path) -> Volume:
    """One 3D image, with its voxels in the file's order."""
    stored = read_header(path)
    with reading(path, "NIfTI file"):
        if len(stored.shape) > 3:
            kind = "a time series" if len(stored.shape) == 4 else "a field of vectors"
            raise InputError(
                f"this is {kind}, of the shape {stored.shape}; one 3D volume is needed"
            )
        return Volume(stored.values(), stored.grid.affine)


def read_labels(path: str | Path) -> Volume:
    """A label map as the smallest integers that hold it. NaN is background, which is zero."""
    volume = read_volume(path)
    with blaming(path):
        return as_labels(volume)


def as_labels(volume: Volume) -> Volume:
    values = volume.values
    if values.dtype.kind == "f":
        stored = np.nan_to_num(values, nan=0)
        values = np.rint(stored)
        if np.abs(stored - values).max() > _WHOLE:
            raise InputError(
                "labels must be whole numbers; these were interpolated, or are not labels"
            )
    for kind in (np.uint8, np.int16, np.int32):
        if np.iinfo(kind).min <= values.min() and values.max() <= np.iinfo(kind).max:
            return volume.with_values(values.astype(kind))
    raise InputError("labels must fit in 32 bits")


def read_warp(path: str | Path) -> Warp:
    """A displacement field as ITK, ANTs and elastix write it."""
    stored = read_header(path)
    with reading(path, "NIfTI file"):
        if not stored.is_field or min(stored.grid.shape) < 2:
            raise InputError(
                f"not a displacement field: the shape is {stored.shape}, and (x, y, z, 1, 3) "
                "with the intent 'vector' is needed"
            )
        vectors = stored.values()[:, :, :, 0].astype(np.float32)
        if not np.isfinite(vectors).all():
            raise InputError("some displacements are not finite")
        if stored.image.header["intent_code"] == _VECTOR:
            vectors *= RAS_TO_LPS
        return Warp(stored.grid, np.ascontiguousarray(np.moveaxis(vectors, 3, 0)))


def write_volume(path: str | Path, volume: Volume) -> None:
    values = volume.values
    _write(path, values.astype(np.uint8) if values.dtype == bool else values, volume.affine, 0)


def write_warp(path: str | Path, warp: Warp) -> None:
    """In ITK's convention: five axes, and components in LPS."""
    vectors = np.moveaxis(warp.displacement, 0, 3) * RAS_TO_LPS
    _write(path, vectors[:, :, :, None].astype(np.float32), warp.grid.affine, _VECTOR)


def _write(path: str | Path, values: np.ndarray, affine: Affine, intent: int) -> None:
    with blaming(path):
        encode = by_suffix(path, _ENCODERS, "volume")
    image = nibabel.Nifti1Image(values, affine, dtype=values.dtype)
    # Programs differ in which of the two forms they believe.
    image.set_qform(affine, code=1)
    image.set_sform(affine, code=1)
    image.header.set_xyzt_units("mm")
    image.header.set_intent(intent)
    write_bytes(path, encode(image.to_bytes()))
