"""Meshes and landmarks in the RAS world of volumes."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from gpjax_mm.errors import InputError
from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.mesh import Space
from gpjax_mm.geometry.volume import Grid
from gpjax_mm.io.landmarks import read_landmarks
from gpjax_mm.io.volumes import RAS_TO_LPS


def signs(space: Space | None) -> Float[np.ndarray, "3"]:
    """What takes a point to RAS, and back."""
    return RAS_TO_LPS if space == "LPS" else np.ones(3, np.float32)


def space_of(path: Path, stated: Space | None, assumed: Space | None) -> Space:
    """A head fits in its image either way round, so a guess could go unnoticed."""
    if space := stated or assumed:
        return space
    raise InputError(
        f"{path}: the file states no coordinate system; give --space RAS (as for NIfTI and "
        "nibabel) or --space LPS (as for ITK, 3D Slicer and Scalismo)"
    )


def landmarks_in(space: Space, landmarks: Landmarks) -> Landmarks:
    flips = signs(space) * signs(landmarks.space)
    covariances = landmarks.covariances * np.outer(flips, flips)
    return Landmarks(landmarks.ids, landmarks.points * flips, covariances, space)


def read_placed(path: Path, assumed: Space | None) -> Landmarks:
    """3D landmarks whose coordinate system is known."""
    stored = read_landmarks(path)
    if stored.points.shape[1] != 3:
        raise InputError(f"{path}: these are 2D landmarks, and a volume needs 3D ones")
    space = space_of(path, stored.space, assumed)
    return Landmarks(stored.ids, stored.points, stored.covariances, space)


def require_within(path: Path, grid: Grid, points: Float[np.ndarray, "n 3"]) -> None:
    """Most of the RAS points, since some may lie beyond the field of view."""
    shares = (grid.indices_of(points) + 0.5) / grid.shape
    if np.mean(np.abs(shares - 0.5).max(axis=1) <= 0.5) < 0.5:
        raise InputError(
            f"{path}: most points lie outside the image's {grid}; likely causes are RAS against "
            "LPS, voxel indices in place of millimetres, or another image's file"
        )
