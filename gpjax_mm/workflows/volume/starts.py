"""Rough affine maps from one scan's world to another's, which between them cover every pose."""

import numpy as np
from scipy.spatial.transform import Rotation

from gpjax_mm.geometry.landmarks import Landmarks
from gpjax_mm.geometry.volume import Affine
from gpjax_mm.workflows.volume.scan import Scan

_TILT = np.radians(35)


def about(linear: np.ndarray, source: np.ndarray, target: np.ndarray) -> Affine:
    """The map with this linear part that takes `source` to `target`."""
    return np.vstack([np.column_stack([linear, target - linear @ source]), [0, 0, 0, 1]])


def starts(
    fixed: Scan, moving: Scan, pairs: tuple[Landmarks, Landmarks] | None
) -> tuple[list[Affine], list[Affine]]:
    """Those near the headers' orientation or the landmarks', and those turned far from it."""
    here, there = fixed.centroid(), moving.centroid()
    is_whole = not (fixed.cut.any() or moving.cut.any())
    scale = moving.grid.size / fixed.grid.size if is_whole else 1.0
    tilts = Rotation.from_rotvec(_TILT * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]))
    upright = [np.eye(4), about(np.eye(3), here, there)]
    upright += [about(scale * tilt, here, there) for tilt in tilts.as_matrix()]
    for scan in (fixed, moving):
        # A part of the object has its centroid elsewhere along the axis that was cut.
        for axis in np.flatnonzero(scan.cut.any(axis=1)):
            along = scan.grid.affine[:3, axis] / scan.grid.spacing[axis]
            reach = max(fixed.grid.size, moving.grid.size) * np.array([-0.3, -0.15, 0.15, 0.3])
            upright += [about(np.eye(3), here, there + shift * along) for shift in reach]
    if pairs is not None and len(pairs[0].ids) >= 3:
        centres = [each.points.mean(axis=0) for each in pairs]
        source, target = (each.points - at for each, at in zip(pairs, centres, strict=True))
        upright.append(about(Rotation.align_vectors(target, source)[0].as_matrix(), *centres))
    turns = [turn for turn in Rotation.create_group("O").as_matrix() if np.trace(turn) < 2]
    # Principal axes on each other, and at eighths of a turn about the longest, which is surest.
    spins = Rotation.create_group("D8").as_matrix()
    turns += list(moving.principal_axes() @ spins @ fixed.principal_axes().T) * is_whole
    return upright, [about(scale * turn, here, there) for turn in turns]
