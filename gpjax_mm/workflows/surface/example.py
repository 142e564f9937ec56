"""Synthetic bones with known landmarks, for the demo, the docs and the tests."""

from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation
from trimesh.creation import icosphere

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Mesh
from gpjax_mm.io.landmarks import write_landmarks
from gpjax_mm.io.meshes import write_mesh

# Bumps on a unit sphere that is then drawn out: direction, height in millimetres and width.
_BUMPS = {
    "head": ((0.75, 0.15, 0.8), 26.0, 0.42),
    "tubercle": ((-0.7, -0.1, 0.9), 11.0, 0.33),
    "spur": ((0.2, -1.0, 0.45), 9.0, 0.25),
    "inner_condyle": ((0.65, -0.35, -0.9), 19.0, 0.38),
    "outer_condyle": ((-0.7, -0.3, -0.9), 14.0, 0.38),
}
_HALF_LENGTH, _RADIUS, _BOW = 70.0, 17.0, 9.0


def example_bone(
    seed: int = 0, *, subdivisions: int = 4, posed: bool = False, mirrored: bool = False
) -> tuple[Mesh, Landmarks]:
    """One individual for each seed, about 180 mm long, with a landmark on each bump.

    Bones that are not `posed` share their vertex order. A posed one is meshed anew and placed at
    random, like a scan.
    """
    rng = np.random.default_rng(seed)
    directions, heights, widths = map(np.array, zip(*_BUMPS.values(), strict=True))
    directions = directions + 0.04 * rng.normal(size=directions.shape)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    heights = heights * (1 + 0.12 * rng.normal(size=len(heights)))
    length, radius, bow = 1 + np.array([0.06, 0.06, 0.3]) * rng.normal(size=3)
    remeshing, turn = Rotation.random(2, rng).as_matrix()
    shift = rng.uniform(-200, 200, 3)

    def bone(sphere: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n 3"]:
        squared = np.sum((sphere[:, None] - directions) ** 2, axis=2)
        points = sphere * (radius * _RADIUS + np.exp(-squared / widths**2) @ heights)[:, None]
        along = np.tanh(2.2 * sphere[:, 2])
        points[:, 2] += length * _HALF_LENGTH * along
        points[:, 1] -= bow * _BOW * along**2
        points[:, 0] *= -1 if mirrored else 1
        return points @ turn.T + shift if posed else points

    sphere = icosphere(subdivisions)
    vertices = bone(sphere.vertices @ remeshing if posed else np.asarray(sphere.vertices))
    triangles = sphere.faces[:, ::-1] if mirrored else sphere.faces
    return Mesh(vertices, triangles), Landmarks(list(_BUMPS), bone(directions))


def write_example(folder: Path) -> tuple[Path, Path, list[Path]]:
    """Write a reference, its landmarks and two scans, and return their paths."""
    reference, landmarks = example_bone()
    scans = {
        folder / "right_bone.ply": example_bone(1, subdivisions=5, posed=True)[0],
        folder / "left_bone.stl": example_bone(2, posed=True, mirrored=True)[0],
    }
    for path, mesh in {folder / "reference.ply": reference, **scans}.items():
        write_mesh(path, mesh)
    write_landmarks(folder / "reference.json", landmarks)
    return folder / "reference.ply", folder / "reference.json", list(scans)
