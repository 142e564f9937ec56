"""Pictures of slices through volumes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw
from scipy import ndimage

from gpjax_mm.geometry.volume import Grid, Volume, transformed
from gpjax_mm.io.images import as_bytes
from gpjax_mm.report.pictures import Picture

PLANES = ("Axial", "Coronal", "Sagittal")
_AXES = ((0, 1), (0, 2), (1, 2))  # What runs rightwards and upwards in each.
_PIXELS, _LINES, _OVERSAMPLING = 340, 30, 2


@dataclass(frozen=True)
class Slice:
    """The world point of each pixel of a square picture."""

    points: Float[np.ndarray, "height width 3"]
    axes: Float[np.ndarray, "3 2"]

    def of(self, volume: Volume, order: int = 1) -> Float[np.ndarray, "height width"]:
        indices = np.moveaxis(volume.grid.indices_of(self.points), 2, 0)
        values = np.nan_to_num(volume.values, nan=0, posinf=0, neginf=0)
        return ndimage.map_coordinates(values, indices, float, order, "grid-constant")

    def shifted(self, shifts: Float[np.ndarray, "height width 3"]) -> "Slice":
        return Slice(self.points + shifts, self.axes)

    def through(self, affine: np.ndarray) -> "Slice":
        return Slice(transformed(affine, self.points), self.axes)

    def ruled(self, background: Picture, shifts: Float[np.ndarray, "height width 3"]) -> Picture:
        """A square grid, moved by the part of `shifts` that lies in the plane."""
        pixel = np.linalg.norm(self.points[0, 1] - self.points[0, 0])
        rows, columns = np.indices(self.points.shape[:2])
        places = _OVERSAMPLING * (np.dstack([columns, rows]) + shifts @ self.axes * [1, -1] / pixel)
        picture = Image.fromarray(as_bytes(background)).resize([_OVERSAMPLING * _PIXELS] * 2)
        step, pen = _PIXELS // _LINES, ImageDraw.Draw(picture)
        for line in (*places[step // 2 :: step], *places.swapaxes(0, 1)[step // 2 :: step]):
            pen.line(line.ravel().tolist(), "#ffd54a", _OVERSAMPLING)
        return np.asarray(picture.reduce(_OVERSAMPLING)) / 255


def slices_of(box: Grid, centre: Float[np.ndarray, "3"]) -> list[Slice]:
    """Three planes of an upright box through a point, all at one scale."""
    directions = box.affine[:3, :3] / box.spacing
    steps = np.linspace(-0.52, 0.52, _PIXELS) * box.extent.max()
    offsets = np.dstack(np.meshgrid(steps, -steps))
    planes = (directions[:, axes] for axes in _AXES)
    return [Slice(centre + (offsets + (box.centre - centre) @ a) @ a.T, a) for a in planes]


def coloured(shares: Float[np.ndarray, "height width"], stops: Sequence[str]) -> Picture:
    """Along a ramp of CSS hex colours, from zero to one."""
    table = np.array([list(bytes.fromhex(stop[1:])) for stop in stops]) / 255
    return np.dstack([np.interp(shares, np.linspace(0, 1, len(stops)), c) for c in table.T])
