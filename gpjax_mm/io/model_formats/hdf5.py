"""Guarded access to HDF5: nothing is read from other files, and sizes are checked first."""

import io
import math
from typing import Any

import h5py
import numpy as np
from jaxtyping import Real
from numpy.typing import DTypeLike

from gpjax_mm.errors import InputError
from gpjax_mm.io.limits import LIMITS, check_count, check_size


def in_memory() -> h5py.File:
    return h5py.File(io.BytesIO(), "w")


def check_links(file: h5py.File) -> None:
    """HDF5 walks a tree by recursion, so one that is deep enough would end the process."""

    def name_if_bad(name: str, link: object) -> str | None:
        is_deep = name.count("/") > LIMITS["levels of groups"]
        return name if is_deep or isinstance(link, h5py.ExternalLink) else None

    if name := file.visititems_links(name_if_bad):
        check_count(name.count("/"), "levels of groups")
        raise InputError(f"{name} is a link to another file, which is never followed")


def dataset(group: h5py.Group, name: str) -> h5py.Dataset:
    """The dataset, not yet loaded but safe to load."""
    found = group.get(name)
    if not isinstance(found, h5py.Dataset):
        raise InputError(f"not a statismo model: it lacks the dataset {name}")
    if found.external or found.is_virtual:
        raise InputError(f"{name} is stored in another file, which is never read")
    check_size(name, found.nbytes)
    if found.size and not _is_written(found):
        raise InputError(f"{name} was declared but never written, or only in part")
    return found


def _is_written(found: h5py.Dataset) -> bool:
    """HDF5 reads what was never stored as zeros."""
    if found.chunks is None:
        return found.id.get_storage_size() >= found.nbytes
    grid = (-(-length // chunk) for length, chunk in zip(found.shape, found.chunks, strict=True))
    return found.id.get_num_chunks() >= math.prod(grid)


def numbers(group: h5py.Group, name: str, dtype: DTypeLike = np.float64) -> Real[np.ndarray, "..."]:
    found = dataset(group, name)
    if found.dtype.kind not in "fiu":
        raise InputError(f"{name} does not hold numbers")
    check_size(name, math.prod(found.shape) * np.dtype(dtype).itemsize)
    values = np.asarray(found.astype(dtype)[()])
    # The extremes reveal NaN too, without a second array of this size.
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        raise InputError(f"{name} holds NaN or infinite values")
    return values


def text(group: h5py.Group, name: str) -> str:
    return as_string(dataset(group, name)[()])


def as_string(value: Any) -> str:
    """Strings are stored bare or as a list of one, with fixed or variable length."""
    value = np.asarray(value).item()
    return (value.decode() if isinstance(value, bytes) else str(value)).rstrip("\0")


def write_text(group: h5py.Group, name: str, value: str) -> None:
    group.create_dataset(name, data=np.bytes_(value), dtype=_c_string(value))


def write_attribute(group: h5py.Group, name: str, value: str) -> None:
    group.attrs.create(name, np.bytes_(value), dtype=_c_string(value))


def _c_string(value: str) -> h5py.Datatype:
    """Fixed length with a final NUL, as statismo writes; h5py's own strings are only padded."""
    string = h5py.h5t.C_S1.copy()
    string.set_size(len(value) + 1)
    return h5py.Datatype(string)
