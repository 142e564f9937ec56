"""What a face model's landmarks tell about it: which way it looks, and where its features are.

The 68 points of iBUG, counted from 0 or from 1, and the Basel Face Model's names are understood.
Any other model is taken to look along z with y up.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from gpjax_mm.geometry.mesh import Mesh

_BASEL_NAMES = {
    "right.eye.corner_outer": 36,
    "left.eye.corner_outer": 45,
    "right.lips.corner": 48,
    "left.lips.corner": 54,
}
_ASKEW = np.cos(np.radians(25))  # A model that is turned less than this keeps its own axes.
# The corners of the mouth lie ahead of the eyes', by 13 degrees.
_LEAN = Rotation.from_euler("x", -13, degrees=True).as_matrix()
Points = Float[np.ndarray, "n 3"]


class Frame(NamedTuple):
    """Upright, and in units of the distance between the outer eye corners."""

    origin: Float[np.ndarray, "3"]
    axes: Float[np.ndarray, "3 3"]
    unit: float

    def enter(self, points: Points) -> Points:
        return (points - self.origin) @ self.axes.T / self.unit


def ibug_rows(ids: tuple[str, ...]) -> dict[int, int]:
    """The row of each landmark whose iBUG number, from 0, is known."""
    first = int("68" in ids and "0" not in ids)
    numbers = {str(number + first): number for number in range(68)} | _BASEL_NAMES
    return {numbers[name]: row for row, name in enumerate(ids) if name in numbers}


def understood(ids: tuple[str, ...], points: Points) -> dict[int, Float[np.ndarray, "3"]]:
    """The points by iBUG number; none unless eyes and mouth lie as on a face."""
    known = {number: points[row] for number, row in ibug_rows(ids).items()}
    if not known.keys() >= {36, 45, 48, 54}:
        return {}
    eyes, mouth = known[45] - known[36], known[54] - known[48]
    drop = np.linalg.norm(known[36] + known[45] - known[48] - known[54]) / 2
    width = np.linalg.norm(eyes)
    return known if 0.3 * width**2 < eyes @ mouth < width**2 and 0.5 < drop / width < 1.2 else {}


def upright_frame(mean: Mesh, known: dict[int, Float[np.ndarray, "3"]]) -> Frame:
    """Its origin is midway between the corners of the eyes and the mouth."""
    if not known:
        return Frame(mean.centre(), np.eye(3), mean.radius())
    eyes, up = known[45] - known[36], known[36] + known[45] - known[48] - known[54]
    forward = np.cross(eyes, up)
    axes = np.stack([eyes, np.cross(forward, eyes), forward])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    axes = _LEAN @ axes
    nearest = np.round(axes * 0.5 / _ASKEW + 1e-9 * np.sign(axes))
    origin = np.mean([known[number] for number in (36, 45, 48, 54)], axis=0)
    is_square = np.allclose(nearest @ nearest.T, np.eye(3))
    return Frame(origin, nearest if is_square else axes, float(np.linalg.norm(eyes)))


def features(vertices: Points, known: dict[int, Float[np.ndarray, "3"]]) -> dict[str, np.ndarray]:
    """How far each upright vertex belongs to lips, brows and eyes, given all 68 points."""
    if len(known) < 68:
        return {}

    def line(*numbers: int) -> Points:
        return np.array([known[number] for number in numbers])

    def near(width: float, *lines: Points) -> Float[np.ndarray, " n"]:
        return np.exp(-((np.min([_gap(vertices, each) for each in lines], axis=0) / width) ** 2))

    outline = line(*range(48, 60), 48)
    x, y = vertices[:, 0], vertices[:, 1]
    top, bottom = (np.interp(x, *half.T[:2]) for half in (outline[:7], outline[:5:-1]))
    within = np.minimum(np.minimum(top - y, y - bottom), outline[6, 0] - np.abs(x))
    return {
        "lips": step(within / 0.008) * step((0.2 - _gap(vertices, outline)) / 0.02),
        "brows": near(0.055, line(*range(17, 22)), line(*range(22, 27))),
        "lashes": near(0.025, line(36, 37, 38, 39), line(42, 43, 44, 45)),
        "eyes": near(0.07, line(*range(36, 42), 36), line(*range(42, 48), 42)),
        "seam": near(0.015, line(48, *range(60, 65), 54), line(48, 60, 67, 66, 65, 64, 54)),
    }


def regions(vertices: Points) -> dict[str, Float[np.ndarray, " n"]]:
    """The inner face, and where beards and hair grow, on an upright face."""
    x, y, z = vertices.T
    inner = step((1 - np.sqrt((x / 0.8) ** 2 + (y / 1.0) ** 2 + (z / 1.0) ** 2)) / 0.08)
    return {
        "inner": inner,
        "beard": step((0.35 * x**2 - 0.16 - y) / 0.04) * step((y + 1.3) / 0.1),
        "hair": np.maximum(
            step((y - 0.85) / 0.12), step((-0.55 - z) / 0.1) * step((y + 0.3) / 0.2)
        ),
    }


def step(values: np.ndarray) -> np.ndarray:
    """A smooth step from 0 to 1."""
    return 0.5 + 0.5 * np.tanh(values / 2)


def _gap(points: Points, line: Points) -> Float[np.ndarray, " n"]:
    """The distance from a polyline."""
    offsets, edges = points[:, None] - line[:-1], np.diff(line, axis=0)
    along = np.einsum("nkd,kd->nk", offsets, edges) / np.maximum(np.sum(edges**2, axis=1), 1e-12)
    return np.linalg.norm(offsets - along.clip(0, 1)[..., None] * edges, axis=2).min(axis=1)
