"""Draws as the NetCDF file that ArviZ opens."""

import io
from collections.abc import Mapping
from pathlib import Path

import h5netcdf
import numpy as np
from jaxtyping import Float

from gpjax_mm.io.atomic import write_bytes

FORMAT_VERSION = 1


def write_posterior(
    path: str | Path,
    blocks: Mapping[str, Float[np.ndarray, "chain draw size"]],
    *,
    log_density: Float[np.ndarray, "chain draw"] | None = None,
    attributes: Mapping[str, str | int | float] | None = None,
) -> None:
    """One variable a block in the group `posterior`; the log density is `sample_stats/lp`."""
    stamp = {"inference_library": "gpjax_mm", "format_version": FORMAT_VERSION}
    # NetCDF has neither booleans nor nulls.
    stated = {
        name: int(value) if isinstance(value, bool) else value
        for name, value in (attributes or {}).items()
        if value is not None
    }
    groups = {"posterior": blocks}
    if log_density is not None:
        groups["sample_stats"] = {"lp": log_density}
    stream = io.BytesIO()  # HDF5 cannot close a file on a full disk.
    with h5netcdf.File(stream, "w") as file:
        file.attrs.update(stated | stamp)
        for name, variables in groups.items():
            group = file.create_group(name)
            group.attrs.update(stated | stamp)
            for variable, values in variables.items():
                _add_variable(group, variable, np.asarray(values))
    write_bytes(path, stream.getvalue())


def _add_variable(
    group: h5netcdf.Group, name: str, values: Float[np.ndarray, "chain draw *size"]
) -> None:
    axes = ("chain", "draw", *(f"{name}_dim_{axis}" for axis in range(values.ndim - 2)))
    for axis, length in zip(axes, values.shape, strict=True):
        if axis not in group.dimensions:
            group.dimensions[axis] = length
            group.create_variable(axis, (axis,), data=np.arange(length))
    group.create_variable(name, axes, data=values)
