"""Using saved results: carrying other files through a warp, and fusing atlases."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.interpolation import Interpolation
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh, Space
from gpjax_mm.geometry.volume import Grid, Volume
from gpjax_mm.geometry.warp import Warp
from gpjax_mm.io.files import blaming, by_suffix
from gpjax_mm.io.landmarks import LANDMARK_SUFFIXES, write_landmarks
from gpjax_mm.io.meshes import MESH_SUFFIXES, read_mesh, write_mesh
from gpjax_mm.io.volumes import VOLUME_SUFFIXES, as_labels, read_labels, read_volume, write_volume
from gpjax_mm.workflows.paths import refuse_overwriting, require_writable
from gpjax_mm.workflows.volume import points
from gpjax_mm.workflows.volume.files import LABELS, PROBABILITY, WARPED
from gpjax_mm.workflows.volume.fusion import Atlas, fuse

FUSED = ("fused_labels.nii.gz", "fused_probability.nii.gz")


@dataclass(frozen=True)
class Carrier:
    """Carries files from the moving image's world to the fixed one's, or with `inverse` back.

    `grid` is what volumes are carried back onto.
    """

    warp: Warp
    inverse: bool = False
    grid: Grid | None = None
    interpolation: Interpolation | None = None
    space: Space | None = None

    def __call__(self, source: Path, destination: Path) -> None:
        handlers = {
            **dict.fromkeys(VOLUME_SUFFIXES, self._volume),
            **dict.fromkeys(MESH_SUFFIXES, self._mesh),
            **dict.fromkeys(LANDMARK_SUFFIXES, self._landmarks),
        }
        with blaming(source):
            handler = by_suffix(source, handlers, "volume, mesh or landmark file")
        handler(source, destination)

    def _volume(self, source: Path, destination: Path) -> None:
        volume = read_volume(source)
        with blaming(source):
            warp = self.warp
            if self.inverse:
                if self.grid is None:
                    raise InputError("carrying a volume back needs --grid with the moving image")
                warp = warp.inverse(self.grid)
            if not warp.resample(volume.with_values(volume.values != 0), "nearest").values.any():
                raise InputError("the warp reaches nothing of it; check the direction (--inverse)")
            labels = None if self.interpolation else _if_labels(volume)
        interpolation = self.interpolation or ("linear" if labels is None else "nearest")
        write_volume(destination, warp.resample(labels or volume, interpolation))

    def _mesh(self, source: Path, destination: Path) -> None:
        mesh = read_mesh(source)
        space = points.space_of(source, mesh.space, self.space)
        vertices = self._points(source, mesh.vertices * points.signs(space))[0]
        write_mesh(destination, Mesh(vertices * points.signs(space), mesh.triangles, space))

    def _landmarks(self, source: Path, destination: Path) -> None:
        stored = points.read_placed(source, self.space)
        given = points.landmarks_in("RAS", stored)
        carried, in_fixed = self._points(source, given.points)
        slopes = self.warp.slopes(in_fixed)
        slopes = slopes if self.inverse else np.linalg.inv(slopes)
        result = Landmarks(given.ids, carried, slopes @ given.covariances @ slopes.mT, "RAS")
        write_landmarks(destination, points.landmarks_in(stored.space or "RAS", result))

    def _points(self, source: Path, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where they go, and where they are in the fixed image."""
        with blaming(source):
            carried = self.warp.to_moving(given) if self.inverse else self.warp.to_fixed(given)
        in_fixed = given if self.inverse else carried
        points.require_within(source, self.warp.grid, in_fixed)
        return carried, in_fixed


def _if_labels(volume: Volume) -> Volume | None:
    """Whole numbers that come in patches, as a scan's noisy intensities do not."""
    try:
        labels = as_labels(volume)
    except InputError:
        return None
    values = labels.values
    ids, counts = np.unique(values, return_counts=True)
    inside = values[1:] != ids[counts.argmax()]
    repeats = np.count_nonzero(inside & (values[1:] == values[:-1]))
    return labels if len(ids) < 32 or repeats > 0.3 * np.count_nonzero(inside) else None


def fuse_folders(fixed: Path, folders: Sequence[Path], output: Path) -> list[Path]:
    """Fuse the results of `register` with labels, and return the two files that were written."""
    outputs = [output / name for name in FUSED]
    refuse_overwriting([fixed], outputs)
    require_writable(output)
    image = read_volume(fixed)

    def atlas(folder: Path) -> Atlas:
        if not (folder / LABELS).is_file():
            raise InputError(f"{folder}: it has no {LABELS}; run `register` with --labels first")
        warped, probability = (read_volume(folder / name) for name in (WARPED, PROBABILITY))
        parts = (warped, read_labels(folder / LABELS), probability)
        with blaming(folder):
            return Atlas(*(part.on_grid_of(image, "an atlas") for part in parts))

    for path, volume in zip(outputs, fuse(image, map(atlas, folders)), strict=True):
        write_volume(path, volume)
    return outputs
