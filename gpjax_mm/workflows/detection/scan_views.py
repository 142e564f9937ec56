"""Pictures of a scan, and the way from their pixels back to its surface."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float
from scipy import ndimage

from gpjax_mm.geometry.arrays import on_device, padded
from gpjax_mm.io.scans import Scan
from gpjax_mm.rendering.camera import Camera
from gpjax_mm.rendering.render import Fragments, fragments
from gpjax_mm.workflows.compilation import compiled

SIZE = 256
_DISTANCE = 5.0  # In half widths of what a camera frames.
_CLAY, _BACKDROP = np.array([0.88, 0.7, 0.6]), 0.35
_FEWEST_TRIANGLES = 4**8


class Shot(NamedTuple):
    """`places` are NaN where no surface is seen. `footprint` is a pixel's width at each."""

    picture: Float[np.ndarray, "size size 3"]
    places: Float[np.ndarray, "size size 3"]
    footprint: Float[np.ndarray, "size size"]


def looking_at(
    target: Float[np.ndarray, "3"], axes: Float[np.ndarray, "3 3"], reach: float
) -> Camera:
    """The rows of `axes` point right, up and to the camera. It frames `reach` to each side."""
    shift = -axes @ target - [0, 0, _DISTANCE * reach]
    return Camera(axes, shift, np.array(_DISTANCE * SIZE / 2), np.full(2, SIZE / 2))  # pyright: ignore


class Studio:
    """A scan that is ready to be rendered. Both sides of its triangles are seen."""

    def __init__(self, scan: Scan) -> None:
        self.scan, mesh = scan, scan.mesh
        self.centre, self.radius = mesh.centre(), mesh.radius()
        self.corners = mesh.vertices[mesh.triangles]
        vectors = mesh.area_vectors()
        self.normals = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
        capacity = max(_FEWEST_TRIANGLES, 2 ** len(vectors).bit_length())
        self._table = on_device(
            padded(((self.corners - self.centre) / self.radius).astype("f4"), capacity)
        )

    def __call__(self, camera: Camera) -> Shot:
        turn, shift, focal, principal = (np.asarray(field, float) for field in camera)
        fields = turn, (turn @ self.centre + shift) / self.radius, focal * np.ones(2), principal
        own = Camera(*(field.astype(np.float32) for field in fields))  # pyright: ignore
        seen = jax.device_get(compiled(_fragments)(self._table, own))
        hit, footprint = np.isfinite(seen.depth), self.radius * seen.depth / focal.mean()
        triangle, weights = seen.corners[hit, 0] // 3, seen.weights[hit]
        picture, places = np.full((SIZE, SIZE, 3), _BACKDROP), np.full((SIZE, SIZE, 3), np.nan)
        places[hit], scan = np.einsum("nk,nkd->nd", weights, self.corners[triangle]), self.scan
        facing = np.abs(self.normals[triangle] @ turn[2])[:, None]
        if scan.is_coloured:
            picture[hit] = scan.colours_at(triangle, weights) * (0.75 + 0.3 * facing)
        else:
            picture[hit] = (
                _CLAY * (0.2 + 0.8 * facing**1.5) * _openness(seen.depth, focal)[hit, None]
            )
        return Shot(ndimage.gaussian_filter(picture, (0.5, 0.5, 0)).clip(0, 1), places, footprint)


def _openness(depth: Float[np.ndarray, "size size"], focal: np.ndarray) -> np.ndarray:
    """Hollows are darker, which gives a bare face its eyes and mouth."""
    hit = np.isfinite(depth)
    heights = focal.mean() * np.log(np.where(hit, depth, 1))
    around = ndimage.gaussian_filter(heights, 4) / (ndimage.gaussian_filter(1.0 * hit, 4) + 1e-9)
    return np.exp(-0.35 * (heights - around).clip(0, 3))


def _fragments(corners: Float[Array, "m 3 3"], camera: Camera) -> Fragments:
    loose = jax.numpy.arange(3 * len(corners)).reshape(-1, 3)
    return fragments(corners.reshape(-1, 3), loose, camera, (SIZE, SIZE))
