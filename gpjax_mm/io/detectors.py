"""Detector files: NumPy archives of plain arrays, with a header in JSON."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from gpjax_mm.detection.channels import COVER_CHANNELS, SHAPE_CHANNELS
from gpjax_mm.detection.forest import Forest
from gpjax_mm.detection.forest_detector import ForestDetector
from gpjax_mm.errors import InputError
from gpjax_mm.io.atomic import atomic_path
from gpjax_mm.io.files import reading

FORMAT_VERSION = 1
DETECTOR_SUFFIX = ".npz"
MAX_BYTES = 256 * 2**20
_COVERS = ("hair", "occluder")


def _read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to more than {MAX_BYTES >> 20} MB")
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
            }
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"not a detector file, or a damaged one: {error}") from error
    header = json.loads(arrays.pop("header").tobytes())
    if (found := header["format_version"]) != FORMAT_VERSION:
        raise InputError(f"its format is {found}, and this release reads {FORMAT_VERSION}")
    return header, arrays


def write_detector(path: str | Path, detector: ForestDetector) -> None:
    marks = {f"landmark{row}": forest for row, forest in enumerate(detector.landmarks)}
    forests = {"whole": detector.whole, **marks, **detector.cover}
    arrays = {
        f"{name}.{field}": values
        for name, forest in forests.items()
        for field, values in forest._asdict().items()
    }
    header = {"format_version": FORMAT_VERSION, "ids": detector.ids, "ibug": detector.ibug}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with atomic_path(path) as temporary, temporary.open("wb") as stream:
        np.savez_compressed(stream, layout=detector.layout, **arrays)


def read_detector(path: str | Path) -> ForestDetector:
    """What `write_detector` and `gpjax-mm train-detector` wrote."""
    with reading(path, "detector file") as file:
        header, arrays = _read(file)
        ids = tuple(map(str, header["ids"]))
        return ForestDetector(
            ids,
            arrays["layout"].reshape(len(ids), 2),
            _forest(arrays, "whole"),
            tuple(_forest(arrays, f"landmark{row}") for row in range(len(ids))),
            {n: _forest(arrays, n, COVER_CHANNELS) for n in _COVERS if f"{n}.leaves" in arrays},
            bool(header["ibug"]),
        )


def _forest(arrays: dict[str, np.ndarray], name: str, channels: int = SHAPE_CHANNELS) -> Forest:
    features, thresholds, leaves = (arrays[f"{name}.{field}"] for field in Forest._fields)
    trees, nodes = thresholds.shape
    shapes = features.shape, leaves.shape, features.dtype, (nodes + 1).bit_count()
    if shapes != ((trees, nodes, 3), (trees, nodes + 1), np.int8, 1) or not (
        np.isin(features[..., 0], range(channels)).all() and np.isfinite(leaves).all() and trees
    ):
        raise InputError(f"the forest {name!r} is damaged")
    return Forest(features, thresholds, leaves)
